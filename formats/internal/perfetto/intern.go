package perfetto

import (
	"bytes"
	"encoding/hex"
	"math"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/formats/internal/wire"
	"github.com/profsym/profsym/symbol"
)

// A traceMapping is a Mapping message with its strings in place.
type traceMapping struct {
	module                                    // its path as ModuleSymbols must give it
	start, end, offset, startOffset, loadBias uint64
}

// A traceFrame is a Frame message with its strings and mapping in place.
type traceFrame struct {
	name, file  string
	line        int
	mapping     traceMapping
	relPC, kind uint64
}

// A frameWriter turns locations into frames, and gathers the ModuleSymbols entries for them.
type frameWriter struct {
	profile *model.Profile
	names   *model.Names
	modules table[module]
	lines   map[site]wire.Message
	entries []symbolEntry
}

// frames returns a location's frames, root first. That is one frame with an address, whose inlined functions go into
// an entry; or, where there is no address or it stands for other code already, one frame for each function.
func (w *frameWriter) frames(l *model.Location) []traceFrame {
	shown := w.names.Frames(l)
	if l.Mapping != model.NoMapping && !l.Fixed {
		if frame := w.place(l); frame.mapping.module != (module{}) && w.claim(frame, shown) {
			if len(shown) > 0 {
				frame.name = w.names.Of(&shown[len(shown)-1])
			}
			return []traceFrame{frame}
		}
	}
	if len(shown) == 0 {
		return []traceFrame{{relPC: l.Address}}
	}
	frames := make([]traceFrame, len(shown))
	for i := range shown {
		frames[len(shown)-1-i] = traceFrame{name: w.names.Of(&shown[i]), file: shown[i].File, line: shown[i].Line}
	}
	return frames
}

// claim gives a frame's address these symbols, unless it has others.
func (w *frameWriter) claim(frame traceFrame, shown []symbol.Frame) bool {
	at, lines := site{w.modules.id(frame.mapping.module), frame.relPC}, encodeLines(shown, w.names.Of, "")
	if taken, known := w.lines[at]; known {
		return bytes.Equal(taken, lines)
	}
	put(&w.lines, at, lines)
	if len(lines) > 0 {
		w.entries = append(w.entries, symbolEntry{at, lines})
	}
	return true
}

// noCorrection is a load bias above that of any file. It tells readers that rel_pc is a link-time address.
const noCorrection = 1 << 62

// place returns a location's mapping and rel_pc, such that a reader can still symbolize it.
func (w *frameWriter) place(l *model.Location) traceFrame {
	m := &w.profile.Mappings[l.Mapping]
	id, _ := hex.DecodeString(string(m.Binary.BuildID))
	frame := traceFrame{relPC: l.Address, mapping: traceMapping{module: module{buildID: string(id)}, start: m.Start, end: m.Limit}}
	name, out := m.Binary.Name, &frame.mapping
	switch {
	case m.Binary.Kind == symbol.UserJIT, m.Binary.Kind == symbol.KernelJIT:
		frame.kind = kindJIT
	case m.Binary.Kind == symbol.KernelImage:
		if kernel := w.profile.Envs[m.Env].Kernel; kernel.Anchor != "" && kernel.AnchorAddress == m.Start {
			name = kernelName + kernel.Anchor
			if l.Address < kernel.End { // the size as recorded tells a kallsyms of another build; only later code needs more
				out.end = kernel.End
			}
		} else if kernel.Anchor != "" || !strings.HasPrefix(name, kernelName) {
			name = kernelName
		}
	case m.Binary.Kind == symbol.KernelModule:
	case m.Space == symbol.RelativePC:
		out.offset = m.Offset
		out.startOffset = m.StartOffset
		out.loadBias = m.LoadBias
	case m.Space == symbol.ModuleOffset:
		out.start = 0
		out.end = 0
	case m.Space == symbol.LinkTime, m.Start == 0 && m.Offset == 0 && (m.Limit == 0 || m.Limit == math.MaxUint64):
		out.start = 0
		out.end = math.MaxInt64
		out.loadBias = noCorrection
	default: // without a load bias, rel_pc is an offset in the binary
		out.offset = m.Offset
		out.startOffset = m.StartOffset
		frame.relPC = l.Address - m.Start + m.Offset - m.StartOffset
	}
	out.path = name
	if name != "" && name[0] != '/' {
		out.path = "/" + name
	}
	return frame
}

