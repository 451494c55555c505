package external

import (
	"strings"

	"github.com/profsym/profsym/internal/base/limit"
	"github.com/profsym/profsym/symbol"
)

// atos is Apple's: a process for each request, since it buffers what it writes to a pipe. It gives a line
// for each frame and echoes an address that it does not know, so such an address marks each answer's end.
type atos struct{}

func (atos) code(t target) exchange[[]symbol.Frame] {
	args := []string{"-o", t.path, "-i", "-fullPath"}
	if t.arch != "" {
		args = append(args, "-arch", t.arch)
	}
	return exchange[[]symbol.Frame]{args: args, after: "\n" + atosMark + "\n", answersOnClose: true, read: readAtos}
}

const atosMark = "0x7ffffffffffffff0"

func readAtos(output *lines, _ uint64) ([]symbol.Frame, error) {
	var frames []symbol.Frame
	for range limit.EntryDepth {
		line, err := output.next()
		if err != nil {
			return nil, err
		}
		if strings.HasPrefix(line, atosMark) {
			return frames, nil
		}
		// NAME (in IMAGE) (FILE:LINE), or NAME (in IMAGE) + OFFSET
		name, rest, ok := strings.Cut(line, " (in ")
		if !ok {
			continue
		}
		var frame symbol.Frame
		if _, position, ok := strings.Cut(rest, ") ("); ok {
			frame.File, frame.Line = cutNumber(strings.TrimSuffix(position, ")"))
		}
		if _, unknown := parseAddress(name); !unknown {
			frame.LinkageName = name
		}
		frames = append(frames, frame)
	}
	return nil, errEndless
}
