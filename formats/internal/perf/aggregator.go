package perf

import (
	"sync"

	"github.com/profsym/profsym/formats/internal/model"
)

const (
	// A batch is handed to the aggregator's goroutine once it has so many samples or frames.
	batchSamples, batchFrames = 1 << 11, 1 << 15
	// maxBatches is how many batches there are, so that reading goes on while a table grows.
	maxBatches = 12
)

// An aggregator adds samples to the stack table, the totals and the timeline. That costs as much as
// the rest of reading, so it happens a batch at a time on another goroutine.
type aggregator struct {
	filling     *sampleBatch
	full, empty chan *sampleBatch
	pending     sync.WaitGroup // counts the full batches
	result      aggregate
}

// An aggregate is all that is kept of the samples.
type aggregate struct {
	stacks   model.Stacks
	totals   totals
	timeline timelineQueue
	ids      []model.StackID // reused for each batch
}

// A sampleBatch is samples whose stacks are not in the table yet.
type sampleBatch struct {
	samples []model.TimedSample // their stack IDs count within the batch
	waits   []*wait             // so do theirs
	frames  []model.LocationID
	lengths []int32 // of each stack
}

func (b *sampleBatch) addStack(stack []model.LocationID) model.StackID {
	b.frames = append(b.frames, stack...)
	b.lengths = append(b.lengths, int32(len(stack)))
	return model.StackID(len(b.lengths) - 1)
}

// startAggregator returns an aggregator that the caller must stop. The timeline may be nil.
func startAggregator(timeline *model.Timeline) *aggregator {
	a := &aggregator{
		filling: &sampleBatch{}, full: make(chan *sampleBatch, maxBatches), empty: make(chan *sampleBatch, maxBatches),
		result: aggregate{totals: totals{others: newIndex()}, timeline: timelineQueue{timeline: timeline}},
	}
	for range maxBatches - 1 {
		a.empty <- &sampleBatch{}
	}
	go func() {
		for batch := range a.full {
			a.result.addBatch(batch)
			a.empty <- batch
			a.pending.Done()
		}
	}()
	return a
}

func (a *aggregator) stop() {
	close(a.full)
	a.pending.Wait()
}

func (a *aggregator) add(sample *keptSample, c *chain) {
	b := a.filling
	stack := b.addStack(c.frames)
	var top model.StackID
	if c.skidded {
		top = b.addStack(c.top)
	}
	for _, w := range sample.weights {
		b.samples = append(b.samples, model.TimedSample{})
		timed := &b.samples[len(b.samples)-1] // filled in place, which is faster than copying it there
		sample.describe(timed, w)
		timed.Stack, timed.Skidded, timed.ChainTop = stack, c.skidded, top
		if w.wait != nil {
			w.wait.stack = stack
			b.waits = append(b.waits, w.wait)
		}
	}
	if len(b.samples) >= batchSamples || len(b.frames) >= batchFrames {
		a.handOver()
	}
}

// handOver passes on the batch that is full, and takes an empty one.
func (a *aggregator) handOver() {
	a.pending.Add(1)
	a.full <- a.filling
	a.filling = <-a.empty
	if a.filling.samples == nil {
		a.filling.samples = make([]model.TimedSample, 0, batchSamples)
		a.filling.frames = make([]model.LocationID, 0, batchFrames+batchFrames/8)
	}
}

// current returns the aggregate of all that was added. It is the caller's until the next add.
func (a *aggregator) current() *aggregate {
	a.pending.Wait()
	a.result.addBatch(a.filling)
	return &a.result
}

// addBatch adds a batch and empties it.
func (a *aggregate) addBatch(batch *sampleBatch) {
	a.ids = a.stacks.InternAll(a.ids[:0], batch.frames, batch.lengths)
	for i := range batch.samples {
		timed := &batch.samples[i]
		timed.Stack = a.ids[timed.Stack]
		if timed.Skidded {
			timed.ChainTop = a.ids[timed.ChainTop]
		}
	}
	a.totals.addAll(batch.samples)
	for _, w := range batch.waits {
		w.stack, w.hasStack = a.ids[w.stack], true
	}
	a.timeline.addAll(batch.samples)
	*batch = sampleBatch{batch.samples[:0], batch.waits[:0], batch.frames[:0], batch.lengths[:0]}
}
