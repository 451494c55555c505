// Package sanitizer symbolizes the reports of ASan, LSan, MSan, TSan and UBSan, wherever they are in a log.
package sanitizer

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/internal/base/limit"
	"github.com/profsym/profsym/symbol"
)

// Recognize reports whether a text holds a sanitizer's frame or banner anywhere.
func Recognize(content io.Reader) bool {
	found := errors.New("found")
	s := splitter{
		plain: func(text []byte) error {
			if isBanner(text) {
				return found
			}
			return nil
		},
		block: func(lines []line) error {
			if slices.ContainsFunc(lines, func(l line) bool { return l.place != "" || l.form == summary }) {
				return found
			}
			return nil
		},
	}
	return errors.Is(s.run(context.Background(), content), found)
}

func isBanner(text []byte) bool {
	if before, _, ok := bytes.Cut(text, []byte("Sanitizer:")); ok {
		before = bytes.TrimRightFunc(before, func(r rune) bool { return r >= 'A' && r <= 'Z' || r >= 'a' && r <= 'z' })
		return bytes.HasSuffix(before, []byte("ERROR: ")) || bytes.HasSuffix(before, []byte("WARNING: "))
	}
	// UBSan's follows a source position; Go's panic has none.
	before, _, ok := bytes.Cut(text, []byte(" runtime error: "))
	if !ok {
		return false
	}
	position, ok := strings.CutSuffix(trimEnd(string(before)), ":")
	file := strings.TrimRight(position, digits)
	return ok && file != position && strings.HasSuffix(file, ":")
}

// Read reads a log, with one sample for each stack in it. The profile's WriteOwn prints the log with the new symbols.
func Read(ctx context.Context, input model.Input, options model.ReadOptions) (*model.Profile, error) {
	file, size, err := input.File()
	if err != nil {
		return nil, err
	}
	r := &reader{profile: model.NewBuilder(), locations: map[locationKey]model.LocationID{}, envs: map[string]int{}}
	r.profile.Columns = []model.ValueType{{Name: "samples", Unit: "count"}}
	r.task = r.profile.Task(model.Task{})
	s := splitter{plain: func([]byte) error { return nil }, block: r.block}
	if err := s.run(ctx, io.NewSectionReader(file, 0, size)); err != nil {
		return nil, err
	}
	r.endStack()
	r.note(options.Filter)
	r.profile.WriteOwn = func(w io.Writer, options model.WriteOptions) error {
		p := newPrinter(w, options)
		s := splitter{plain: p.plain, block: func(lines []line) error { return p.block(lines, r.resolved) }}
		log := &io.LimitedReader{R: io.NewSectionReader(file, 0, size), N: size}
		if err := s.run(options.Context, log); err != nil {
			return err
		}
		if log.N > 0 {
			return errors.New("the log became shorter after it was read")
		}
		return p.out.Flush()
	}
	return r.profile.Profile, nil
}

type reader struct {
	profile   *model.Builder
	task      model.TaskID
	locations map[locationKey]model.LocationID
	envs      map[string]int // by architecture

	stack []model.LocationID
	next  int // the number that continues it
	cut   int64
}

type locationKey struct {
	address address
	given   symbol.Frame
}

func (r *reader) block(lines []line) error {
	for i := range lines {
		l := &lines[i]
		if l.form == summary && l.open() {
			id := r.location(l)
			r.profile.Locations[id].Wanted = true
		}
		if !l.isFrame() {
			continue
		}
		if l.number != r.next {
			r.endStack()
		}
		r.stack, r.next = append(r.stack, r.location(l)), l.number+1
	}
	return nil
}

func (r *reader) endStack() {
	if len(r.stack) > limit.StackDepth {
		for _, id := range r.stack[limit.StackDepth:] {
			r.profile.Locations[id].Wanted = true // the log keeps them
		}
		r.stack, r.cut = r.stack[:limit.StackDepth], r.cut+1
	}
	if len(r.stack) > 0 {
		r.profile.Values(r.profile.Stacks.Intern(r.stack), r.task)[0]++
	}
	r.stack = r.stack[:0]
}

func (r *reader) location(l *line) model.LocationID {
	key := locationKey{l.address, l.given}
	id, known := r.locations[key]
	if known {
		return id
	}
	location := model.Location{Mapping: model.NoMapping, Fixed: true}
	if l.open() {
		mapping := model.Mapping{Env: r.env(l.address.arch), Binary: l.address.binary(), Mapping: symbol.Mapping{Space: symbol.LinkTime}}
		location = model.Location{Mapping: r.profile.Mapping(mapping), Address: l.address.offset}
	}
	if l.given != (symbol.Frame{}) {
		location.Frames = []symbol.Frame{l.given}
	}
	id = r.profile.NewLocation(location)
	r.locations[key] = id
	return id
}

func (m module) binary() symbol.Binary { return symbol.Binary{Name: m.path, BuildID: m.buildID} }

func (r *reader) env(arch string) int {
	id, known := r.envs[arch]
	if !known {
		id = len(r.envs)
		r.envs[arch] = id
		r.profile.Envs = append(r.profile.Envs[:id], symbol.Environment{Arch: arch})
	}
	return id
}

func (r *reader) resolved(l *line) []symbol.Frame {
	if id, known := r.locations[locationKey{l.address, l.given}]; known && r.profile.Locations[id].Resolved {
		return r.profile.Locations[id].Frames
	}
	return nil
}

func (r *reader) note(filter model.Filter) {
	p := r.profile
	for _, part := range []struct {
		flag string
		used int
	}{{"--pid", len(filter.PIDs)}, {"--tid", len(filter.TIDs)}, {"--comms", len(filter.Comms)}, {"--time", len(filter.Times)}} {
		if part.used > 0 {
			p.Notes = append(p.Notes, model.IgnoredFilter(part.flag, "a sanitizer's stacks have no process, thread or time"))
		}
	}
	if r.cut > 0 {
		p.Notes = append(p.Notes, model.Note{
			Code: "cut-stacks", Count: r.cut,
			Text: fmt.Sprintf("stacks cut to their innermost %d frames in any format but the log's own: %d", limit.StackDepth, r.cut),
		})
	}
	if len(p.Locations) == 0 {
		p.Notes = append(p.Notes, model.Note{
			Code: "no-stacks", Text: "the log holds no stack", Remedy: "for UBSan, run with UBSAN_OPTIONS=print_stacktrace=1",
		})
	}
}
