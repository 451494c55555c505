// Package top writes a table of what is heaviest in a profile: its functions, or its lines, files, binaries,
// threads or processes.
package top

import (
	"cmp"
	"context"
	"io"
	"slices"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/formats/internal/view"
)

// The usual table has the rows that are heaviest by themselves, and the heaviest callers among the rest.
const (
	rowsBySelf  = 25
	rowsByTotal = 10
)

// A weight is that of the stacks which end in something, and of those which hold it.
type weight struct{ self, total int64 }

type row struct {
	weight
	id    int32  // in the grouping
	parts []part // its frames; of a thread or process, the leaves of its stacks
}

type part struct {
	weight
	frame *view.Frame
}

// Write writes the table for the column that the options name.
func Write(w io.Writer, p *model.Profile, options model.WriteOptions) error {
	column, err := p.Column(options)
	if err != nil {
		return err
	}
	frames, err := view.ByFunction(p, options)
	if err != nil {
		return err
	}
	groups, err := newGrouping(p, frames, options)
	if err != nil {
		return err
	}
	weigh := weighFrames
	if groups.ofTasks {
		weigh = weighTasks
	}
	rows, err := weigh(options.Context, p, frames, groups, column)
	if err != nil {
		return err
	}
	t := table{grouping: groups, width: options.Width}
	if column < len(p.Columns) {
		t.unit = p.Columns[column].Unit
		t.totals = view.TotalsOf(p)[column]
	}
	shown, rest := choose(rows, options.Rows)
	_, err = io.WriteString(w, t.heading(p, column, options.Title)+t.body(shown, rest))
	return err
}

func weighFrames(ctx context.Context, p *model.Profile, frames *view.Table, groups *grouping, column int) ([]row, error) {
	byStack := make([]int64, p.Stacks.Len())
	for i := range p.Samples {
		byStack[p.Samples[i].Stack] += p.Samples[i].Value(column)
	}
	rows := groups.newRows()
	lastStack := slices.Repeat([]int{-1}, len(rows)) // so that recursion counts once
	byFrame := make([]weight, len(frames.Frames))
	var path []view.FrameID
	for stack, value := range byStack {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if value == 0 {
			continue
		}
		path = frames.AppendStack(path[:0], model.StackID(stack))
		byFrame[path[len(path)-1]].self += value
		for _, id := range path {
			byFrame[id].total += value
			if r := groups.rowOf[id]; lastStack[r] != stack {
				lastStack[r] = stack
				rows[r].total += value
			}
		}
	}
	for id, w := range byFrame {
		if w != (weight{}) {
			r := &rows[groups.rowOf[id]]
			r.self += w.self
			r.parts = append(r.parts, part{w, &frames.Frames[id]})
		}
	}
	return rows, nil
}

func weighTasks(ctx context.Context, p *model.Profile, frames *view.Table, groups *grouping, column int) ([]row, error) {
	rows := groups.newRows()
	var path []view.FrameID
	for i := range p.Samples {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		sample := &p.Samples[i]
		value := sample.Value(column)
		path = frames.AppendStack(path[:0], sample.Stack)
		r := &rows[groups.rowOf[sample.Task]]
		r.self += value
		r.total += value
		r.parts = append(r.parts, part{weight{value, value}, &frames.Frames[path[len(path)-1]]})
	}
	return rows, nil
}

// choose splits the rows that have any weight into those to show, in order, and the rest.
func choose(rows []row, count int) (shown, rest []row) {
	rows = slices.DeleteFunc(rows, func(r row) bool { return r.weight == weight{} })
	bySelf := func(a, b row) int { return cmp.Or(heavier(a.self, b.self), heavier(a.total, b.total)) }
	slices.SortStableFunc(rows, bySelf)
	switch {
	case count < 0 || len(rows) <= cmp.Or(count, rowsBySelf+rowsByTotal):
		return rows, nil
	case count > 0:
		return rows[:count], rows[count:]
	}
	slices.SortStableFunc(rows[rowsBySelf:], func(a, b row) int { return heavier(a.total, b.total) })
	shown, rest = rows[:rowsBySelf+rowsByTotal], rows[rowsBySelf+rowsByTotal:]
	slices.SortStableFunc(shown, bySelf)
	return shown, rest
}

// heavier orders values by falling size. Those of a difference of profiles may be negative.
func heavier(a, b int64) int { return cmp.Compare(max(b, -b), max(a, -a)) }

// hottest sorts parts of a row by their share in its weight. In a difference, those come first that changed
// as the row did: a line that has only moved is negative at its old place and positive at its new one.
func (r *row) hottest(parts []part) []part {
	sign := int64(1)
	if cmp.Or(r.self, r.total) < 0 {
		sign = -1
	}
	slices.SortStableFunc(parts, func(a, b part) int {
		return cmp.Or(cmp.Compare(sign*b.self, sign*a.self), cmp.Compare(sign*b.total, sign*a.total))
	})
	return parts
}
