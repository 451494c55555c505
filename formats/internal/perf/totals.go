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
	rows     []row
	firstRow []int32 // by stack, plus 1: most stacks occur in one task alone
	others   map[rowKey]int32
	cells    []cell
	events   []sum // by event
}

type rowKey struct {
	stack model.StackID
	task  model.TaskID
}

type row struct {
	rowKey
	cell int32 // the first of a list, or -1
}

type cell struct {
	sum
	event, next int32
}

type sum struct{ count, period int64 }

func (s *sum) add(period uint64) {
	s.count++
	s.period += int64(min(period, uint64(math.MaxInt64-s.period)))
}

func (t *totals) add(stack model.StackID, task model.TaskID, w weight) {
	r := t.row(rowKey{stack, task})
	at := r.cell
	for at >= 0 && int(t.cells[at].event) != w.event {
		at = t.cells[at].next
	}
	if at < 0 {
		at = int32(len(t.cells))
		t.cells = append(t.cells, cell{event: int32(w.event), next: r.cell})
		r.cell = at
	}
	t.cells[at].add(w.period)
	t.events = reach(t.events, w.event)
	t.events[w.event].add(w.period)
}

func (t *totals) row(key rowKey) *row {
	t.firstRow = reach(t.firstRow, int(key.stack))
	next := int32(len(t.rows))
	if first := t.firstRow[key.stack] - 1; first < 0 {
		t.firstRow[key.stack] = next + 1
	} else if t.rows[first].task == key.task {
		return &t.rows[first]
	} else if other, known := t.others[key]; known {
		return &t.rows[other]
	} else {
		t.others[key] = next
	}
	t.rows = append(t.rows, row{key, -1})
	return &t.rows[next]
}

// reach extends a slice with zeros until it has an index.
func reach[T any](s []T, index int) []T {
	if index < len(s) {
		return s
	}
	return append(s, make([]T, index+1-len(s))...)
}

// export fills in the profile's events, columns and samples.
func (t *totals) export(p *model.Profile, events []*perfdata.Event) error {
	t.events = reach(t.events, len(events))
	// On a hybrid processor the first event may belong to cores that never ran the program.
	main := slices.IndexFunc(t.events, func(s sum) bool { return s.count > 0 })
	columnOf := t.addColumns(p, events)
	width := len(p.Columns)
	if width > 1+2*maxIdleEvents && len(t.rows) > maxValues/width {
		return fmt.Errorf("%d stacks of %d events each are too many; select fewer with --pid, --comms or --time",
			len(t.rows), width/2)
	}
	values := make([]int64, len(t.rows)*width)
	p.Samples = make([]model.Sample, len(t.rows))
	for i, r := range t.rows {
		own := values[i*width : (i+1)*width : (i+1)*width]
		for at := r.cell; at >= 0; at = t.cells[at].next {
			c := &t.cells[at]
			own[columnOf[c.event]], own[columnOf[c.event]+1] = c.count, c.period
		}
		own[0] = own[columnOf[main]]
		p.Samples[i] = model.Sample{Stack: r.stack, Task: r.task, Values: own}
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
