// Package binaries owns the open binaries. It finds their files, shares them among callers, bounds
// their memory, and merges what the sources of symbols say of an address.
package binaries

import (
	"cmp"
	"container/list"
	"context"
	"maps"
	"path/filepath"
	"runtime"
	"slices"
	"sync"

	"github.com/profsym/profsym/internal/locate"
	"github.com/profsym/profsym/internal/locate/cache"
	"github.com/profsym/profsym/internal/object"
)

const (
	// maxMisses bounds how many fruitless searches are remembered. They take no room from open binaries.
	maxMisses = 4096
	// maxLarge is how many large binaries are read at once. Each keeps every processor busy,
	// so more would only add their memory.
	maxLarge = 2
	// minCostly is how many binaries of middling size are read at once, unless there are more processors.
	minCostly = 4
)

// Options configures a [Store].
type Options struct {
	locate.Config
	MemoryLimit   int64 // for what stays open between calls
	DeferIndexing bool  // indexes wait for [Store.BuildIndexes]
}

// A Store lends out files, tables and the results of searches. It is safe for concurrent use.
type Store struct {
	Finder    *locate.Finder
	downloads string      // the cache's folder of them, if there is one
	cache     cache.Cache // for indexes
	large     chan struct{}
	costly    chan struct{} // like large, for binaries of middling size
	indexing  indexing

	mu           sync.Mutex
	limit        int64
	reservations int
	size         int64 // of all entries that are not misses
	excess       int64 // of those among them that are over the limit by themselves, and so go with their last user
	entries      map[Key]*entry
	files        map[*object.File]*entry
	idle         list.List // of *entry without users, the least recently used first
	misses       list.List // likewise
}

// New returns an empty store.
func New(options Options) *Store {
	s := &Store{
		cache: options.Cache, large: make(chan struct{}, maxLarge), limit: max(options.MemoryLimit, 0),
		costly:  make(chan struct{}, max(minCostly, runtime.GOMAXPROCS(0))),
		entries: map[Key]*entry{}, files: map[*object.File]*entry{},
	}
	s.indexing.deferred, s.indexing.memoryLimit = options.DeferIndexing, options.MemoryLimit
	s.indexing.background, s.indexing.stop = context.WithCancel(context.Background())
	options.Identify, options.Indexed = identifySymbolFile, s.isIndexed
	if options.Cache.Dir != "" {
		s.downloads = filepath.Dir(options.Cache.Path("00", cache.Debuginfo))
	}
	s.Finder = locate.New(options.Config)
	return s
}

// A Key names an entry: what sort of thing it is, and what it is made from.
type Key struct {
	Kind, Name string
	Files      [2]*object.File // lent by the store; the entry keeps them open
}

// A Resource is the value of an entry.
type Resource interface {
	Size() int64 // in bytes of memory, which may grow with use
	Close() error
}

// An entry is loaded once. The store's lock guards the fields after loaded.
type entry struct {
	key    Key
	parts  *Lease // what the value has borrowed
	value  Resource
	err    error
	loaded chan struct{} // closed once value or err is set

	cancel  context.CancelFunc // nil unless the load runs by itself
	users   int                // the leases that hold it, and its load while that runs
	size    int64
	excess  int64
	retired bool // it is lent no more, and is closed with its last user
	queue   *list.List
	place   *list.Element
}

// acquire returns the entry of a key, with one more user. A new one must be loaded by the caller.
func (s *Store) acquire(key Key) (e *entry, isNew bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	e = s.entries[key]
	if e != nil {
		e.use()
		return e, false
	}
	e = &entry{key: key, parts: s.Lease(), loaded: make(chan struct{}), users: 2}
	for _, file := range key.Files {
		if part := s.files[file]; part != nil {
			part.use()
			e.parts.held = append(e.parts.held, part)
		}
	}
	s.entries[key] = e
	return e, true
}

func (e *entry) use() {
	e.users++
	if e.place != nil {
		e.queue.Remove(e.place)
		e.place = nil
	}
}

// finish ends a load. A failure is not remembered.
func (s *Store) finish(e *entry, value Resource, err error) {
	s.mu.Lock()
	e.err = err
	if err == nil {
		e.value = value
	} else {
		s.retire(e)
	}
	if file, ok := e.value.(*openFile); ok {
		s.files[file.File] = e
	}
	s.mu.Unlock()
	s.release(e)
	close(e.loaded)
}

