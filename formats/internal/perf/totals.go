package perf

import (
	"math"
	"runtime"
	"slices"

	"github.com/profsym/profsym/formats/internal/model"
)

// A weight is what one sample adds to one event.
type weight struct {
	event  int
	period uint64
	wait   *wait // nil unless the thread leaves the CPU
}

// totals sums samples by stack, task and event. It is sparse, since a capture may have hundreds of events.
type totals struct {
	cells     cells
	offCPU    []int64 // nanoseconds by cell, as far as any has some
	firstCell []int32 // by stack, plus 1: most stacks occur in one task alone
	others    index
	events    []eventTotal // by event
}

type eventTotal struct {
	sum
	shortest, longest uint64 // of the periods
}

// A cell is the total of one event in one stack and task.
type cell struct {
	sum
	stack model.StackID
	task  model.TaskID
	event int32
	next  int32 // the next cell of the same stack and task, or 0; set by joinRows
}

const cellsPerBlock = 1 << 10

// cells is a list that grows without being copied.
type cells struct {
	blocks []*[cellsPerBlock]cell
	count  int32
}

func (c *cells) at(i int32) *cell { return &c.blocks[uint32(i)/cellsPerBlock][uint32(i)%cellsPerBlock] }

func (c *cells) add(stack model.StackID, task model.TaskID, event int32) {
	if c.count%cellsPerBlock == 0 {
		c.blocks = append(c.blocks, new([cellsPerBlock]cell))
	}
	*c.at(c.count) = cell{stack: stack, task: task, event: event}
	c.count++
}

func rowKey(stack model.StackID, task model.TaskID) uint64 { return uint64(stack)<<32 | uint64(task) }

type sum struct{ count, period int64 }

func (s *sum) add(period uint64) {
	s.count++
	s.period = saturatingAdd(s.period, period)
}

func saturatingAdd(total int64, more uint64) int64 {
	return total + int64(min(more, uint64(math.MaxInt64-total)))
}

func (t *totals) addAll(samples []model.TimedSample) {
	for samples := range slices.Chunk(samples, model.PrefetchSize) {
		t.prefetch(samples)
		for i := range samples {
			t.add(&samples[i])
		}
	}
}

// prefetch brings the cells of a few samples into the processor's cache.
func (t *totals) prefetch(samples []model.TimedSample) {
	var sum int32
	for i := range samples {
		if timed := &samples[i]; int(timed.Stack) < len(t.firstCell) {
			sum += t.cells.at(max(t.firstCell[timed.Stack]-1, 0)).event
			sum += t.others.entries[t.others.home(rowKey(timed.Stack, timed.Task), int32(timed.Event))].value
		}
	}
	runtime.KeepAlive(sum)
}

func (t *totals) add(timed *model.TimedSample) {
	t.cells.at(t.cell(timed.Stack, timed.Task, int32(timed.Event))).add(timed.Period)
	t.events = extendTo(t.events, timed.Event)
	event := &t.events[timed.Event]
	if event.count == 0 || timed.Period < event.shortest {
		event.shortest = timed.Period
	}
	event.longest = max(event.longest, timed.Period)
	event.add(timed.Period)
}

func (t *totals) addOffCPU(w *wait) {
	at := t.cell(w.stack, w.task, int32(w.event))
	t.offCPU = extendTo(t.offCPU, int(at))
	t.offCPU[at] = saturatingAdd(t.offCPU[at], w.end-w.start)
}

// cell returns the index of a cell, which it adds if it is new.
func (t *totals) cell(stack model.StackID, task model.TaskID, event int32) int32 {
	t.firstCell = extendTo(t.firstCell, int(stack))
	next := t.cells.count
	if first := t.firstCell[stack] - 1; first < 0 {
		t.firstCell[stack] = next + 1
	} else if c := t.cells.at(first); c.task == task && c.event == event {
		return first
	} else if other := t.others.get(rowKey(stack, task), event); other >= 0 {
		return other
	} else {
		t.others.put(rowKey(stack, task), event, next)
	}
	t.cells.add(stack, task, event)
	return next
}

func (t *totals) value(cell int32, m measure) int64 {
	switch {
	case m == sampleCount:
		return t.cells.at(cell).count
	case m == periodSum:
		return t.cells.at(cell).period
	case int(cell) < len(t.offCPU):
		return t.offCPU[cell]
	}
	return 0
}

// joinRows links the cells of one stack and task, which make one sample of the profile.
// It returns the first cell of each such row.
func (t *totals) joinRows() []int32 {
	sampled := 0
	for _, event := range t.events {
		sampled += int(min(event.count, 1))
	}
	rows, known := make([]int32, 0, t.cells.count), newIndex()
	for i := range t.cells.count {
		if sampled > 1 {
			c := t.cells.at(i)
			first := t.firstCell[c.stack] - 1
			if t.cells.at(first).task != c.task {
				first = known.get(rowKey(c.stack, c.task), 0)
			}
			if first < 0 {
				known.put(rowKey(c.stack, c.task), 0, i)
			} else if first != i {
				c.next, t.cells.at(first).next = t.cells.at(first).next, i
				continue
			}
		}
		rows = append(rows, i)
	}
	return rows
}
