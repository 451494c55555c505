package perf

import (
	"sync"

	"github.com/profsym/profsym/formats/internal/model"
)

// tallyBatch is how many frames and ticks are handed over at a time.
const tallyBatch = 1 << 17

// A tally holds the stacks, totals and timeline. Adding to these costs as much as all else in reading,
// so it happens a batch at a time on another processor.
type tally struct {
	filling, spare *tickBatch
	running        sync.WaitGroup
	books          *books
}

type books struct {
	stacks model.Stacks
	totals totals
	ticks  tickQueue
	ids    []model.StackID // reused for each batch
}

// A tickBatch is ticks whose stacks are not in the table yet.
type tickBatch struct {
	ticks   []model.Tick // their stacks count within the batch
	waits   []*wait      // so do theirs
	frames  []model.LocationID
	lengths []int32 // of each stack
}

func (b *tickBatch) addStack(stack []model.LocationID) model.StackID {
	b.frames = append(b.frames, stack...)
	b.lengths = append(b.lengths, int32(len(stack)))
	return model.StackID(len(b.lengths) - 1)
}

func newTally(timeline *model.Timeline) tally {
	return tally{
		filling: &tickBatch{}, spare: &tickBatch{},
		books: &books{totals: totals{others: newIndex()}, ticks: tickQueue{timeline: timeline}},
	}
}

func (t *tally) add(h *hit, c *chain) {
	b := t.filling
	stack := b.addStack(c.frames)
	var top model.StackID
	if c.skidded {
		top = b.addStack(c.top)
	}
	for _, w := range h.weights {
		tick := h.tick(stack, w)
		tick.Skidded, tick.ChainTop = c.skidded, top
		b.ticks = append(b.ticks, tick)
		if w.wait != nil {
			w.wait.stack = stack
			b.waits = append(b.waits, w.wait)
		}
	}
	if len(b.frames)+len(b.ticks) >= tallyBatch {
		t.running.Wait()
		t.filling, t.spare = t.spare, b
		t.running.Go(func() { t.books.enter(b) })
	}
}

// current returns the books with all that was added. They are the caller's until the next add.
func (t *tally) current() *books {
	t.running.Wait()
	t.books.enter(t.filling)
	return t.books
}

// enter empties a batch into the books.
func (b *books) enter(batch *tickBatch) {
	b.ids = b.stacks.InternAll(b.ids[:0], batch.frames, batch.lengths)
	for i := range batch.ticks {
		tick := &batch.ticks[i]
		tick.Stack = b.ids[tick.Stack]
		if tick.Skidded {
			tick.ChainTop = b.ids[tick.ChainTop]
		}
		b.totals.add(*tick)
	}
	for _, w := range batch.waits {
		w.stack, w.hasStack = b.ids[w.stack], true
	}
	for _, tick := range batch.ticks { // apart, so that the loop above has many loads under way
		b.ticks.add(tick)
	}
	*batch = tickBatch{batch.ticks[:0], batch.waits[:0], batch.frames[:0], batch.lengths[:0]}
}