// An interner defines stacks on one sequence, each part when it is first needed.
type interner struct {
	sequence uint64
	source   *frameWriter
	pending  wire.Message // InternedData for the next packet

	texts     map[protowire.Number]*table[string]
	mappings  table[traceMapping]
	frames    table[traceFrame]
	locations map[model.LocationID][]uint64
	stacks    map[model.StackID]bool
}

// iid returns the interned ID of a value, and whether it has yet to be defined.
func iid[T comparable](t *table[T], value T) (id uint64, fresh bool) {
	before := len(t.values)
	return uint64(t.id(value)) + 1, len(t.values) > before
}

func (s *interner) stack(stack model.StackID) uint64 {
	id := uint64(stack) + 1
	if s.stacks[stack] {
		return id
	}
	put(&s.stacks, stack, true)
	locations := s.source.profile.Stacks.At(stack)
	callstack := make(wire.Message, 0, 8+3*len(locations)).Uint(entryID, id)
	for _, location := range slices.Backward(locations) {
		frames, known := s.locations[location]
		if !known {
			for _, frame := range s.source.frames(&s.source.profile.Locations[location]) {
				frames = append(frames, s.frame(frame))
			}
			put(&s.locations, location, frames)
		}
		for _, frame := range frames {
			callstack = callstack.Uint(callstackFrames, frame)
		}
	}
	if len(locations) == 0 { // Perfetto counts an empty stack as an error
		callstack = callstack.Uint(callstackFrames, s.frame(traceFrame{}))
	}
	s.pending = s.pending.Bytes(internedCallstacks, callstack)
	return id
}

func (s *interner) frame(f traceFrame) uint64 {
	id, fresh := iid(&s.frames, f)
	if fresh {
		if f.mapping == (traceMapping{}) && f.name != "" {
			f.relPC = id // Perfetto merges a mapping's frames of one name and rel_pc, whatever their lines
		}
		frame := wire.Message{}.Uint(entryID, id).Optional(frameName, s.text(internedNames, f.name)).
			Uint(frameMapping, s.mapping(f.mapping)).
			Optional(frameRelPC, f.relPC).
			Optional(frameSource, s.text(internedSources, f.file)).
			Optional(frameLine, uint64(f.line)).
			Optional(frameKind, f.kind)
		s.pending = s.pending.Bytes(internedFrames, frame)
	}
	return id
}

// mapping defines even the empty mapping, since Perfetto 47 drops a stack with a frame whose mapping is 0.
func (s *interner) mapping(m traceMapping) uint64 {
	id, fresh := iid(&s.mappings, m)
	if fresh {
		mapping := wire.Message{}.Uint(entryID, id).Optional(mappingBuildID, s.text(internedBuildIDs, m.buildID)).
			Uint(mappingStartOffset, m.startOffset).
			Uint(mappingStart, m.start).
			Uint(mappingEnd, m.end).
			Uint(mappingLoadBias, m.loadBias).
			Optional(mappingPath, s.text(internedPathParts, m.path)).
			Uint(mappingExactOffset, m.offset)
		s.pending = s.pending.Bytes(internedMappings, mapping)
	}
	return id
}

func (s *interner) text(kind protowire.Number, text string) uint64 {
	if text == "" {
		return 0
	}
	if s.texts[kind] == nil {
		put(&s.texts, kind, &table[string]{})
	}
	id, fresh := iid(s.texts[kind], text)
	if fresh {
		s.pending = s.pending.Bytes(kind, wire.Message{}.Uint(entryID, id).Text(entryText, text))
	}
	return id
}
