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
	"github.com/profsym/profsym/internal/text"
	"github.com/profsym/profsym/symbol"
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
	// Frames has six numbers a frame: name, binary and file as indexes into Strings, line, class, and 1 if inlined.
	Frames []int
	// Paths has for each path the number of frames that it shares with the one before, the number
	// of its further frames, those frames, and a value for each column.
	Paths []int64
}

type column struct {
	Name, Unit string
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
	captions, err := p.Captions(options, symbol.DemangleShort, func(c model.Caption) model.Caption { return c })
	if err != nil {
		return nil, err
	}
	d := &data{Title: text.Printable(options.Title), Coverage: options.Coverage, Column: shown}
	columns := make([]int, len(p.Columns))
	for i, c := range p.Columns {
		columns[i] = i
		d.Columns = append(d.Columns, column{text.Printable(c.Name), text.Printable(c.Unit), model.UnitSteps(c.Unit)})
	}
	paths, err := captions.Paths(options.Context, columns...)
	if err != nil {
		return nil, err
	}
	d.addPaths(paths, captions.All)

	var negative int64
	for _, path := range paths {
		if slices.Min(path.Values) < 0 {
			negative++
		}
	}
	if negative > 0 {
		options.LeftOut(model.Note{
			Code: "negative-values", Count: negative,
			Text:   fmt.Sprintf("a flame graph cannot show the negative values of %d stacks", negative),
			Remedy: "-f top and -f folded keep them",
		})
	}
	return d, nil
}

// addPaths stores sorted paths, and the frames and strings that they use.
func (d *data) addPaths(paths []model.Path, captions []model.Caption) {
	stringIndexes := map[string]int{}
	index := func(s string) int {
		at, known := stringIndexes[s]
		if !known {
			at = len(d.Strings)
			stringIndexes[s], d.Strings = at, append(d.Strings, text.Printable(s))
		}
		return at
	}
	frames := slices.Repeat([]int64{-1}, len(captions))
	var frameCount int64
	var previous []model.CaptionID
	for _, path := range paths {
		shared := 0
		for shared < min(len(previous), len(path.Captions)) && previous[shared] == path.Captions[shared] {
			shared++
		}
		d.Paths = append(d.Paths, int64(shared), int64(len(path.Captions)-shared))
		for _, id := range path.Captions[shared:] {
			if frames[id] < 0 {
				c, inline := &captions[id], 0
				if c.Inline {
					inline = 1
				}
				d.Frames = append(d.Frames, index(c.Name), index(c.Binary), index(c.File), c.Line, int(c.Class), inline)
				frames[id] = frameCount
				frameCount++
			}
			d.Paths = append(d.Paths, frames[id])
		}
		d.Paths, previous = append(d.Paths, path.Values...), path.Captions
	}
}
