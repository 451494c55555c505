package perf

import (
	"fmt"
	"math"
	"slices"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/formats/internal/perf/perfdata"
)

const (
	// maxIdleEvents is how many events a capture may have before those without samples get no columns.
	maxIdleEvents = 16
	// maxValues bounds stacks times columns where there are more events than that.
	maxValues = 1 << 27
)

// A weight is what one sample adds to one event.
type weight struct {
	event  int
	period uint64
}

// totals sums samples by stack, task and event. It is sparse, since a capture may have hundreds of events.
type totals struct {
	cells     []cell
	firstCell []int32 // by stack, plus 1: most stacks occur in one task alone
	others    index
	events    []sum // by event
}

type cell struct {
	sum
	stack model.StackID
	task  model.TaskID
	event int32
	row   int32 // the sample of the profile that it ends up in
}

func rowKey(stack model.StackID, task model.TaskID) uint64 { return uint64(stack)<<32 | uint64(task) }

type sum struct{ count, period int64 }

func (s *sum) add(period uint64) {
	s.count++
	s.period += int64(min(period, uint64(math.MaxInt64-s.period)))
}

func (t *totals) add(tick model.Tick) {
	t.cell(tick.Stack, tick.Task, int32(tick.Event)).add(tick.Period)
	t.events = reach(t.events, tick.Event)
	t.events[tick.Event].add(tick.Period)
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
		if c.row = rows.get(rowKey(c.stack, c.task), 0); c.row < 0 {
			c.row = int32(rows.used)
			rows.put(rowKey(c.stack, c.task), 0, c.row)
		}
	}
	return rows.used
}

// export fills in the profile's events, columns and samples.
func (t *totals) export(p *model.Profile, events []*perfdata.Event) error {
	t.events = reach(t.events, len(events))
	// On a hybrid processor the first event may belong to cores that never ran the program.
	main := slices.IndexFunc(t.events, func(s sum) bool { return s.count > 0 })
	columnOf := t.addColumns(p, events)
	rows, width := t.joinRows(), len(p.Columns)
	if width > 1+2*maxIdleEvents && rows > maxValues/width {
		return fmt.Errorf("%d stacks of %d events each are too many; select fewer with --pid, --comms or --time", rows, width/2)
	}
	values := make([]int64, rows*width)
	p.Samples = make([]model.Sample, rows)
	for i := range t.cells {
		c := &t.cells[i]
		own := values[int(c.row)*width:][:width:width]
		own[columnOf[c.event]], own[columnOf[c.event]+1] = c.count, c.period
		own[0] = own[columnOf[main]]
		p.Samples[c.row] = model.Sample{Stack: c.stack, Task: c.task, Values: own}
	}
	if main >= 0 {
		p.PeriodType = p.Columns[columnOf[main]+1]
		p.Period = t.events[main].period / t.events[main].count
	}
	return nil
}

// addColumns returns the first of each event's two columns.
func (t *totals) addColumns(p *model.Profile, events []*perfdata.Event) []int {
	p.Columns = []model.ValueType{{Name: "samples", Unit: "count"}}
	columnOf := make([]int, len(events))
	uses := map[string]int{}
	for i, event := range events {
		name, unit := event.Name(), "count"
		p.Events = append(p.Events, name)
		if t.events[i].count == 0 && (event.IsDummy() || len(events) > maxIdleEvents) {
			continue
		}
		if uses[name]++; uses[name] > 1 {
			name = fmt.Sprintf("%s#%d", name, uses[name])
		}
		if event.CountsTime() {
			unit = "nanoseconds"
		}
		columnOf[i] = len(p.Columns)
		p.CountColumns = append(p.CountColumns, len(p.Columns))
		p.Columns = append(p.Columns,
			model.ValueType{Name: name + "_sample", Unit: "count"}, model.ValueType{Name: name + "_event", Unit: unit})
	}
	return columnOf
}
