// Package folded writes one line for each stack, as FlameGraph's stackcollapse-perf.pl does.
package folded

import (
	"bufio"
	"io"
	"strconv"
	"strings"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/internal/text"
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
	paths, err := captions.Paths(options.Context, column)
	if err != nil {
		return err
	}
	out := bufio.NewWriterSize(w, 64<<10)
	var line []byte
	for _, path := range paths {
		if err := options.Context.Err(); err != nil {
			return err
		}
		if path.Values[0] == 0 {
			continue
		}
		line = line[:0]
		for _, id := range path.Captions {
			line = append(append(line, captions.All[id].Name...), ';')
		}
		line[len(line)-1] = ' '
		line = append(strconv.AppendInt(line, path.Values[0], 10), '\n')
		if _, err := out.Write(line); err != nil {
			return err
		}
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
