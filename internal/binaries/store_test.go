package binaries

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/profsym/profsym/internal/source"
)

// A block is a resource of a given size.
type block struct {
	size   int64
	closed atomic.Bool
}

func (b *block) Size() int64 { return b.size }

func (b *block) Close() error {
	if b.closed.Swap(true) {
		panic("closed twice")
	}
	return nil
}

// use borrows a block, which it loads if it must, and gives it back.
func use(t *testing.T, s *Store, name string, size int64) *block {
	t.Helper()
	lease := s.Lease()
	defer lease.Close()
	b, err := Borrow(t.Context(), lease, Key{Name: name}, func(_ context.Context, parts *Lease) (*block, error) {
		if size == 0 {
			parts.ExpireIn(time.Second)
		}
		return &block{size: size}, nil
	})
	if err != nil || b.closed.Load() {
		t.Fatalf("%s: %v, or it is closed", name, err)
	}
	return b
}

func TestTheLeastRecentlyUsedIsEvicted(t *testing.T) {
	s := New(Options{MemoryLimit: 100})
	a, b := use(t, s, "a", 40), use(t, s, "b", 40)
	use(t, s, "a", 40)
	huge := use(t, s, "huge", 101)
	if a.closed.Load() || b.closed.Load() || !huge.closed.Load() {
		t.Error("what can never fit has pushed others out, or has stayed")
	}
	use(t, s, "c", 40)
	if a.closed.Load() || !b.closed.Load() || s.Size() != 80 {
		t.Errorf("closed: %v and %v; %d bytes are open", a.closed.Load(), b.closed.Load(), s.Size())
	}
}

func TestMissesExpireAndEvictNoHits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := New(Options{MemoryLimit: 1 << 20})
		hit := use(t, s, "hit", 1<<20)
		for i := range 2 * maxMisses {
			use(t, s, fmt.Sprint(i), 0)
		}
		if hit.closed.Load() || len(s.entries) != 1+maxMisses {
			t.Errorf("the hit is closed: %v; %d entries", hit.closed.Load(), len(s.entries))
		}
		miss := use(t, s, "miss", 0)
		if use(t, s, "miss", 0) != miss {
			t.Error("a miss was not remembered")
		}
		time.Sleep(2 * time.Second)
		if use(t, s, "miss", 0) == miss {
			t.Error("a miss did not expire")
		}
	})
}

func TestCallersShareALoadThatOutlivesADeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := New(Options{MemoryLimit: 100})
		var loads atomic.Int32
		borrow := func(ctx context.Context) error {
			lease := s.Lease()
			defer lease.Close()
			_, err := Borrow(ctx, lease, Key{}, func(ctx context.Context, _ *Lease) (*block, error) {
				loads.Add(1)
				time.Sleep(3 * time.Second)
				return &block{size: 1}, ctx.Err()
			})
			return err
		}
		hurried, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if err := borrow(hurried); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("the first caller got %v", err)
		}
		var group sync.WaitGroup
		for range 12 {
			group.Go(func() {
				if err := borrow(t.Context()); err != nil {
					t.Error(err)
				}
			})
		}
		group.Wait()
		if loads.Load() != 1 {
			t.Errorf("%d loads", loads.Load())
		}
	})
}

func TestFlushTakesNothingFromACallerAndEndsAbandonedLoads(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := New(Options{MemoryLimit: 100})
		idle, lease := use(t, s, "idle", 1), s.Lease()
		held, err := Borrow(t.Context(), lease, Key{Name: "held"}, func(context.Context, *Lease) (*block, error) { return &block{size: 1}, nil })
		hurried, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, _ = Borrow(hurried, lease, Key{Name: "endless"}, func(ctx context.Context, _ *Lease) (*block, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		})
		if err := errors.Join(err, s.Flush()); err != nil || held.closed.Load() || !idle.closed.Load() {
			t.Errorf("%v; closed: the held one %v, the idle one %v", err, held.closed.Load(), idle.closed.Load())
		}
		lease.Close()
		if !held.closed.Load() || s.Size() != 0 || len(s.entries) != 0 {
			t.Errorf("%d bytes in %d entries are left", s.Size(), len(s.entries))
		}
	})
}

// A slowTable takes a second for each address.
type slowTable struct{ source.Table }

func (slowTable) Lookup(ctx context.Context, addresses []uint64) (source.Rows, error) {
	select {
	case <-time.After(time.Duration(len(addresses)) * time.Second):
		return make(source.Frames, len(addresses)), nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func TestCallersWithShortDeadlinesGetThereInTheEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow, addresses := &table{Table: slowTable{}}, make([]uint64, 1000)
		for i := range addresses {
			addresses[i] = uint64(i)
		}
		for range 5 {
			ctx, cancel := context.WithTimeout(t.Context(), 300*time.Second)
			_, err := slow.copies(ctx, addresses, true)
			cancel()
			if err == nil {
				return
			}
		}
		t.Error("each call began anew")
	})
}
