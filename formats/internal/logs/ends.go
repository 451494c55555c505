package logs

import (
	"bytes"
	"iter"
	"strings"
)

// lineEnds cuts a stream at the ends of its lines. A bare CR is one until the first LF, and after that belongs to a progress bar.
type lineEnds struct {
	sawLF     bool
	undecided []byte // CRs that may begin "\r\n", or a console's "\r\r\n"
}

// cut yields the pieces of the next chunk, and whether each ends a line.
func (e *lineEnds) cut(data []byte) iter.Seq2[[]byte, bool] {
	return func(yield func([]byte, bool) bool) {
		if len(e.undecided) > 0 {
			data = append(e.undecided, data...)
			e.undecided = nil
		}
		for len(data) > 0 && !e.sawLF {
			at := bytes.IndexAny(data, "\r\n")
			if at < 0 {
				break
			}
			end := data[at:min(at+len("\r\r\n"), len(data))]
			after := bytes.TrimLeft(end, "\r")
			switch {
			case len(after) > 0 && after[0] == '\n':
				e.sawLF = true
			case len(after) == 0 && len(end) < len("\r\r\n"):
				e.undecided = bytes.Clone(end)
				data = data[:at]
			case yield(data[:at+1], true):
				data = data[at+1:]
			default:
				return
			}
		}
		for piece := range bytes.Lines(data) {
			if !yield(piece, piece[len(piece)-1] == '\n') {
				return
			}
		}
	}
}

// endOf returns the end that a line has, or "".
func endOf(text string) string {
	for _, end := range []string{"\r\n", "\n", "\r"} {
		if strings.HasSuffix(text, end) {
			return end
		}
	}
	return ""
}
