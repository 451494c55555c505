package binaries

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/profsym/profsym/internal/base/filestamp"
	"github.com/profsym/profsym/internal/base/mmap"
)

// A Lease holds what one caller, or one entry, has borrowed from the store. The store's lock guards it.
type Lease struct {
	store *Store
	held  []*entry

	// For an entry's lease: what makes the entry stale.
	watched []watchedPath
	expires time.Time // zero for never
}

// A watchedPath is a path that a load opened, and what was there.
type watchedPath struct {
	path  string
	stamp filestamp.Stamp // zero if there was no file
}

// Lease returns an empty lease.
func (s *Store) Lease() *Lease { return &Lease{store: s} }

// Close gives back all that was borrowed.
func (l *Lease) Close() {
	l.store.mu.Lock()
	held := l.held
	l.held = nil
	l.store.mu.Unlock()
	l.store.release(held...)
}

// ExpireIn tells the store, from within a load, to load the entry again after a while.
func (l *Lease) ExpireIn(d time.Duration) {
	l.store.mu.Lock()
	defer l.store.mu.Unlock()
	if l.expires.IsZero() {
		l.expires = time.Now().Add(d)
	}
}

// loading marks the context of a load.
type loading struct{}

// Borrow returns the value of a key, which lasts as long as the lease. Concurrent callers share one load.
// That has a context of its own, so it goes on for the next caller when ctx ends.
func Borrow[T Resource](ctx context.Context, l *Lease, key Key, load func(ctx context.Context, parts *Lease) (T, error)) (none T, err error) {
	s := l.store
	for ctx.Err() == nil {
		e, isNew := s.acquire(key)
		if isNew {
			s.start(ctx, e, func(ctx context.Context) (Resource, error) { return load(ctx, e.parts) })
		}
		select {
		case <-e.loaded:
		case <-ctx.Done():
			s.release(e)
			return none, ctx.Err()
		}
		switch {
		case e.err == nil && (isNew || s.isFresh(e)):
			s.mu.Lock()
			l.held = append(l.held, e)
			s.mu.Unlock()
			return e.value.(T), nil
		case e.err != nil && (isNew || !errors.Is(e.err, context.Canceled)):
			s.release(e)
			return none, e.err
		}
		s.release(e)
	}
	return none, ctx.Err()
}

// start runs a load. One within another is part of that, and needs no goroutine.
func (s *Store) start(ctx context.Context, e *entry, load func(context.Context) (Resource, error)) {
	run := func(ctx context.Context) {
		var value Resource
		err := mmap.Guard(func() (err error) {
			value, err = load(ctx)
			return err
		})
		if err == nil && ctx.Err() != nil { // a search that was cut short must not pass for a miss
			err = errors.Join(ctx.Err(), value.Close())
		}
		s.finish(e, value, err)
	}
	if ctx.Value(loading{}) != nil || ctx.Done() == nil {
		run(ctx)
		return
	}
	own, cancel := context.WithCancel(context.WithValue(context.Background(), loading{}, true))
	s.mu.Lock()
	e.cancel = cancel
	s.mu.Unlock()
	go func() {
		defer cancel()
		run(own)
	}()
}

// isFresh reports whether an entry still is what a new load would give, and retires it if not.
func (s *Store) isFresh(e *entry) bool {
	s.mu.Lock()
	watched, expires := e.parts.watched, e.parts.expires
	s.mu.Unlock()
	expired := !expires.IsZero() && time.Now().After(expires)
	if !expired && !slices.ContainsFunc(watched, func(w watchedPath) bool { return s.stampAt(w.path) != w.stamp }) {
		return true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.retire(e)
	return false
}
