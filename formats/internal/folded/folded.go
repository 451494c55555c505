// Package folded writes one line for each stack, as FlameGraph's stackcollapse-perf.pl does.
package folded

import (
	"bufio"
	"io"
	"strconv"
	"strings"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/formats/internal/view"
	"github.com/profsym/profsym/internal/base/text"
	"github.com/profsym/profsym/symbol"
)

// Write writes "command;outer;inner value" lines, sorted.
func Write(w io.Writer, p *model.Profile, options model.WriteOptions) error {
	column, err := p.Column(options)
	if err != nil {
		return err
	}
	// perf script prints template arguments but no parameters.
	table, err := view.ByName(p, options, symbol.DemangleTemplates, spell)
	if err != nil {
		return err
	}
	names := make([]string, len(table.Frames))
	for id := range names {
		names[id] = table.Functions[table.Frames[id].Function].Name + ";"
	}
	out := bufio.NewWriterSize(w, 64<<10)
	var line []byte
	err = table.EachPath(options.Context, func(path []view.FrameID, samples []*model.Sample) error {
		var value int64
		for _, sample := range samples {
			value += sample.Value(column)
		}
		if value == 0 {
			return nil
		}
		line = line[:0]
		for _, id := range path {
			if len(line) > out.Size() { // a long name in a deep stack could fill the memory
				if _, err := out.Write(line); err != nil {
					return err
				}
				line = line[:0]
			}
			line = append(line, names[id]...)
		}
		line[len(line)-1] = ' '
		line = append(strconv.AppendInt(line, value, 10), '\n')
		_, err := out.Write(line)
		return err
	})
	if err != nil {
		return err
	}
	return out.Flush()
}

// spell returns a name without the characters that structure a line.
func spell(name string, class view.Class) string {
	name = strings.ReplaceAll(text.Printable(name), ";", ":")
	if class == view.Command {
		name = strings.ReplaceAll(name, " ", "_")
	}
	return name
}
