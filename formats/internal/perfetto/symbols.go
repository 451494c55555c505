package perfetto

import (
	"cmp"
	"slices"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/formats/internal/wire"
	"github.com/profsym/profsym/symbol"
)

// A module is what a ModuleSymbols packet applies to: every mapping with this name and these bytes as its ID.
type module struct {
	machine       uint32
	path, buildID string
}

// A site is what one entry of such a packet applies to.
type site struct {
	module int32
	relPC  uint64
}

// symbols ties a trace's locations to the ModuleSymbols entries that it has and may get.
type symbols struct {
	modules table[module]
	sites   table[site]
	given   map[int32]givenEntry // by site
	origins []origin             // by location
}

// An origin is the frame that a location stands for.
type origin struct {
	site     int32
	order    int    // how many locations came before the frame
	name     string // the producer's
	isReturn bool   // the location lies one byte before the site
}

// A givenEntry is one that the trace holds. The trace processor applies it to the frames that came before it.
type givenEntry struct {
	frames []symbol.Frame
	before int // locations
}

func (s *symbols) addLocation(at site, name string, isReturn bool) {
	s.origins = append(s.origins, origin{site: s.sites.id(at), order: len(s.origins), name: name, isReturn: isReturn})
}

// addCandidates has the profile's newest locations stand for the same frames as those that they may replace.
func (s *symbols) addCandidates(candidates map[model.LocationID]model.LocationID) {
	s.origins = append(s.origins, make([]origin, len(candidates))...)
	for location, candidate := range candidates {
		s.origins[candidate] = s.origins[location]
	}
}

// read reads a ModuleSymbols packet and reports whether it was well formed.
func (s *symbols) read(machine uint32, data []byte) bool {
	m := wire.Decode(data)
	id, known := s.modules.ids[module{machine, m.Text(modulePath), m.Text(moduleBuildID)}]
	if !known || !m.Whole {
		return m.Whole
	}
	for f := wire.Walk(data); f.Next(); {
		if f.Number != moduleEntries {
			continue
		}
		entry := wire.Decode(f.Bytes())
		if !entry.Whole {
			return false
		}
		if at, known := s.sites.ids[site{id, entry.Uint(symbolsAddress)}]; known && entry.Has(symbolsLines) {
			put(&s.given, at, givenEntry{readLines(entry.Data), len(s.origins)})
		}
	}
	return true
}

func readLines(entry []byte) (frames []symbol.Frame) {
	for f := wire.Walk(entry); f.Next(); {
		if f.Number == symbolsLines {
			m := wire.Decode(f.Bytes())
			frame := symbol.Frame{LinkageName: m.Text(lineFunction), File: m.Text(lineFile), Line: max(0, m.Int(lineNumber))}
			if frame.LinkageName == "??" { // Perfetto has passed on llvm-symbolizer's word for unknown
				frame.LinkageName = ""
			}
			if frame.File == "??" {
				frame.File = ""
			}
			readIdentity(&frame, m.Data)
			frames = append(frames, frame)
		}
	}
	return frames
}

// givenFor returns the frames that the trace's own entries give a location.
func (s *symbols) givenFor(location int) []symbol.Frame {
	from := &s.origins[location]
	if entry := s.given[from.site]; from.order < entry.before {
		return entry.frames
	}
	return nil
}

// apply gives locations the frames of the trace's own entries. Perfetto writes empty ones for what it could not resolve.
func (s *symbols) apply(locations []model.Location) {
	for i := range locations {
		if frames := s.givenFor(i); symbol.HasName(frames) || symbol.HasLines(frames) {
			locations[i].Frames = frames
		}
	}
}

// A symbolEntry is an entry to be written.
type symbolEntry struct {
	site
	lines wire.Message
}

// encodeLines returns the lines of an entry. Fallback names an outermost frame that has no name.
func encodeLines(frames []symbol.Frame, name func(*symbol.Frame) string, fallback string) wire.Message {
	var lines, line wire.Message
	for i := range frames {
		frame := &frames[i]
		function := name(frame)
		if i == len(frames)-1 {
			function = cmp.Or(function, fallback)
		}
		line = line[:0].Text(lineFunction, function)
		if frame.File != "" {
			line = line.Text(lineFile, frame.File)
		}
		line = line.Optional(lineNumber, uint64(frame.Line))
		line = appendIdentity(line, frame)
		lines = lines.Bytes(symbolsLines, line)
	}
	return lines
}

// symbolsPerPacket is the size at which a module's entries go on in another packet.
const symbolsPerPacket = 1 << 20

// writeSymbols writes entries as ModuleSymbols packets. With no timestamp they sort after all that came before.
func writeSymbols(w *packetWriter, modules []module, entries []symbolEntry) {
	slices.SortFunc(entries, func(a, b symbolEntry) int {
		return cmp.Or(cmp.Compare(a.module, b.module), cmp.Compare(a.relPC, b.relPC))
	})
	var body, encoded wire.Message
	for i, entry := range entries {
		m := modules[entry.module]
		if len(body) == 0 {
			body = body.Text(modulePath, m.path).Text(moduleBuildID, m.buildID)
		}
		encoded = append(encoded[:0].Uint(symbolsAddress, entry.relPC), entry.lines...)
		body = body.Bytes(moduleEntries, encoded)
		if i+1 == len(entries) || entries[i+1].module != entry.module || len(body) >= symbolsPerPacket {
			// Perfetto knows a file of symbols by a first packet that begins with this field.
			w.write(wire.Message{}.Bytes(packetModuleSymbols, body).Optional(packetMachine, uint64(m.machine)))
			body = body[:0]
		}
	}
}
