// Package answers stands between the batches and the symbolizer. A fleet sends the same addresses in every
// message, so their answers are remembered in the form in which they are written. The rest are looked up
// in the background, and a batch waits for those only so long.
package answers

import (
	"cmp"
	"container/list"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/profsym/profsym/symbol"
)

// A Resolver answers requests, with one result for each. A profsym.Symbolizer is one.
type Resolver interface {
	Resolve(ctx context.Context, requests ...symbol.Request) ([]symbol.Result, error)
}

// maxLookups bounds the lookups under way, for binaries that were found and again for the others. It is more
// than can be waiting for a server, so unknown build IDs leave room for the files that are at hand.
const maxLookups = 1536

// A Cache is safe for concurrent use.
type Cache struct {
	resolver Resolver
	wait     time.Duration

	ctx     context.Context // of the lookups, which outlast their batches
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu      sync.Mutex
	entries map[key]*entry
	// The two are bounded apart, so that a flood of unknown binaries evicts no answer and delays no lookup.
	found, sought shelf
}

// A shelf holds entries within a limit. The cache's lock guards it.
type shelf struct {
	entries     list.List // of *entry, the least recently used first
	size, limit int64
	lookups     int
}

// New returns a cache that takes up to limit bytes, and makes no batch wait for longer than wait.
func New(resolver Resolver, limit int64, wait time.Duration) *Cache {
	c := &Cache{resolver: resolver, wait: wait, entries: map[key]*entry{}}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	c.sought.limit = limit / 8
	c.found.limit = limit - c.sought.limit
	return c
}

// Close ends the lookups, and waits for them.
func (c *Cache) Close() {
	c.mu.Lock()
	c.cancel()
	c.mu.Unlock()
	c.running.Wait()
}

// Size estimates the bytes that the cache takes.
func (c *Cache) Size() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.found.size + c.sought.size
}

// entry returns the entry of a key, which is new if there was none.
func (c *Cache) entry(k key) *entry {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e := c.entries[k]; e != nil {
		e.shelf.entries.MoveToBack(e.place)
		return e
	}
	// These may be cut from a sender's much longer string.
	k.binary.Name = strings.Clone(k.binary.Name)
	k.anchor = strings.Clone(k.anchor)
	e := &entry{key: k, turn: make(chan struct{}, 1)}
	c.shelve(e, &c.sought, k.size())
	return e
}

// resize records an entry's size after a lookup. It brings back an entry that was evicted meanwhile.
func (c *Cache) resize(e *entry, size int64, hasAnswers bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if current := c.entries[e.key]; current != nil {
		c.remove(current)
	}
	if hasAnswers {
		c.shelve(e, &c.found, size)
	} else {
		c.shelve(e, &c.sought, size)
	}
}

func (c *Cache) shelve(e *entry, s *shelf, size int64) {
	if size > s.limit { // it would evict all the others, and then itself
		return
	}
	c.entries[e.key] = e
	e.shelf, e.place, e.size = s, s.entries.PushBack(e), size
	s.size += size
	for s.size > s.limit {
		c.remove(s.entries.Front().Value.(*entry))
	}
}

func (c *Cache) remove(e *entry) {
	delete(c.entries, e.key)
	e.shelf.entries.Remove(e.place)
	e.shelf.size -= e.size
	e.shelf, e.place = nil, nil
}

// launch runs a lookup for an entry in the background, unless there are too many.
func (c *Cache) launch(e *entry, lookup func()) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := cmp.Or(e.shelf, &c.sought)
	if s.lookups >= maxLookups || c.ctx.Err() != nil {
		return false
	}
	s.lookups++
	c.running.Go(func() {
		lookup()
		c.mu.Lock()
		defer c.mu.Unlock()
		s.lookups--
	})
	return true
}

// Missing is a binary whose frames have gone without lines, for want of its debug info.
type Missing struct {
	Binary   symbol.Binary
	Weight   float64
	Attempts []symbol.Attempt // other than those that found no file
}

// TakeMissing returns what batches have noted since the last call, the heaviest first.
func (c *Cache) TakeMissing() []Missing {
	c.mu.Lock()
	defer c.mu.Unlock()
	var missing []Missing
	indexOf := map[symbol.Binary]int{}
	for _, e := range c.entries {
		m := e.takeMissing()
		if i, known := indexOf[m.Binary]; known {
			missing[i].Weight += m.Weight
		} else if m.Weight > 0 {
			indexOf[m.Binary] = len(missing)
			missing = append(missing, m)
		}
	}
	slices.SortFunc(missing, func(a, b Missing) int {
		return cmp.Or(cmp.Compare(b.Weight, a.Weight), cmp.Compare(a.Binary.Name, b.Binary.Name))
	})
	return missing
}
