package perf

import (
	"math"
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
	cells     []cell
	firstCell []int32 // by stack, plus 1: most stacks occur in one task alone
	others    index
	events    []eventTotal // by event
}

type eventTotal struct {
	sum
	shortest, longest uint64 // of the periods
}

type cell struct {
	sum
	offCPU int64 // nanoseconds
	stack  model.StackID
	task   model.TaskID
	event  int32
	row    int32 // the sample of the profile that it ends up in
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

func (t *totals) add(tick model.Tick) {
	t.cell(tick.Stack, tick.Task, int32(tick.Event)).add(tick.Period)
	t.events = reach(t.events, tick.Event)
	event := &t.events[tick.Event]
	if event.count == 0 || tick.Period < event.shortest {
		event.shortest = tick.Period
	}
	event.longest = max(event.longest, tick.Period)
	event.add(tick.Period)
}

func (t *totals) cell(stack model.StackID, task model.TaskID, event int32) *cell {
	t.firstCell = reach(t.firstCell, int(stack))
	next := int32(len(t.cells))
	if first := t.firstCell[stack] - 1; first < 0 {
		t.firstCell[stack] = next + 1
	} else if c := &t.cells[first]; c.task == task && c.event == event {
		return c
	} else if other := t.others.get(rowKey(stack, task), event); other >= 0 {
		return &t.cells[other]
	} else {
		t.others.put(rowKey(stack, task), event, next)
	}
	t.cells = append(roomy(t.cells), cell{stack: stack, task: task, event: event, row: next})
	return &t.cells[next]
}

// joinRows gives the cells of one stack and task the same row, and returns the number of rows.
func (t *totals) joinRows() int {
	if !slices.ContainsFunc(t.cells, func(c cell) bool { return c.event != t.cells[0].event }) {
		return len(t.cells)
	}
	rows := newIndex()
	for i := range t.cells {
		c := &t.cells[i]
		c.row = rows.get(rowKey(c.stack, c.task), 0)
		if c.row < 0 {
			c.row = int32(rows.used)
			rows.put(rowKey(c.stack, c.task), 0, c.row)
		}
	}
	return rows.used
}
