// Package top writes a table of a profile's heaviest functions.
package top

import (
	"cmp"
	"context"
	"io"
	"slices"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/formats/internal/view"
)

// The table has the functions that are heaviest by themselves, and the heaviest callers among the rest.
const (
	rowsBySelf  = 25
	rowsByTotal = 10
)

// A function is a row: all frames of one function.
type function struct {
	view.Function
	self, total  int64
	hottest      *view.Frame // its heaviest line
	hottestSelf  int64
	hottestTotal int64
	called       bool // it also ran without being inlined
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
	functions, err := weigh(options.Context, p, frames, column)
	if err != nil {
		return err
	}
	t := table{title: options.Title, duration: p.Duration, measure: view.Measure(p, column), others: view.OtherEvents(p, column)}
	if column < len(p.Columns) {
		t.column = p.Columns[column]
	}
	t.shown, t.rest = choose(functions)
	_, err = io.WriteString(w, t.String())
	return err
}

// weigh returns the functions that have any weight, in the order of their names.
func weigh(ctx context.Context, p *model.Profile, frames *view.Table, column int) ([]function, error) {
	all := frames.Frames
	byStack := make([]int64, p.Stacks.Len())
	for i := range p.Samples {
		byStack[p.Samples[i].Stack] += p.Samples[i].Value(column)
	}

	functions := make([]function, len(frames.Functions))
	lastStack := slices.Repeat([]int{-1}, len(functions)) // so that recursion counts once
	lines := make([]struct{ self, total int64 }, len(all))
	var path []view.FrameID
	for stack, value := range byStack {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if value == 0 {
			continue
		}
		path = frames.AppendStack(path[:0], model.StackID(stack))
		lines[path[len(path)-1]].self += value
		for _, id := range path {
			lines[id].total += value
			if f := all[id].Function; lastStack[f] != stack {
				lastStack[f] = stack
				functions[f].total += value
			}
		}
	}
	for id, line := range lines {
		if line.self == 0 && line.total == 0 {
			continue
		}
		f := &functions[all[id].Function]
		f.Function = frames.Functions[all[id].Function]
		f.self += line.self
		f.called = f.called || !all[id].Inline
		if cmp.Or(heavier(line.self, f.hottestSelf), heavier(line.total, f.hottestTotal)) < 0 {
			f.hottest, f.hottestSelf, f.hottestTotal = &all[id], line.self, line.total
		}
	}
	return slices.DeleteFunc(functions, func(f function) bool { return f.hottest == nil }), nil
}

// choose splits the functions into the rows to show, in order, and the rest.
func choose(functions []function) (shown, rest []function) {
	bySelf := func(a, b function) int { return cmp.Or(heavier(a.self, b.self), heavier(a.total, b.total)) }
	slices.SortStableFunc(functions, bySelf)
	if len(functions) <= rowsBySelf+rowsByTotal {
		return functions, nil
	}
	slices.SortStableFunc(functions[rowsBySelf:], func(a, b function) int { return heavier(a.total, b.total) })
	shown, rest = functions[:rowsBySelf+rowsByTotal], functions[rowsBySelf+rowsByTotal:]
	slices.SortStableFunc(shown, bySelf)
	return shown, rest
}

// heavier orders values by falling size. Those of a difference of profiles may be negative.
func heavier(a, b int64) int { return cmp.Compare(max(b, -b), max(a, -a)) }
