// Package otlp reads and writes OpenTelemetry's profiles: a bare request, or the files of the Collector's file exporter.
//
// Messages are handled on the wire and one at a time, so that whatever symbolizing does not change is copied as it
// came, fields of later versions included. The rules for their frames are those of package otlpframes.
package otlp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"time"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/formats/internal/wire"
)

// Read reads all messages of a file into one profile.
func Read(ctx context.Context, input model.Input, options model.ReadOptions) (*model.Profile, error) {
	file, size, err := input.File()
	if err != nil {
		return nil, err
	}
	return readStream(ctx, &stream{content: file, size: size, maxDecompressed: options.MaxDecompressed}, options.Filter)
}

func readStream(ctx context.Context, messages *stream, filter model.Filter) (*model.Profile, error) {
	r, err := read(ctx, messages, model.Filter{})
	if err == nil && !filter.IsEmpty() {
		// Only the whole file shows its span of time, and which parts of the filter its samples have fields for.
		usable, notes := r.usableFilter(filter)
		r, err = read(ctx, messages, usable)
		r.Notes = append(r.Notes, notes...)
	}
	if err != nil {
		return nil, fmt.Errorf("OTLP: %w", err)
	}
	r.finish()
	p, source := r.Profile, r.source
	p.WriteOwn = func(w io.Writer, options model.WriteOptions) error { return source.rewrite(w, p, options) }
	return p, nil
}

// A source is what must be remembered of an input to write it again.
type source struct {
	stream   *stream
	filter   model.Filter
	messages []messageIDs
}

// messageIDs says what the parts of a message became in the profile.
type messageIDs struct {
	locations []locationIDs
	samples   []model.StackID // in the message's order; filteredOut if the filter removed one
}

const filteredOut model.StackID = -1

type reader struct {
	*model.Builder
	*source
	texts   map[string]string
	code    code
	tasks   tasks
	columns columns
	sample  sample

	hasProfiles bool
	start, end  uint64 // of the profiles
	timed       span   // of the timestamps
}

// A span is the first and the last of some times.
type span struct {
	first, last uint64
	isSet       bool
}

func (s *span) add(time uint64) {
	if !s.isSet {
		*s = span{time, time, true}
	}
	s.first = min(s.first, time)
	s.last = max(s.last, time)
}

func read(ctx context.Context, messages *stream, filter model.Filter) (*reader, error) {
	b := model.NewBuilder()
	r := &reader{
		Builder: b, source: &source{stream: messages, filter: filter}, texts: map[string]string{},
		code: newCode(b), tasks: newTasks(b), columns: newColumns(b),
	}
	err := messages.each(ctx, r.readMessage)
	if errors.Is(err, errCutOff) && r.hasProfiles {
		r.Notes = append(r.Notes, model.Note{
			Code: "truncated-input", Text: fmt.Sprintf("the file ends inside message %d, which was left out", len(r.messages)+1),
			Remedy: "stop the Collector before copying its file",
		})
		return r, nil
	}
	if err == nil && !r.hasProfiles {
		err = errors.New("it holds no profiles, and profsym reads no traces, metrics or logs")
	}
	return r, err
}

// keep returns the one copy of a string, so that its place in memory can stand for it in a key.
func (r *reader) keep(data []byte) string {
	if len(data) == 0 {
		return ""
	}
	text, known := r.texts[string(data)]
	if !known {
		text = string(data)
		r.texts[text] = text
	}
	return text
}

func (r *reader) readMessage(data []byte, e encoding) error {
	m, err := decode(data, e, r.keep)
	if err != nil {
		return err
	}
	if err := r.code.begin(m); err != nil {
		return err
	}
	r.messages = append(r.messages, messageIDs{locations: r.code.locationIDs})
	r.tasks.allowance += labelsPerByte * len(data)
	r.hasProfiles = r.hasProfiles || m.hasDictionary
	for resource := range each(data, dataResources) {
		r.hasProfiles = true
		v := wire.Decode(resource)
		r.tasks.beginResource(m, v.Bytes(resourceHeader))
		for scope := range each(resource, resourceScopes) {
			r.columns.beginScope(m, scope)
			for profile := range each(scope, scopeProfiles) {
				r.readProfile(m, profile)
			}
		}
	}
	return m.err
}

