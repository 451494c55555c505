package top

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/formats/internal/view"
)

const addressesShown = 3 // of a binary without names

// A grouping says what the rows are, and what the table says of each after its numbers.
type grouping struct {
	ofTasks bool
	rowOf   []int32 // by frame, or by task
	rows    int
	heads   []string
	cells   func(*row) []string
}

func newGrouping(p *model.Profile, frames *view.Table, options model.WriteOptions) (*grouping, error) {
	d := describer{frames, frames.ShortFiles()}
	// The IDs of threads and processes mean nothing from one run to the next.
	withIDs := !options.SeveralBuilds && !view.IsDifference(p)
	switch cmp.Or(options.By, model.ByFunction) {
	case model.ByFunction:
		return d.byFunction(), nil
	case model.ByLine:
		return d.byLine(), nil
	case model.ByFile:
		return d.byName("file", d.file), nil
	case model.ByBinary:
		return d.byName("binary", d.binary), nil
	case model.ByThread:
		return d.byThread(p.Tasks, withIDs), nil
	case model.ByProcess:
		return d.byProcess(p.Tasks, withIDs), nil
	}
	return nil, fmt.Errorf("cannot group by %q; choose function, line, file, binary, thread or process", options.By)
}

// groupBy gives a row to each distinct key of the items, and returns the keys by row.
func groupBy[T any, K comparable](items []T, keyOf func(*T) K) (*grouping, []K) {
	g := &grouping{rowOf: make([]int32, len(items))}
	var keys []K
	rows := map[K]int32{}
	for i := range items {
		key := keyOf(&items[i])
		if _, known := rows[key]; !known {
			rows[key] = int32(len(keys))
			keys = append(keys, key)
		}
		g.rowOf[i] = rows[key]
	}
	g.rows = len(keys)
	return g, keys
}

func (g *grouping) newRows() []row {
	rows := make([]row, g.rows)
	for id := range rows {
		rows[id].id = int32(id)
	}
	return rows
}

// A describer puts frames into words.
type describer struct {
	*view.Table
	shortFiles map[string]string
}

func (d describer) byFunction() *grouping {
	g, functions := groupBy(d.Frames, func(f *view.Frame) view.FunctionID { return f.Function })
	g.heads = []string{"function", "hottest line", "binary"}
	g.cells = func(r *row) []string {
		f := &d.Functions[functions[r.id]]
		return []string{f.Name + inlinedMark(r), d.hottestPlace(r), f.Binary}
	}
	return g
}

func (d describer) byLine() *grouping {
	type line struct {
		function view.FunctionID
		place    string
	}
	g, lines := groupBy(d.Frames, func(f *view.Frame) line { return line{f.Function, d.place(f)} })
	g.heads = []string{"line", "function", "binary"}
	g.cells = func(r *row) []string {
		f := &d.Functions[lines[r.id].function]
		return []string{lines[r.id].place, f.Name + inlinedMark(r), f.Binary}
	}
	return g
}

func (d describer) byName(head string, nameOf func(*view.Frame) string) *grouping {
	g, names := groupBy(d.Frames, nameOf)
	g.heads = []string{head, "hottest function"}
	g.cells = func(r *row) []string { return []string{names[r.id], d.hottestFunction(r)} }
	return g
}

func (d describer) byThread(tasks []model.Task, withIDs bool) *grouping {
	g, threads := groupBy(withProcessNames(tasks), func(t *model.Task) [4]string {
		return [...]string{cmp.Or(t.Comm, "[unknown]"), idText(t.TID, withIDs), t.Process, idText(t.PID, withIDs)}
	})
	g.ofTasks = true
	g.heads = []string{"thread", "tid", "process", "pid", "hottest function"}
	g.cells = func(r *row) []string { return append(threads[r.id][:], d.hottestFunction(r)) }
	return g
}

func (d describer) byProcess(tasks []model.Task, withIDs bool) *grouping {
	g, processes := groupBy(withProcessNames(tasks), func(t *model.Task) [2]string {
		return [...]string{cmp.Or(t.Process, "[unknown]"), idText(t.PID, withIDs)}
	})
	g.ofTasks = true
	g.heads = []string{"process", "pid", "hottest function"}
	g.cells = func(r *row) []string { return append(processes[r.id][:], d.hottestFunction(r)) }
	return g
}

func withProcessNames(tasks []model.Task) []model.Task {
	named := slices.Clone(tasks)
	for id, name := range model.ProcessNames(tasks) {
		named[id].Process = name
	}
	return named
}

func idText(id int, shown bool) string {
	if id == 0 || !shown {
		return ""
	}
	return strconv.Itoa(id)
}

func inlinedMark(r *row) string {
	if slices.ContainsFunc(r.parts, func(p part) bool { return !p.frame.Inline }) {
		return ""
	}
	return " (inlined)"
}

func (d describer) binary(f *view.Frame) string {
	return cmp.Or(d.Functions[f.Function].Binary, "[unknown]")
}

// file returns a frame's source file or, if it has none, its binary in brackets.
func (d describer) file(f *view.Frame) string {
	if f.File != "" {
		return d.shortFiles[f.File]
	}
	return "[" + strings.Trim(d.binary(f), "[]") + "]"
}

// place returns a frame's source line or, for code without a name, its address.
func (d describer) place(f *view.Frame) string {
	switch {
	case f.File == "":
		return f.Address.String()
	case f.Line == 0:
		return d.shortFiles[f.File]
	}
	return d.shortFiles[f.File] + ":" + strconv.Itoa(f.Line)
}

// hottestPlace returns a function's hottest line, or the hottest addresses of a binary without names.
func (d describer) hottestPlace(r *row) string {
	parts := r.hottest(sumParts(r.parts, d.place))
	places := []string{d.place(parts[0].frame)}
	for _, p := range parts[1:min(len(parts), addressesShown)] {
		if parts[0].frame.File == "" && p.frame.Address != (view.Address{}) && p.self != 0 {
			places = append(places, d.place(p.frame))
		}
	}
	return strings.TrimSpace(strings.Join(places, " "))
}

func (d describer) hottestFunction(r *row) string {
	parts := r.hottest(sumParts(r.parts, func(f *view.Frame) view.FunctionID { return f.Function }))
	return d.Functions[parts[0].frame.Function].Name
}

// sumParts adds up the parts that have the same key.
func sumParts[K comparable](parts []part, keyOf func(*view.Frame) K) []part {
	g, _ := groupBy(parts, func(p *part) K { return keyOf(p.frame) })
	sums := make([]part, g.rows)
	for i, p := range parts {
		sum := &sums[g.rowOf[i]]
		sum.frame = p.frame
		sum.self += p.self
		sum.total += p.total
	}
	return sums
}
