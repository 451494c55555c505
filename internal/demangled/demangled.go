// Package demangled remembers readable names. Demangling is most of the work of writing a C++
// profile, and the profiles of one program have most of their names in common.
package demangled

import (
	"context"
	"strings"
	"sync"

	"github.com/profsym/profsym/internal/base/parallel"
	"github.com/profsym/profsym/symbol"
)

// A Memo demangles each name once. The zero value is empty, and it is safe for concurrent use.
type Memo struct {
	mu    sync.Mutex
	known map[symbol.DemangleStyle]map[string]string
	size  int64
}

// Trim forgets all names if they take more than so many bytes.
func (m *Memo) Trim(limit int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.size > limit {
		m.known, m.size = nil, 0
	}
}

type contextKey struct{}

// Share returns a context under which writers use a memo, if that is not nil. It changes no result.
func Share(ctx context.Context, m *Memo) context.Context {
	return context.WithValue(ctx, contextKey{}, m)
}

// From returns the memo that a context shares, or a new one.
func From(ctx context.Context) *Memo {
	if m, _ := ctx.Value(contextKey{}).(*Memo); m != nil {
		return m
	}
	return &Memo{}
}

// Demangle replaces each name by its readable form, doing the new ones side by side.
func (m *Memo) Demangle(ctx context.Context, names []string, style symbol.DemangleStyle) error {
	var missing []int
	m.with(style, len(names), func(known map[string]string) {
		for i, name := range names {
			if readable, found := known[name]; found {
				names[i] = readable
			} else {
				missing = append(missing, i)
			}
		}
	})
	readable := make([]string, len(missing))
	err := parallel.Each(ctx, len(missing), parallel.Workers(len(missing)/64), func(_, i int) error {
		name := strings.Clone(names[missing[i]]) // it may be a part of something large
		names[missing[i]], readable[i] = name, symbol.Demangle(name, style)
		return nil
	})
	if err != nil {
		return err
	}
	m.with(style, 0, func(known map[string]string) {
		for i, at := range missing {
			const entrySize = 64
			m.size += int64(entrySize + len(names[at]) + len(readable[i]))
			known[names[at]], names[at] = readable[i], readable[i]
		}
	})
	return nil
}

// with lends out the names of a style, making room for so many if there are none yet.
func (m *Memo) with(style symbol.DemangleStyle, room int, use func(known map[string]string)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.known == nil {
		m.known = map[symbol.DemangleStyle]map[string]string{}
	}
	if m.known[style] == nil {
		m.known[style] = make(map[string]string, room)
	}
	use(m.known[style])
}
