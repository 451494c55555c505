// Package perfscript writes a profile as the text that perf script prints for a capture with callchains.
package perfscript

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"path"
	"strconv"
	"strings"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/internal/base/text"
	"github.com/profsym/profsym/symbol"
)

const unknown = "[unknown]"

// Write writes each sample by itself, in time order.
func Write(w io.Writer, p *model.Profile, options model.WriteOptions) error {
	if p.Timeline == nil {
		return errors.New("perf-script text lists samples by time, and this input has no times; use --format folded")
	}
	s := script{
		profile: p, names: model.NewNames(options, symbol.DemangleTemplates),
		tasks: make([]string, len(p.Tasks)), locations: make([]string, len(p.Locations)), events: eventColumns(p.Events),
	}
	out := bufio.NewWriterSize(w, 256<<10)
	var sample []byte
	err := p.Timeline.Replay(func(timed model.TimedSample) error {
		sample = s.appendHeader(sample[:0], timed)
		stack := p.Stacks.At(timed.Stack)
		if timed.Skidded {
			sample = s.appendFrames(sample, p.Stacks.At(timed.ChainTop))
			stack = stack[1:]
		}
		sample = append(s.appendFrames(sample, stack), '\n')
		_, err := out.Write(sample)
		return cmp.Or(err, options.Context.Err())
	})
	if err != nil {
		return err
	}
	return out.Flush()
}

// A script formats each task and location once.
type script struct {
	profile                  *model.Profile
	names                    *model.Names
	tasks, locations, events []string
}

// eventColumns aligns the names of events on the right. Parsers take a name to be one word.
func eventColumns(events []string) []string {
	width := 0
	for _, name := range events {
		width = max(width, len(name))
	}
	const maxWidth = 64
	columns := make([]string, len(events))
	for i, name := range events {
		columns[i] = fmt.Sprintf(" %*s: \n", min(width, maxWidth), strings.ReplaceAll(text.Printable(name), " ", "_"))
	}
	return columns
}

func (s *script) appendHeader(line []byte, timed model.TimedSample) []byte {
	line = append(line, s.task(timed.Task)...)
	if timed.CPU >= 0 {
		line = append(appendPadded(append(line, '['), uint64(timed.CPU), 3, '0'), "] "...)
	}
	line = append(appendPadded(line, timed.Time/1e9, 5, ' '), '.')
	line = append(appendPadded(line, timed.Time%1e9/1e3, 6, '0'), ": "...)
	return append(appendPadded(line, timed.Period, 10, ' '), s.events[timed.Event]...)
}

func (s *script) appendFrames(lines []byte, stack []model.LocationID) []byte {
	for _, id := range stack {
		lines = append(lines, s.location(id)...)
	}
	return lines
}

func appendPadded(line []byte, number uint64, width int, padding byte) []byte {
	var room [20]byte
	digits := strconv.AppendUint(room[:0], number, 10)
	for range width - len(digits) {
		line = append(line, padding)
	}
	return append(line, digits...)
}

func (s *script) task(id model.TaskID) string {
	if s.tasks[id] == "" {
		task := &s.profile.Tasks[id]
		tid := cmp.Or(task.TID, task.PID)
		// A line that starts with a space is a frame to parsers, and one that starts with # a comment.
		comm := strings.TrimLeft(text.Printable(cmp.Or(task.Comm, task.Process)), " #")
		// Parsers want two characters for a name, or else take the TID for a part of it.
		s.tasks[id] = fmt.Sprintf("%-2s %5d ", cmp.Or(comm, ":"+strconv.Itoa(tid)), tid)
	}
	return s.tasks[id]
}

func (s *script) location(id model.LocationID) string {
	if s.locations[id] == "" {
		s.locations[id] = s.format(&s.profile.Locations[id])
	}
	return s.locations[id]
}

// format returns a location's lines: one for each inlined function, then one for the function whose code it is.
func (s *script) format(l *model.Location) string {
	address, binary := l.Address, unknown
	if l.Mapping != model.NoMapping {
		m := &s.profile.Mappings[l.Mapping]
		binary = cmp.Or(text.Printable(binaryName(m)), unknown)
		if m.Binary.Kind == symbol.UserFile && m.Space == symbol.RunTime {
			address += m.Offset - m.Start
		}
	}
	frames := s.names.Frames(l)
	if len(frames) == 0 {
		frames = []symbol.Frame{{}}
	}
	var lines []byte
	outermost := len(frames) - 1
	for i := range frames {
		name, place := unknown, "inlined"
		if frames[i].LinkageName != "" {
			name = text.Printable(s.names.Of(&frames[i]))
			if l.Resolved { // names from the input come without an offset
				name += fmt.Sprintf("+%#x", frames[outermost].Offset)
			}
		}
		if i == outermost {
			place = binary
		}
		lines = fmt.Appendf(lines, "\t%16x %s (%s)\n", address, name, place)
	}
	return string(lines)
}

// binaryName returns perf's name for a binary, by which parsers tell kernel and generated code.
func binaryName(m *model.Mapping) string {
	name := m.Binary.Name
	switch {
	case m.Binary.Kind == symbol.KernelImage:
		return "[kernel.kallsyms]"
	case m.Binary.Kind == symbol.KernelModule && !strings.HasPrefix(name, "["):
		module, _, _ := strings.Cut(path.Base(name), ".ko")
		return "[" + strings.ReplaceAll(module, "-", "_") + "]"
	case m.Binary.Kind == symbol.UserJIT && m.PID != 0:
		return fmt.Sprintf("/tmp/perf-%d.map", m.PID)
	}
	return name
}
