// Package flamegraph writes a profile as one web page that needs no other file and no network.
package flamegraph

import (
	_ "embed" // the page's sources
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/formats/internal/view"
	"github.com/profsym/profsym/internal/base/text"
)

var (
	//go:embed page/page.html
	pageHTML string
	//go:embed page/page.css
	pageCSS string
	//go:embed page/tree.js
	treeJS string
	//go:embed page/graph.js
	graphJS string
	//go:embed page/page.js
	pageJS string
)

// data is all that the page knows of a profile. page/tree.js reads it.
type data struct {
	Title    string
	Coverage []string
	Columns  []column
	Column   int // the one shown first
	Strings  []string
	// Frames has for each frame: name, binary and file as indexes into Strings, line, class, and 1 if inlined.
	Frames [][6]int
	// Paths has for each path the number of frames that it shares with the one before, the number
	// of its further frames, those frames, and a value for each column.
	Paths []int64
}

type column struct {
	Name, Unit string
	Measure    string
	Steps      []model.UnitStep
}

// Write writes the page.
func Write(w io.Writer, p *model.Profile, options model.WriteOptions) error {
	d, err := collect(p, options)
	if err != nil {
		return err
	}
	before, after, _ := strings.Cut(pageHTML, "{{data}}")
	if _, err := io.WriteString(w, strings.Replace(before, "/*style*/", pageCSS, 1)); err != nil {
		return err
	}
	// The encoder escapes '<', so no name can end the element that holds the data.
	if err := json.NewEncoder(w).Encode(d); err != nil {
		return err
	}
	_, err = io.WriteString(w, strings.Replace(after, "/*script*/", treeJS+graphJS+pageJS, 1))
	return err
}

func collect(p *model.Profile, options model.WriteOptions) (*data, error) {
	shown, err := p.Column(options)
	if err != nil {
		return nil, err
	}
	table, err := view.ByFunction(p, options)
	if err != nil {
		return nil, err
	}
	d := &data{Title: text.Printable(options.Title), Coverage: options.Coverage, Column: shown}
	for i, c := range p.Columns {
		d.Columns = append(d.Columns, column{text.Printable(c.Name), text.Printable(c.Unit), text.Printable(view.Measure(p, i)), model.UnitSteps(c.Unit)})
	}
	paths := pathEncoder{data: d, table: table, frames: make([]int64, len(table.Frames)), strings: map[string]int{}}
	var negative int64
	err = table.EachPath(options.Context, func(path []view.FrameID, samples []*model.Sample) error {
		values := make([]int64, len(p.Columns))
		for _, sample := range samples {
			for c, value := range sample.Values {
				values[c] += value
			}
		}
		paths.add(path, values)
		if len(values) > 0 && slices.Min(values) < 0 {
			negative++
		}
		return nil
	})
	if negative > 0 {
		options.LeftOut(model.Note{
			Code: "negative-values", Count: negative,
			Text:   fmt.Sprintf("a flame graph cannot show the negative values of %d stacks", negative),
			Remedy: "-f top and -f folded keep them",
		})
	}
	return d, err
}

// A pathEncoder stores sorted paths, and the frames and strings that they use.
type pathEncoder struct {
	*data
	table    *view.Table
	frames   []int64 // for each caption, its frame's index plus 1 once it is stored
	strings  map[string]int
	previous []view.FrameID
}

func (e *pathEncoder) add(path []view.FrameID, values []int64) {
	shared := 0
	for shared < min(len(e.previous), len(path)) && e.previous[shared] == path[shared] {
		shared++
	}
	e.Paths = append(e.Paths, int64(shared), int64(len(path)-shared))
	for _, id := range path[shared:] {
		e.Paths = append(e.Paths, e.frame(id))
	}
	e.Paths, e.previous = append(e.Paths, values...), append(e.previous[:shared], path[shared:]...)
}

func (e *pathEncoder) frame(id view.FrameID) int64 {
	if e.frames[id] == 0 {
		c, inline := &e.table.Frames[id], 0
		f := &e.table.Functions[c.Function]
		if c.Inline {
			inline = 1
		}
		e.Frames = append(e.Frames, [...]int{e.text(f.Name), e.text(f.Binary), e.text(c.File), c.Line, int(f.Class), inline})
		e.frames[id] = int64(len(e.Frames))
	}
	return e.frames[id] - 1
}

func (e *pathEncoder) text(s string) int {
	index, known := e.strings[s]
	if !known {
		index = len(e.Strings)
		e.strings[s], e.Strings = index, append(e.Strings, text.Printable(s))
	}
	return index
}
