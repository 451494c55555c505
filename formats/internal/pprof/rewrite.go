package pprof

import (
	"io"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/formats/internal/wire"
	"github.com/profsym/profsym/symbol"
)

// rewrite writes the input again, with the frames that p has gained and without the samples that the filter removed.
func (s *source) rewrite(w io.Writer, p *model.Profile, options model.WriteOptions) error {
	names := model.NewNames(options, symbol.DemangleShort)
	if err := names.Prepare(options.Context, p.Locations); err != nil {
		return err
	}
	flags := make([]record, len(p.Mappings))
	for i := range p.Locations {
		if l := &p.Locations[i]; l.Resolved && l.Mapping != model.NoMapping {
			markSymbolized(&flags[l.Mapping], l.Frames)
		}
	}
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
		case f.Number == profileSample && s.dropped[index]:
		case f.Number == profileMapping:
			message = withFlags(message[:0], f.Bytes(), &flags[index])
			out = out.Bytes(profileMapping, message)
		case f.Number == profileLocation && changed(&p.Locations[index], options):
			message = t.appendLines(withoutLines(message[:0], f.Bytes()), names.Frames(&p.Locations[index]))
			out = out.Bytes(profileLocation, message)
		default:
			out = append(out, f.Raw()...)
		}
	}
	if seen[profileMapping] == 0 && flags[0] != (record{}) {
		// Without any mapping pprof makes one up, and would symbolize it again.
		flags[0][mappingID] = 1
		out = appendRecord(out, profileMapping, &flags[0])
	}
	return writeGzip(options.Context, w, append(piecesOf(out), t.pieces()...))
}

// changed reports whether a location's lines differ from the input's, by symbolizing or at the user's wish.
func changed(l *model.Location, options model.WriteOptions) bool {
	return l.Resolved || options.NoInline && len(l.Frames) > 1 ||
		options.Demangle != "" && slices.ContainsFunc(l.Frames, func(f symbol.Frame) bool { return isMangled(f.LinkageName) })
}

func withoutLines(out wire.Message, location []byte) wire.Message {
	for f := wire.Walk(location); f.Next(); {
		if f.Number != locationLine {
			out = append(out, f.Raw()...)
		}
	}
	return out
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