func (s *Store) retire(e *entry) {
	if !e.retired {
		e.retired = true
		delete(s.entries, e.key)
	}
}

// release gives entries back, and evicts what no longer fits.
func (s *Store) release(entries ...*entry) {
	s.mu.Lock()
	var closing []Resource
	for _, e := range entries {
		e.users--
		footprint := s.measure(e)
		switch {
		case e.users > 0:
		case e.retired || footprint > s.limit || s.limit == 0:
			closing = s.evict(closing, e)
		case footprint == 0:
			e.queue, e.place = &s.misses, s.misses.PushBack(e)
		default:
			e.queue, e.place = &s.idle, s.idle.PushBack(e)
		}
	}
	for s.size-s.excess > s.limit && s.idle.Len() > 0 {
		closing = s.evict(closing, s.idle.Front().Value.(*entry))
	}
	for int64(s.misses.Len()) > min(s.limit, maxMisses) {
		closing = s.evict(closing, s.misses.Front().Value.(*entry))
	}
	s.mu.Unlock()
	closeAll(closing)
}

// measure brings the sizes of an entry and its parts up to date, and returns the largest sum along a chain of them.
func (s *Store) measure(e *entry) (footprint int64) {
	if e.value == nil {
		return 0
	}
	for _, part := range e.parts.held {
		footprint = max(footprint, s.measure(part))
	}
	s.resize(e, e.value.Size())
	return footprint + e.size
}

func (s *Store) resize(e *entry, size int64) {
	s.size += size - e.size
	e.size = size
	s.excess -= e.excess
	e.excess = 0
	if size > s.limit {
		e.excess = size
	}
	s.excess += e.excess
}

// evict removes an entry without users, and appends what must be closed. Its parts are the next to go.
func (s *Store) evict(closing []Resource, e *entry) []Resource {
	e.use()
	s.retire(e)
	s.resize(e, 0)
	if file, ok := e.value.(*openFile); ok {
		delete(s.files, file.File)
	}
	if e.value != nil {
		closing = append(closing, e.value)
	}
	for _, part := range e.parts.held {
		part.users--
		switch {
		case part.users > 0:
		case part.retired || part.excess > 0 || s.limit == 0:
			closing = s.evict(closing, part)
		default:
			part.queue, part.place = &s.idle, s.idle.PushFront(part)
		}
	}
	return closing
}

func closeAll(resources []Resource) {
	for _, r := range resources {
		_ = r.Close() // unmapping what was only read does not fail
	}
}

// drop retires the entries that match, and whatever is made from them.
func (s *Store) drop(matches func(*entry) bool) {
	s.mu.Lock()
	var affected func(e *entry) bool
	affected = func(e *entry) bool { return matches(e) || slices.ContainsFunc(e.parts.held, affected) }
	dropped := slices.DeleteFunc(slices.Collect(maps.Values(s.entries)), func(e *entry) bool { return !affected(e) })
	for _, e := range dropped {
		s.retire(e)
	}
	var closing []Resource
	for _, e := range dropped {
		if e.users == 0 {
			closing = s.evict(closing, e)
		}
	}
	s.mu.Unlock()
	closeAll(closing)
}

// Reserve lets binaries stay open until the result is called, for work that will come back to them.
// A memory limit that was set stays as it is.
func (s *Store) Reserve() (done func()) {
	const room = 2 << 30
	add := func(count int) {
		s.mu.Lock()
		s.reservations += count
		s.limit = cmp.Or(max(s.indexing.memoryLimit, 0), room*int64(min(s.reservations, 1)))
		s.mu.Unlock()
		s.release()
	}
	add(1)
	return func() { add(-1) }
}

// Size returns the bytes that open binaries take.
func (s *Store) Size() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.size
}

// Flush waits for the indexes that are being built, ends the loads that no caller waits for, and forgets
// all that is open or was found. Calls that are under way keep what they have.
func (s *Store) Flush() error {
	s.indexing.wait()
	var abandoned []*entry
	s.drop(func(e *entry) bool {
		if e.value == nil && e.users == 1 && e.cancel != nil {
			abandoned = append(abandoned, e)
		}
		return true
	})
	for _, e := range abandoned {
		e.cancel()
		<-e.loaded
	}
	return s.Finder.Flush()
}

// keeps reports whether anything stays open between calls.
func (s *Store) keeps() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.limit > 0
}