func (r *reader) readProfile(m *message, data []byte) {
	v := wire.Decode(data)
	start := v.Uint(profileTime)
	r.columns.beginProfile(m, &v)
	m.eachAttribute(appendIndices(nil, data, profileAttributes), func(a model.Label) {
		switch a.Key {
		case dropFramesKey:
			r.Pruning.DropFrames = a.Text
		case keepFramesKey:
			r.Pruning.KeepFrames = a.Text
		}
	})
	if start < math.MaxInt64 && v.Uint(profileDuration) < math.MaxInt64-start {
		r.start = min(cmp.Or(r.start, start), cmp.Or(start, r.start))
		r.end = max(r.end, start+v.Uint(profileDuration))
	}
	ids := &r.messages[len(r.messages)-1]
	for encoded := range each(data, profileSamples) {
		m.decodeSample(&r.sample, encoded)
		ids.samples = append(ids.samples, r.addSample(m, &r.sample, start))
		if m.err != nil {
			return
		}
	}
}

func (r *reader) addSample(m *message, s *sample, profileStart uint64) model.StackID {
	task, cpu := r.tasks.of(m, s)
	t := &r.Tasks[task]
	if !r.filter.KeepsTask(t.PID, t.TID, t.Comm) || !r.filter.KeepsProcess(cmp.Or(t.Process, t.Comm)) || !r.filter.KeepsCPU(cpu) {
		return filteredOut
	}
	if !s.selectTimes(&r.filter, profileStart) {
		return filteredOut
	}
	for _, time := range s.timestamps {
		r.timed.add(time)
	}
	stack := r.code.stack(s.stack)
	r.columns.add(m, s, stack, task, cpu)
	return stack
}

// usableFilter returns the parts of a filter for which the samples have fields, and a note for each other part.
func (r *reader) usableFilter(filter model.Filter) (usable model.Filter, notes []model.Note) {
	applies := func(flag string, entries int, possible bool, lacking string) bool {
		if entries > 0 && !possible {
			notes = append(notes, model.IgnoredFilter(flag, "the samples have no "+lacking))
		}
		return possible
	}
	some := func(has func(model.Task) bool) bool { return slices.ContainsFunc(r.Tasks, has) }
	if applies("--pid", len(filter.PIDs), some(func(t model.Task) bool { return t.PID != 0 }), pidKey) {
		usable.PIDs = filter.PIDs
	}
	if applies("--tid", len(filter.TIDs), some(func(t model.Task) bool { return t.TID != 0 }), tidKey) {
		usable.TIDs = filter.TIDs
	}
	if applies("--comms", len(filter.Comms), some(func(t model.Task) bool { return t.Comm != "" }), threadNameKey) {
		usable.Comms = filter.Comms
	}
	if applies("--process", len(filter.Processes), some(func(t model.Task) bool { return t.Process != "" || t.Comm != "" }), processNameKey) {
		usable.Processes = filter.Processes
	}
	if applies("--cpu", len(filter.CPUs), r.tasks.hasCPUs, cpuKey) {
		usable.CPUs = filter.CPUs
	}
	if applies("--time", len(filter.Times), r.timed.isSet, "timestamps") {
		usable.Times = filter.Times
		usable.SetSpan(r.timed.first, r.timed.last)
	}
	return usable, notes
}

func (r *reader) finish() {
	if r.start != 0 {
		r.Start = time.Unix(0, int64(r.start))
	}
	r.Duration = time.Duration(r.end - r.start)
	r.code.finish()
	for i := range r.Envs {
		r.Envs[i].Start = r.Start
	}
	r.tasks.finish()
	r.columns.finish()
}
