// Package logs symbolizes the stack traces in a log: those of sanitizers, glibc, Android, Linux and LLVM's symbolizer markup.
//
// A recognizer makes lines of the text, a splitter groups them into blocks, and a printer writes each block with its symbols.
// [Read] runs them twice over a file, and [Filter] once over a stream.
package logs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/internal/base/limit"
	"github.com/profsym/profsym/symbol"
)

// Recognize reports whether a text holds a frame, or a sanitizer's banner, anywhere.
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
			if slices.ContainsFunc(lines, func(l line) bool { return l.hasAddress() || l.place != "" || l.form == summary }) {
				return found
			}
			return nil
		},
	}
	return errors.Is(s.run(context.Background(), content), found)
}

// Read reads a log, with one sample for each stack in it. The profile's WriteOwn prints the log with the new symbols.
func Read(ctx context.Context, input model.Input, options model.ReadOptions) (*model.Profile, error) {
	file, size, err := input.File()
	if err != nil {
		return nil, err
	}
	r := &reader{profile: model.NewBuilder(), locations: map[locationKey]model.LocationID{}, envs: map[machine]int{}}
	r.guesses = map[model.LocationID]guess{}
	r.profile.PostProcess = func() {
		r.correctGuesses()
		r.addLogNames()
	}
	r.profile.Columns = []model.ValueType{{Name: "samples", Unit: "count"}}
	r.task = r.profile.Task(model.Task{})
	s := splitter{plain: func([]byte) error { return nil }, block: r.block}
	if err := s.run(ctx, io.NewSectionReader(file, 0, size)); err != nil {
		return nil, err
	}
	r.endStack()
	r.ensureSamples()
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
	envs      map[machine]int

	stack []model.LocationID
	form  form // of its frames
	next  int  // the number that continues it
	cut   int64

	guesses    map[model.LocationID]guess // by the location of a frame that was taken to make no call
	trampoline model.LocationID           // the last one
}

// A guess is wrong if its trampoline turns out to be ordinary code.
type guess struct{ trampoline, movedBack model.LocationID }

type locationKey struct {
	address address
	given   symbol.Frame
	logName string
	logFile string
}

func keyOf(l *line) locationKey { return locationKey{l.address, l.given, l.logName, l.logFile} }

func (r *reader) block(lines []line) error {
	for i := range lines {
		l := &lines[i]
		if l.hasAddress() && !l.inStack() {
			id := r.location(l)
			r.profile.Locations[id].Wanted = true
		}
		if !l.inStack() {
			continue
		}
		if l.number != r.next || l.form != r.form {
			r.endStack()
		}
		r.stack = append(r.stack, r.location(l))
		if l.noCall && l.hasAddress() {
			r.addGuess(l)
		}
		r.form = l.form
		r.next = l.number + 1
	}
	return nil
}

func (r *reader) addGuess(l *line) {
	id, movedBack := r.location(l), r.location(l.movedBack())
	r.profile.Locations[movedBack].Wanted = true
	if l.trampoline {
		r.trampoline = id
	}
	r.guesses[id] = guess{r.trampoline, movedBack}
}

// correctGuesses gives the frames that made a call after all the place of that call.
func (r *reader) correctGuesses() {
	locations := r.profile.Locations
	corrected := map[model.LocationID][]symbol.Frame{}
	for id, g := range r.guesses {
		if locations[g.trampoline].Resolved && isOrdinaryCode(locations[g.trampoline].Frames) {
			corrected[id] = slices.Clone(locations[g.movedBack].Frames)
		}
	}
	for id, frames := range corrected {
		locations[id].Frames = frames
	}
}

func (r *reader) endStack() {
	if len(r.stack) > limit.StackDepth {
		for _, id := range r.stack[limit.StackDepth:] {
			r.profile.Locations[id].Wanted = true // the log keeps them
		}
		r.stack = r.stack[:limit.StackDepth]
		r.cut++
	}
	if len(r.stack) > 0 {
		r.profile.Values(r.profile.Stacks.Intern(r.stack), r.task)[0]++
	}
	r.stack = r.stack[:0]
}

// ensureSamples makes a stack of each address of a log that has none, so that the report tells what it lacks.
func (r *reader) ensureSamples() {
	if len(r.profile.Samples) > 0 {
		return
	}
	for id := range r.profile.Locations {
		r.stack = append(r.stack, model.LocationID(id))
		r.endStack()
	}
}

func (r *reader) location(l *line) model.LocationID {
	key := keyOf(l)
	id, known := r.locations[key]
	if known {
		return id
	}
	location := model.Location{Mapping: model.NoMapping, Fixed: true}
	if l.hasAddress() {
		mapping := model.Mapping{Env: r.env(l.address.machine), Binary: l.address.binary(), Mapping: l.address.mapping()}
		location = model.Location{Mapping: r.profile.Mapping(mapping), Address: l.address.offset, NoCall: l.noCall}
	}
	if l.logFile != "" {
		location.Mapping = r.profile.Mapping(model.Mapping{Env: r.env(machine{}), Binary: symbol.Binary{Name: l.logFile}})
	}
	if l.given != (symbol.Frame{}) {
		location.Frames = []symbol.Frame{l.given}
	}
	id = r.profile.NewLocation(location)
	r.locations[key] = id
	return id
}

func (r *reader) env(m machine) int {
	id, known := r.envs[m]
	if !known {
		id = len(r.envs)
		r.envs[m] = id
		r.profile.Envs = append(r.profile.Envs[:id], m.environment())
	}
	return id
}

// addLogNames gives the locations that no file has named the names that the log has for them.
func (r *reader) addLogNames() {
	for key, id := range r.locations {
		if l := &r.profile.Locations[id]; key.logName != "" && len(l.Frames) == 0 {
			l.Frames = []symbol.Frame{{LinkageName: key.logName}}
		}
	}
}

func (r *reader) resolved(l *line) []symbol.Frame {
	if id, known := r.locations[keyOf(l)]; known && r.profile.Locations[id].Resolved {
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
			p.Notes = append(p.Notes, model.IgnoredFilter(part.flag, "a log's stacks have no process, thread or time"))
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
			Code: "no-stacks", Text: "no stack frame was recognised in the log", Remedy: "for UBSan, run with UBSAN_OPTIONS=print_stacktrace=1",
		})
	}
}
