package external

import (
	"math"
	"strconv"
	"strings"

	"github.com/profsym/profsym/internal/base/limit"
	"github.com/profsym/profsym/symbol"
)

// addr2line is that of binutils, elfutils or LLVM: a process for each binary. It echoes an address and
// then gives two lines for each frame, so only the next echo shows where an answer ends.
type addr2line struct{}

// noAddress is asked to have an echo follow the last answer.
const noAddress = "0xffffffffffffffff"

func (addr2line) code(t target) exchange[[]symbol.Frame] {
	return exchange[[]symbol.Frame]{
		args:  []string{"-a", "-f", "-i", "-e", t.path},
		after: "\n", end: noAddress + "\n", endLines: 3,
		read: readAddr2line,
	}
}

func readAddr2line(output *lines, address uint64) ([]symbol.Frame, error) {
	line, err := output.next()
	echo, ok := parseAddress(line)
	switch {
	case err != nil:
		return nil, err
	case !ok || echo != address && echo != address&math.MaxUint32: // cut, for a 32-bit file
		return nil, unexpected(line)
	}
	var frames []symbol.Frame
	for range limit.EntryDepth {
		name, err := output.next()
		if err != nil {
			return nil, err
		}
		if _, isEcho := parseAddress(name); isEcho {
			if output.unread(); echo != address {
				return nil, nil
			}
			return frames, nil
		}
		position, err := output.next()
		if err != nil {
			return nil, err
		}
		frame := parsePosition(position)
		if name != "??" {
			frame.LinkageName, _, _ = strings.Cut(name, " inlined at ") // elfutils says so
		}
		frames = append(frames, frame)
	}
	return nil, errEndless
}

// parsePosition reads FILE:LINE, with elfutils' :COLUMN or the others' (discriminator N).
func parsePosition(position string) symbol.Frame {
	var frame symbol.Frame
	position, discriminator, _ := strings.Cut(position, " (discriminator ")
	frame.Discriminator, _ = strconv.Atoi(strings.TrimSuffix(discriminator, ")"))
	frame.File, frame.Line = cutNumber(strings.TrimSuffix(position, ":?"))
	if file, line := cutNumber(frame.File); file != frame.File {
		frame.File, frame.Line, frame.Column = file, line, frame.Line
	}
	if frame.File == "??" {
		frame.File = ""
	}
	return frame
}

// cutNumber takes a colon and a number off the end, if they are there.
func cutNumber(text string) (string, int) {
	colon := strings.LastIndexByte(text, ':')
	n, err := strconv.ParseUint(text[colon+1:], 10, 31)
	if colon < 0 || err != nil {
		return text, 0
	}
	return text[:colon], int(n)
}
