package pprof

import (
	"cmp"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/symbol"
)

// tables hands out string indexes and function IDs, and encodes the entries that are new.
type tables struct {
	names *model.Names

	stringIndexes map[string]uint64
	stringCount   uint64
	strings       []byte

	byFrame        map[frameKey]uint64
	inherited      map[function]uint64 // those of the input, without their IDs
	inheritedIDs   map[uint64]bool
	lastFunctionID uint64
	functions      []byte
}

// A frameKey is the part of a frame that goes into its function record.
type frameKey struct {
	name, file string
	startLine  int
}

// newTables continues the tables of an input, which may be empty.
func newTables(names *model.Names, from *source) *tables {
	t := &tables{
		names: names, stringIndexes: make(map[string]uint64, len(from.strings)), stringCount: uint64(len(from.strings)),
		byFrame: map[frameKey]uint64{}, inherited: map[function]uint64{}, inheritedIDs: map[uint64]bool{},
	}
	for i := len(from.strings) - 1; i >= 0; i-- {
		t.stringIndexes[from.strings[i]] = uint64(i)
	}
	t.text("")
	for _, f := range from.functions {
		id := f.id
		f.id = 0
		t.inherited[f], t.inheritedIDs[id] = id, true
	}
	return t
}

func (t *tables) text(s string) uint64 {
	index, known := t.stringIndexes[s]
	if !known {
		index = t.stringCount
		t.stringCount++
		t.stringIndexes[s] = index
		// Decoders in other languages refuse a string that is not UTF-8.
		t.strings = protowire.AppendString(protowire.AppendTag(t.strings, profileString, protowire.BytesType), strings.ToValidUTF8(s, "\uFFFD"))
	}
	return index
}

func (t *tables) function(frame *symbol.Frame) uint64 {
	key := frameKey{cmp.Or(frame.LinkageName, frame.Function), frame.File, frame.StartLine}
	if id, known := t.byFrame[key]; known {
		return id
	}
	f := function{name: cmp.Or(t.names.Of(frame), frame.Function), systemName: key.name, file: key.file, startLine: key.startLine}
	if f.name == f.systemName && pprofWouldRewrite(f.name) {
		f.systemName = ""
	}
	id, known := t.inherited[f]
	if !known {
		t.lastFunctionID++
		for t.inheritedIDs[t.lastFunctionID] {
			t.lastFunctionID++
		}
		id = t.lastFunctionID
		t.functions = appendRecord(t.functions, profileFunction, &record{
			functionID: id, functionName: t.text(f.name), functionSystemName: t.text(f.systemName),
			functionFile: t.text(f.file), functionStartLine: uint64(f.startLine),
		})
	}
	t.byFrame[key] = id
	return id
}

// pprofWouldRewrite reports whether pprof changes a name that equals its system name. It demangles
// it, or, if it takes it for C++, removes all that stands in round or angle brackets.
func pprofWouldRewrite(name string) bool {
	if isMangled(name) || isMangled(strings.TrimPrefix(name, "_")) {
		return true
	}
	return strings.ContainsAny(name, "(<") && (strings.ContainsAny(name, "<>[]") || strings.Contains(name, "::")) &&
		!strings.Contains(name, ".<") && !strings.Contains(name, "]).")
}

// appendLines appends frames as the lines of a location.
func (t *tables) appendLines(out []byte, frames []symbol.Frame) []byte {
	for i := range frames {
		var room [40]byte
		line := appendNumber(room[:0], lineFunction, t.function(&frames[i]))
		line = appendNumber(line, lineNumber, uint64(frames[i].Line))
		line = appendNumber(line, lineColumn, uint64(frames[i].Column))
		out = appendBytes(out, locationLine, line)
	}
	return out
}

func (t *tables) appendTo(out []byte) []byte {
	return append(append(out, t.functions...), t.strings...)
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
			mapping[mappingHasLineNumbers], mapping[mappingHasInlineFrames] = 1, 1
		}
	}
}
