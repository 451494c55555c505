package pprof

import (
	"io"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/formats/internal/wire"
	"github.com/profsym/profsym/symbol"
)

// rewrite writes the input again, with the frames that p has gained and without the samples that a filter removed.
func (s *source) rewrite(w io.Writer, p *model.Profile, options model.WriteOptions) error {
	names := model.NewNames(options, symbol.DemangleShort)
	if err := names.Prepare(options.Context, p.Locations); err != nil {
		return err
	}
	flags := make([]record, len(p.Mappings))
	for i := range s.locationIDs.count() {
		if l := &p.Locations[i]; l.Resolved && l.Mapping != model.NoMapping {
			markSymbolized(&flags[l.Mapping], l.Frames)
		}
	}
	added, addedIDs := s.addedLocations(p)
	t := newTables(names, s)
	out := make(wire.Message, 0, len(s.data)+len(p.Locations)*24)
	var message wire.Message
	var seen [profileString]int
	f := wire.Walk(s.data)
	for f.Next() {
		if err := options.Context.Err(); err != nil {
			return err
		}
		index := 0
		if f.Number < profileString {
			index = seen[f.Number]
			seen[f.Number]++
		}
		switch {
		case f.Number == profileSample && s.stacks[index] == filteredOut:
		case f.Number == profileSample && options.Omitted != nil && options.Omitted[s.stacks[index]]:
		case f.Number == profileSample && len(added) > 0:
			message = s.withStack(message[:0], f.Bytes(), p.Stacks.At(s.stacks[index]), addedIDs)
			out = out.Bytes(profileSample, message)
		case f.Number == profileMapping:
			message = withFlags(message[:0], f.Bytes(), &flags[index])
			out = out.Bytes(profileMapping, message)
		case f.Number == profileLocation && p.Locations[index].IsChanged(options):
			message = t.appendLines(message[:0].Except(f.Bytes(), locationLine), names.Frames(&p.Locations[index]))
			out = out.Bytes(profileLocation, message)
		default:
			out = append(out, f.Raw()...)
		}
	}
	for _, at := range added {
		l := &p.Locations[at]
		message = message[:0].Uint(locationID, addedIDs[at]).Uint(locationMapping, s.mappingIDs.id(int(l.Mapping))).Uint(locationAddress, l.Address)
		out = out.Bytes(profileLocation, t.appendLines(message, names.Frames(l)))
	}
	if seen[profileMapping] == 0 && flags[0] != (record{}) {
		// Without any mapping pprof makes one up, and would symbolize it again.
		flags[0][mappingID] = 1
		out = appendRecord(out, profileMapping, &flags[0])
	}
	return writeGzip(options.Context, w, append(piecesOf(out), t.pieces()...))
}

// addedLocations returns the exact addresses of interrupted frames that the stacks have gained, and IDs for them.
func (s *source) addedLocations(p *model.Profile) (added []model.LocationID, ids map[model.LocationID]uint64) {
	if !s.mayGainLocations {
		return nil, nil
	}
	ids = map[model.LocationID]uint64{}
	var lastID uint64
	for stack := range p.Stacks.Len() {
		for _, at := range p.Stacks.At(model.StackID(stack)) {
			if int(at) >= s.locationIDs.count() && ids[at] == 0 {
				lastID = s.locationIDs.unusedAfter(lastID)
				ids[at] = lastID
				added = append(added, at)
			}
		}
	}
	return added, ids
}

// withStack appends a sample with another stack.
func (s *source) withStack(out wire.Message, sample []byte, stack []model.LocationID, addedIDs map[model.LocationID]uint64) wire.Message {
	ids := make([]byte, 0, 2*len(stack))
	for _, at := range stack {
		if int(at) < s.locationIDs.count() {
			ids = protowire.AppendVarint(ids, s.locationIDs.id(int(at)))
		} else {
			ids = protowire.AppendVarint(ids, addedIDs[at])
		}
	}
	return out.Bytes(sampleLocation, ids).Except(sample, sampleLocation)
}

func withFlags(out wire.Message, mapping []byte, flags *record) wire.Message {
	for f := wire.Walk(mapping); f.Next(); {
		if int(f.Number) >= len(flags) || flags[f.Number] == 0 {
			out = append(out, f.Raw()...)
		}
	}
	for field, value := range flags {
		out = out.Optional(protowire.Number(field), value)
	}
	return out
}
