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
}

// A tickBatch is ticks whose stacks are not in the table yet.
type tickBatch struct {
	ticks  []model.Tick // Stack is the number of frames, or sameStack
	frames []model.LocationID
}

// sameStack marks the ticks of a sample after its first.
const sameStack = -1

func newTally(timeline *model.Timeline) tally {
	return tally{
		filling: &tickBatch{}, spare: &tickBatch{},
		books: &books{totals: totals{others: newIndex()}, ticks: tickQueue{timeline: timeline}},
	}
}

func (t *tally) add(h *hit, stack []model.LocationID) {
	b, length := t.filling, model.StackID(len(stack))
	b.frames = append(b.frames, stack...)
	for _, w := range h.weights {
		b.ticks, length = append(b.ticks, h.tick(length, w)), sameStack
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
	var stack model.StackID
	frames := batch.frames
	for _, tick := range batch.ticks {
		if length := tick.Stack; length != sameStack {
			stack, frames = b.stacks.Intern(frames[:length]), frames[length:]
		}
		tick.Stack = stack
		b.totals.add(tick)
		b.ticks.add(tick)
	}
	batch.ticks, batch.frames = batch.ticks[:0], batch.frames[:0]
}
