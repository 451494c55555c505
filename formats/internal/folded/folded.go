// Package folded writes one line for each stack, as FlameGraph's stackcollapse-perf.pl does.
package folded

import (
	"bufio"
	"io"
	"strconv"
	"strings"

	"github.com/profsym/profsym/formats/internal/model"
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
	captions, err := p.Captions(options, symbol.DemangleTemplates, nameOnly)
	if err != nil {
		return err
	}
	names := make([]string, len(captions.All))
	for id := range names {
		names[id] = captions.All[id].Name + ";"
	}
	out := bufio.NewWriterSize(w, 64<<10)
	var line []byte
	err = captions.EachPath(options.Context, []int{column}, func(path []model.CaptionID, values []int64) error {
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
		line = append(strconv.AppendInt(line, values[0], 10), '\n')
		_, err := out.Write(line)
		return err
	})
	if err != nil {
		return err
	}
	return out.Flush()
}

// nameOnly keeps a frame's name, without the characters that structure a line.
func nameOnly(c model.Caption) model.Caption {
	name := strings.ReplaceAll(text.Printable(c.Name), ";", ":")
	if c.Class == model.Command {
		name = strings.ReplaceAll(name, " ", "_")
	}
	return model.Caption{Name: name}
}
