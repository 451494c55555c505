package pprof

import (
	"strings"
	"unicode/utf8"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/formats/internal/wire"
	"github.com/profsym/profsym/symbol"
)

// tables hands out string indexes and function IDs, and encodes the entries that are new.
type tables struct {
	names *model.Names

	stringIndexes map[string]uint64
	pathIndexes   map[model.TextRef]uint64 // a small map in front of that, for what many functions share
	oldStrings    int                      // how many the input has
	strings       []string                 // the new ones

	byFrame        map[frameKey]uint64
	functionIDs    map[functionKey]uint64
	inheritedIDs   map[uint64]bool
	lastFunctionID uint64
	functions      wire.Message
}

// A frameKey is the part of a frame that goes into its function record.
type frameKey struct {
	name, qualifiedName, file, startFile model.TextRef
	startLine                            int
	disambiguator                        uint64 // leaves no padding, so that the key is hashed in one piece
}

// A functionKey is a function record without its ID.
type functionKey struct {
	name, systemName, file, startLine, startFile, disambiguator uint64
}

// newTables continues the tables of an input, which may be empty. The names have been prepared.
func newTables(names *model.Names, from *source) *tables {
	room := names.Mangled() // to grow, a map would read all those long names again
	t := &tables{
		names: names, stringIndexes: make(map[string]uint64, len(from.strings)+room*3/2), oldStrings: len(from.strings),
		byFrame: make(map[frameKey]uint64, room), functionIDs: make(map[functionKey]uint64, room), inheritedIDs: map[uint64]bool{},
		pathIndexes: map[model.TextRef]uint64{},
	}
	for i := len(from.strings) - 1; i >= 0; i-- {
		t.stringIndexes[from.strings[i]] = uint64(i)
	}
	t.text("")
	for _, f := range from.functions {
		t.functionIDs[t.keyOf(f)], t.inheritedIDs[f.id] = f.id, true
	}
	return t
}

func (t *tables) text(s string) uint64 {
	index, known := t.stringIndexes[s]
	if !known {
		index = uint64(t.oldStrings + len(t.strings))
		t.strings = append(t.strings, s)
		t.stringIndexes[s] = index
	}
	return index
}

func (t *tables) path(s string) uint64 {
	index, known := t.pathIndexes[model.RefOf(s)]
	if !known {
		index = t.text(s)
		t.pathIndexes[model.RefOf(s)] = index
	}
	return index
}

func (t *tables) keyOf(f function) functionKey {
	return functionKey{
		name: t.text(f.name), systemName: t.text(f.systemName), file: t.path(f.file),
		startLine: uint64(f.startLine), startFile: t.path(f.startFile), disambiguator: uint64(f.disambiguator),
	}
}

func (t *tables) function(frame *symbol.Frame) uint64 {
	place := frameKey{
		model.RefOf(frame.LinkageName), model.RefOf(frame.QualifiedName), model.RefOf(frame.File), model.RefOf(frame.StartFile),
		frame.StartLine, uint64(model.Disambiguator(frame)),
	}
	if id, known := t.byFrame[place]; known {
		return id
	}
	f := function{name: t.names.Qualified(frame), systemName: frame.LinkageName, file: frame.File, startLine: frame.StartLine, disambiguator: uint32(place.disambiguator)}
	if frame.File == "" && frame.Line == 0 {
		f.file = frame.StartFile // tells apart static functions that have only a symbol
	}
	if f.name == f.systemName && pprofWouldRewrite(f.name) {
		f.systemName = ""
	}
	if frame.StartFile != f.file {
		f.startFile = frame.StartFile
	}
	key := t.keyOf(f)
	id, known := t.functionIDs[key]
	if !known {
		t.lastFunctionID++
		for t.inheritedIDs[t.lastFunctionID] {
			t.lastFunctionID++
		}
		id = t.lastFunctionID
		t.functionIDs[key] = t.lastFunctionID
		standard := record{functionID: id, functionName: key.name, functionSystemName: key.systemName, functionFile: key.file, functionStartLine: key.startLine}
		var room [80]byte
		message := standard.encode(room[:0]).Optional(functionStartFile, key.startFile).Optional(functionDisambiguator, key.disambiguator)
		t.functions = t.functions.Bytes(profileFunction, message)
	}
	t.byFrame[place] = id
	return id
}

// pprofWouldRewrite reports whether pprof changes a name that equals its system name. It demangles
// it, or, if it takes it for C++, removes all that stands in round or angle brackets.
func pprofWouldRewrite(name string) bool {
	if model.IsMangled(name) || model.IsMangled(strings.TrimPrefix(name, "_")) {
		return true
	}
	return strings.ContainsAny(name, "(<") && (strings.ContainsAny(name, "<>[]") || strings.Contains(name, "::")) &&
		!strings.Contains(name, ".<") && !strings.Contains(name, "]).")
}

// appendLines appends frames as the lines of a location.
func (t *tables) appendLines(out wire.Message, frames []symbol.Frame) wire.Message {
	for i := range frames {
		var room [40]byte
		line := wire.Message(room[:0]).Optional(lineFunction, t.function(&frames[i]))
		line = line.Optional(lineNumber, uint64(frames[i].Line))
		line = line.Optional(lineColumn, uint64(frames[i].Column))
		out = out.Bytes(locationLine, line)
	}
	return out
}

// pieces returns the new functions and strings.
func (t *tables) pieces() []piece {
	pieces := piecesOf(t.functions)
	for rest := t.strings; len(rest) > 0; {
		count := 0
		for size := 0; count < len(rest) && size < gzipPiece; count++ {
			size += len(rest[count])
		}
		texts := rest[:count]
		pieces = append(pieces, func(room *[]byte) []byte { return encodeStrings(room, texts) })
		rest = rest[count:]
	}
	return pieces
}

func encodeStrings(room *[]byte, texts []string) []byte {
	out := wire.Message((*room)[:0])
	for _, s := range texts {
		if !utf8.ValidString(s) { // decoders in other languages refuse it
			s = strings.ToValidUTF8(s, "\uFFFD")
		}
		out = out.Text(profileString, s)
	}
	*room = out
	return out
}

// markSymbolized sets a mapping's has_* flags for these frames. With any of them pprof leaves the mapping alone.
func markSymbolized(mapping *record, frames []symbol.Frame) {
	for i := range frames {
		if frames[i].LinkageName != "" {
			mapping[mappingHasFunctions] = 1
		}
		if frames[i].File != "" {
			mapping[mappingHasFilenames] = 1
		}
		if frames[i].Line != 0 {
			mapping[mappingHasLineNumbers] = 1
			mapping[mappingHasInlineFrames] = 1
		}
	}
}
