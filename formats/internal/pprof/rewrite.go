package pprof

import (
	"io"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/profsym/profsym/formats/internal/model"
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
	out := make([]byte, 0, len(s.data)+len(p.Locations)*24)
	var message []byte
	var seen [profileString]int
	f := fields{rest: s.data}
	for f.next() {
		if err := options.Context.Err(); err != nil {
			return err
		}
		index := 0
		if f.number < profileString {
			index = seen[f.number]
			seen[f.number]++
		}
		switch {
		case f.number == profileSample && s.dropped[index]:
		case f.number == profileMapping:
			message = withFlags(message[:0], f.payload, &flags[index])
			out = appendBytes(out, profileMapping, message)
		case f.number == profileLocation && changed(&p.Locations[index], options):
			message = t.appendLines(withoutLines(message[:0], f.payload), names.Frames(&p.Locations[index]))
			out = appendBytes(out, profileLocation, message)
		default:
			out = append(out, f.raw...)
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

func withoutLines(out, location []byte) []byte {
	for f := (fields{rest: location}); f.next(); {
		if f.number != locationLine {
			out = append(out, f.raw...)
		}
	}
	return out
}

func withFlags(out, mapping []byte, flags *record) []byte {
	for f := (fields{rest: mapping}); f.next(); {
		if int(f.number) >= len(flags) || flags[f.number] == 0 {
			out = append(out, f.raw...)
		}
	}
	for field, value := range flags {
		out = appendNumber(out, protowire.Number(field), value)
	}
	return out
}
