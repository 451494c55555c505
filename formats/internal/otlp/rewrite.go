package otlp

import (
	"bufio"
	"errors"
	"io"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/formats/internal/wire"
	"github.com/profsym/profsym/internal/base/binread"
	"github.com/profsym/profsym/internal/otlpframes"
	"github.com/profsym/profsym/symbol"
)

var errChanged = errors.New("the input has changed since it was read")

// rewrite writes the input again, with the frames that p has gained and without the samples that a filter removed.
func (s *source) rewrite(w io.Writer, p *model.Profile, options model.WriteOptions) error {
	names := model.NewNames(options, symbol.DemangleShort)
	if err := names.Prepare(options.Context, p.Locations); err != nil {
		return err
	}
	buffered := bufio.NewWriterSize(w, 256<<10)
	out := messageWriter{w: buffered}
	r := rewriter{profile: p, options: options, filter: &s.filter, names: names}
	rest := s.messages
	err := s.stream.each(options.Context, func(data []byte, e encoding) error {
		if len(rest) == 0 {
			return errChanged
		}
		r.ids = rest[0]
		rest = rest[1:]
		if err := r.rewrite(data, e); err != nil {
			return err
		}
		return out.write(r.out, e)
	})
	switch {
	case err != nil && !errors.Is(err, errCutOff):
		return err
	case len(rest) > 0:
		return errChanged
	}
	return buffered.Flush()
}

type rewriter struct {
	profile *model.Profile
	options model.WriteOptions
	filter  *model.Filter
	names   *model.Names
	sample  sample

	// The rest is of the current message.
	m       *message
	ids     messageIDs
	changes *otlpframes.Changes
	out     wire.Message
}

func (r *rewriter) rewrite(data []byte, e encoding) (err error) {
	r.m, err = decode(data, e, binread.View)
	if err != nil {
		return err
	}
	if len(r.ids.locations) != len(r.m.frames.Locations) {
		return errChanged
	}
	plan, err := otlpframes.NewPlan(&r.m.frames, otlpframes.Options{Resymbolize: true}) // the profile knows which were asked for
	if err != nil {
		return err
	}
	r.changes = plan.ResolveBy(r.answer)
	r.out = r.out[:0]
	for in := wire.Walk(data); in.Next(); {
		switch {
		case in.Number == dataDictionary:
			r.appendDictionary(in.Bytes())
		case in.Number == dataResources && (!r.filter.IsEmpty() || r.options.Omitted != nil):
			r.appendSelected(&in, resourceProfilesKind, 0)
		default:
			r.out = append(r.out, in.Raw()...)
		}
	}
	return r.m.err
}

// answer returns what symbolizing has found for a location.
func (r *rewriter) answer(location int32, exact bool) (frames []symbol.Frame, isResolved bool) {
	id := r.ids.locations[location].asSent
	if exact {
		id = r.ids.locations[location].exact
	}
	if id == unused || !r.profile.Locations[id].Resolved {
		return nil, false
	}
	return r.profile.Locations[id].Frames, true
}

// newFrames returns what replaces a location's lines, or nil.
func (r *rewriter) newFrames(location int) []symbol.Frame {
	if frames := r.changes.Frames[location]; frames != nil {
		return frames
	}
	if id := r.ids.locations[location].asSent; id != unused && r.profile.Locations[id].IsChanged(r.options) {
		return r.profile.Locations[id].Frames
	}
	return nil
}

func (r *rewriter) appendDictionary(data []byte) {
	d := newDictionary(r.names, r.m)
	moved := make([]bool, len(r.m.frames.Stacks))
	for _, move := range r.changes.Moves {
		r.m.frames.Stacks[move.Stack].Locations[move.Depth] = move.Location
		moved[move.Stack] = true
	}
	out, start := begin(r.out, dataDictionary)
	locations, stacks := 0, 0
	for in := wire.Walk(data); in.Next(); {
		switch {
		case in.Number == locationTable:
			out = appendLocation(out, d, in.Bytes(), r.m.frames.Locations[locations].Address, r.newFrames(locations))
			locations++
		case in.Number == stackTable && moved[stacks]:
			out = appendStack(out, in.Bytes(), r.m.frames.Stacks[stacks].Locations)
		default:
			out = append(out, in.Raw()...)
		}
		stacks += flag(in.Number == stackTable)
	}
	for _, added := range r.changes.Added {
		out = appendLocation(out, d, r.m.tables[locationTable][added.From], added.Address, added.Frames)
	}
	r.out = end(d.appendAdded(out), start)
}

// appendLocation appends a location with an address and, unless they are nil, other frames.
func appendLocation(out wire.Message, d *dictionary, location []byte, address uint64, frames []symbol.Frame) wire.Message {
	if frames == nil {
		return out.Bytes(locationTable, location)
	}
	out, start := begin(out, locationTable)
	out = out.Except(location, locationAddress, locationLines).Optional(locationAddress, address)
	return end(d.appendLines(out, frames), start)
}

func appendStack(out wire.Message, stack []byte, locations []int32) wire.Message {
	out, start := begin(out, stackTable)
	out = appendPacked(out.Except(stack, stackLocations), stackLocations, int32Kind, locations)
	return end(out, start)
}

// appendSelected appends a resource, a scope, a profile or a sample with what the filters leave of it.
// One that has no sample left is left out.
func (r *rewriter) appendSelected(in *wire.Fields, k kind, profileStart uint64) (kept bool) {
	const children = resourceScopes // and scopeProfiles, and profileSamples
	if k == profileKind {
		profile := wire.Decode(in.Bytes())
		profileStart = profile.Uint(profileTime)
	}
	before := len(r.out)
	var start int
	r.out, start = begin(r.out, in.Number)
	if k == sampleKind {
		kept = r.appendSample(in.Bytes(), profileStart)
	}
	for part := wire.Walk(in.Bytes()); k != sampleKind && part.Next(); {
		if part.Number != children {
			r.out = append(r.out, part.Raw()...)
		} else if r.appendSelected(&part, k.field(children).kind, profileStart) {
			kept = true
		}
	}
	r.out = end(r.out, start)
	if !kept {
		r.out = r.out[:before]
	}
	return kept
}

func (r *rewriter) appendSample(data []byte, profileStart uint64) (kept bool) {
	if len(r.ids.samples) == 0 {
		r.m.fail("%w", errChanged)
		return false
	}
	stack := r.ids.samples[0]
	r.ids.samples = r.ids.samples[1:]
	if stack == filteredOut || r.options.Omitted != nil && r.options.Omitted[stack] {
		return false
	}
	s := &r.sample
	r.m.decodeSample(s, data)
	s.selectTimes(r.filter, profileStart)
	r.out = r.out.Except(data, sampleValues, sampleTimestamps)
	r.out = appendPacked(r.out, sampleValues, int64Kind, s.values)
	r.out = appendPacked(r.out, sampleTimestamps, fixed64Kind, s.timestamps)
	return true
}
