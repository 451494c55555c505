package otlp

import (
	"strings"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/formats/internal/wire"
	"github.com/profsym/profsym/symbol"
)

// A dictionary hands out indices, and encodes the entries that are new.
type dictionary struct {
	names     *model.Names
	tables    [stackTable + 1]table
	functions map[frameKey]int32
	scratch   wire.Message
}

type table struct {
	count   int32
	indices map[string]int32 // by the encoded entry
	added   wire.Message
}

// A frameKey is the part of a frame that goes into its function.
type frameKey struct {
	name, qualifiedName, file model.TextRef
	startLine                 int
}

// newDictionary continues the tables of a message, which may be empty. The names have been prepared.
func newDictionary(names *model.Names, from *message) *dictionary {
	d := &dictionary{names: names, functions: map[frameKey]int32{}}
	for number, entries := range from.tables {
		d.tables[number] = table{count: int32(len(entries)), indices: map[string]int32{}}
	}
	for _, number := range []int{stringTable, functionTable} {
		indices := make(map[string]int32, 2*len(from.tables[number]))
		for i := len(from.tables[number]) - 1; i >= 0; i-- {
			indices[from.keep(from.tables[number][i])] = int32(i)
		}
		d.tables[number].indices = indices
	}
	return d
}

// reserve gives a table its empty entry 0, unless it has entries.
func (d *dictionary) reserve(number protowire.Number) {
	if t := &d.tables[number]; t.count == 0 {
		t.added = t.added.Bytes(number, nil)
		t.indices[""] = 0
		t.count++
	}
}

// index returns the index of an encoded entry.
func (d *dictionary) index(number protowire.Number, entry []byte) int32 {
	d.reserve(number)
	t := &d.tables[number]
	index, known := t.indices[string(entry)]
	if !known {
		index = t.count
		t.count++
		t.indices[string(entry)] = index
		t.added = t.added.Bytes(number, entry)
	}
	return index
}

func (d *dictionary) text(s string) uint64 {
	d.scratch = append(d.scratch[:0], validText(s)...)
	return uint64(d.index(stringTable, d.scratch))
}

// validText mends a name for the decoders that refuse anything but UTF-8.
func validText(s string) string {
	if utf8.ValidString(s) {
		return s
	}
	return strings.ToValidUTF8(s, "\uFFFD")
}

func (d *dictionary) function(frame *symbol.Frame) int32 {
	key := frameKey{model.RefOf(frame.LinkageName), model.RefOf(frame.QualifiedName), model.RefOf(frame.File), frame.StartLine}
	index, known := d.functions[key]
	if !known {
		var room [48]byte
		f := wire.Message(room[:0]).Optional(functionName, d.text(d.names.Qualified(frame)))
		f = f.Optional(functionSystemName, d.text(frame.LinkageName))
		f = f.Optional(functionFile, d.text(frame.File))
		index = d.index(functionTable, f.Optional(functionStartLine, uint64(frame.StartLine)))
		d.functions[key] = index
	}
	return index
}

// appendLines appends frames as the lines of a location.
func (d *dictionary) appendLines(out wire.Message, frames []symbol.Frame) wire.Message {
	frames = d.names.Frames(&model.Location{Frames: frames})
	for i := range frames {
		var room [40]byte
		line := wire.Message(room[:0]).Optional(lineFunction, uint64(d.function(&frames[i])))
		line = line.Optional(lineNumber, uint64(frames[i].Line))
		out = out.Bytes(locationLines, line.Optional(lineColumn, uint64(frames[i].Column)))
	}
	return out
}

// appendAdded appends the new entries of all tables.
func (d *dictionary) appendAdded(out wire.Message) wire.Message {
	for i := range d.tables {
		out = append(out, d.tables[i].added...)
	}
	return out
}
