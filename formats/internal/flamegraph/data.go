package flamegraph

import (
	"cmp"
	"slices"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/formats/internal/view"
	"github.com/profsym/profsym/internal/base/text"
)

// data is all that the page knows of a profile. page/profile.js reads it.
type data struct {
	Title    string
	Coverage []string
	LeftOut  []string // what the page does not show
	Columns  []column
	Column   int // the one shown first
	Strings  []string
	// Functions has for each function its name and binary, as indexes into Strings, and its class.
	Functions [][3]int
	// Frames has for each frame: its function; its file or address in full and in short, as indexes into
	// Strings; its line; and 1 if it is inlined.
	Frames [][5]int
	// Paths has for each path the number of frames that it shares with the one before, the number of its
	// further frames, those frames, and the sum of its positive values in each column. If Difference is set,
	// the size of its negative values in each column follows.
	Paths      []int64
	Difference bool
}

type column struct {
	Name, Unit string
	Measure    string
	Steps      []model.UnitStep
	view.Totals
}

func collect(p *model.Profile, options model.WriteOptions) (*data, error) {
	shown, err := p.Column(options)
	if err != nil {
		return nil, err
	}
	d := &data{Title: text.Printable(options.Title), Coverage: options.Coverage, Column: shown, Difference: view.IsDifference(p)}
	tell := options.LeftOut
	options.LeftOut = func(note model.Note) {
		d.LeftOut = append(d.LeftOut, text.Printable(note.Text))
		tell(note)
	}
	table, err := view.ByFunction(p, options)
	if err != nil {
		return nil, err
	}
	if table.Pruned() {
		d.LeftOut = append(d.LeftOut, "the frames of allocators, or those that the profile's drop_frames names, count as their callers")
	}
	if options.NoInline {
		d.LeftOut = append(d.LeftOut, "inlined functions count as their callers (--no-inline)")
	}
	for i, totals := range view.TotalsOf(p) {
		c := p.Columns[i]
		d.Columns = append(d.Columns, column{
			Name: text.Printable(c.Name), Unit: text.Printable(c.Unit), Measure: text.Printable(view.Measure(p, i)),
			Steps: model.UnitSteps(c.Unit), Totals: totals,
		})
	}
	paths := newPathEncoder(d, table)
	return d, table.EachPath(options.Context, paths.add)
}

// A pathEncoder stores sorted paths, and the frames, functions and strings that they use.
type pathEncoder struct {
	*data
	table      *view.Table
	shortFiles map[string]string
	frames     []int // by ID, the index plus 1 once it is stored
	functions  []int // the same
	strings    map[string]int
	previous   []view.FrameID
	values     []int64
}

func newPathEncoder(d *data, table *view.Table) *pathEncoder {
	values := len(d.Columns)
	if d.Difference {
		values *= 2
	}
	return &pathEncoder{
		data: d, table: table, shortFiles: table.ShortFiles(), strings: map[string]int{},
		frames: make([]int, len(table.Frames)), functions: make([]int, len(table.Functions)), values: make([]int64, values),
	}
}

func (e *pathEncoder) add(path []view.FrameID, samples []*model.Sample) error {
	clear(e.values)
	for _, sample := range samples {
		for c := range e.Columns {
			if value := sample.Value(c); value < 0 {
				e.values[len(e.Columns)+c] -= value
			} else {
				e.values[c] += value
			}
		}
	}
	if !slices.ContainsFunc(e.values, func(value int64) bool { return value != 0 }) {
		return nil
	}
	shared := 0
	for shared < min(len(e.previous), len(path)) && e.previous[shared] == path[shared] {
		shared++
	}
	e.Paths = append(e.Paths, int64(shared), int64(len(path)-shared))
	for _, id := range path[shared:] {
		e.Paths = append(e.Paths, int64(e.frame(id)))
	}
	e.Paths = append(e.Paths, e.values...)
	e.previous = append(e.previous[:shared], path[shared:]...)
	return nil
}

func (e *pathEncoder) frame(id view.FrameID) int {
	if e.frames[id] == 0 {
		f := &e.table.Frames[id]
		inline := 0
		if f.Inline {
			inline = 1
		}
		address := f.Address.String()
		place := e.text(cmp.Or(f.File, address))
		shortPlace := e.text(cmp.Or(e.shortFiles[f.File], address))
		e.Frames = append(e.Frames, [...]int{e.function(f.Function), place, shortPlace, f.Line, inline})
		e.frames[id] = len(e.Frames)
	}
	return e.frames[id] - 1
}

func (e *pathEncoder) function(id view.FunctionID) int {
	if e.functions[id] == 0 {
		f := &e.table.Functions[id]
		e.Functions = append(e.Functions, [...]int{e.text(f.Name), e.text(f.Binary), int(f.Class)})
		e.functions[id] = len(e.Functions)
	}
	return e.functions[id] - 1
}

func (e *pathEncoder) text(s string) int {
	index, known := e.strings[s]
	if !known {
		index = len(e.Strings)
		e.strings[s] = index
		e.Strings = append(e.Strings, text.Printable(s))
	}
	return index
}
