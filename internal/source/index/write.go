package index

import (
	"context"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"math"

	"github.com/profsym/profsym/internal/object"
	"github.com/profsym/profsym/internal/source"
	"github.com/profsym/profsym/internal/source/symtab"
	"github.com/profsym/profsym/symbol"
)

// An Origin tells the debug file that an index was made from apart from others with the same build ID.
type Origin struct {
	Stamp    string // of that very file
	Hash     string // of its debug info
	CodeHash string // of its binary's code; empty if that was not at hand
}

// Content is what an index is made of.
type Content struct {
	BuildID symbol.BuildID
	Origin  Origin
	Layout  *object.File
	Shift   uint64 // from the layout's addresses to those of Bounds

	// The answers at every address where one changes, in order.
	Bounds  []uint64
	Rows    []source.Row
	Symbols []*symtab.Symbol
}

// Write writes an index. The content's views are read, so it runs under mmap.Guard.
func Write(ctx context.Context, w io.Writer, content Content) error {
	e := encoder{
		body: make([]byte, 1, 1+16*len(content.Bounds)), strings: map[string]uint32{}, files: map[*string]uint32{},
		functions: map[[6]uint32]uint32{}, scopes: map[*source.Scope]uint32{},
	}
	directory := e.array(e.rows(content), directoryEntry)
	slots, err := e.spellings(ctx)
	if err != nil {
		return err
	}
	headerAt := e.header(content, directory, e.array(slots, slotSize))
	if uint64(len(e.body)) > math.MaxUint32 {
		return errors.New("the index would be larger than 4 GiB")
	}
	var tail []byte
	table := crc32.MakeTable(crc32.Castagnoli)
	for at := 0; at < len(e.body); at += pageSize {
		tail = binary.LittleEndian.AppendUint32(tail, crc32.Checksum(e.body[at:min(at+pageSize, len(e.body))], table))
	}
	tail = binary.LittleEndian.AppendUint32(tail, headerAt)
	tail = append(binary.LittleEndian.AppendUint32(tail, e.offset()), magic...)
	if _, err := w.Write(e.body); err != nil {
		return err
	}
	_, err = w.Write(tail)
	return err
}

type encoder struct {
	body      []byte
	strings   map[string]uint32
	files     map[*string]uint32
	functions map[[6]uint32]uint32
	scopes    map[*source.Scope]uint32 // those of the current function's neighbourhood
}

func (e *encoder) offset() uint32 { return uint32(len(e.body)) }

func (e *encoder) record(numbers ...uint64) uint32 {
	at := e.offset()
	for _, number := range numbers {
		e.body = binary.AppendUvarint(e.body, number)
	}
	return at
}

func (e *encoder) array(entries []byte, entrySize int) array {
	a := array{uint64(e.offset()), uint64(len(entries) / entrySize)}
	e.body = append(e.body, entries...)
	return a
}

// rows writes the blocks and returns their directory.
func (e *encoder) rows(content Content) (directory []byte) {
	var block []byte
	var previous, inBlock rowFields
	var first, last uint64
	var lastSymbol *symtab.Symbol
	var lastRow source.Row
	count := 0
	flush := func() {
		directory = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint64(directory, first), e.record(uint64(len(block))))
		e.body, block, inBlock, count = append(e.body, block...), block[:0], rowFields{}, 0
	}
	for i, address := range content.Bounds {
		row, fields := content.Rows[i], previous
		if row.Scope != lastRow.Scope {
			fields[fieldScope] = e.scope(row.Scope)
		}
		if row.File != lastRow.File {
			fields[fieldFile] = e.file(row.File)
		}
		if s := content.Symbols[i]; s != lastSymbol {
			fields[fieldSymbol], lastSymbol = 0, s
			if s != nil {
				fields[fieldSymbol] = e.record(uint64(e.string(s.Name)), uint64(e.string(s.Source)), s.Addr, s.Size)
			}
			if len(e.scopes) > 1<<12 { // a small map is a fast one; the price is a rare scope written twice
				clear(e.scopes)
			}
		}
		fields[fieldLine], fields[fieldColumn], fields[fieldDiscriminator] = row.Line, row.Column, row.Discriminator
		lastRow = row
		if fields == previous {
			continue
		}
		if count == 0 {
			first, last = address, address
		}
		block = appendRow(binary.AppendUvarint(block, address-last), &inBlock, &fields)
		previous, inBlock, last = fields, fields, address
		count++
		if count == rowsInBlock {
			flush()
		}
	}
	if count > 0 {
		flush()
	}
	return directory
}

func appendRow(block []byte, before, fields *rowFields) []byte {
	maskAt := len(block)
	block = append(block, 0)
	for i := range fields {
		if fields[i] != before[i] {
			block[maskAt] |= 1 << i
			block = binary.AppendVarint(block, int64(int32(fields[i]-before[i])))
		}
	}
	return block
}

func (e *encoder) string(s string) uint32 {
	at, known := e.strings[s]
	if !known && s != "" {
		at = e.record(uint64(len(s)))
		e.body, e.strings[s] = append(e.body, s...), at
	}
	return at
}

func (e *encoder) file(path *string) uint32 {
	at, known := e.files[path]
	if !known && path != nil {
		at = e.string(*path)
		if at == 0 {
			at = e.record(0) // an empty path is still a file
		}
		e.files[path] = at
	}
	return at
}

func (e *encoder) function(f *source.Function) uint32 {
	key := [6]uint32{e.string(f.LinkageName), e.string(f.Name), e.string(f.Qualified), e.file(f.File), f.Line, f.Disambiguator}
	at, known := e.functions[key]
	if !known {
		at = e.record(uint64(key[0]), uint64(key[1]), uint64(key[2]), uint64(key[3]), uint64(key[4]), uint64(key[5]))
		e.functions[key] = at
	}
	return at
}

func (e *encoder) scope(s *source.Scope) uint32 {
	at, known := e.scopes[s]
	if known || s == nil {
		return at
	}
	function := uint64(e.function(s.Function))
	if s.Caller == nil {
		at = e.record(function, 0, s.Start)
	} else {
		caller, file := e.scope(s.Caller), e.file(s.Call.File)
		// The caller is given by its distance, which is short, and which can only lead backwards.
		at = e.record(function, uint64(e.offset()-caller), uint64(file), uint64(s.Call.Line), uint64(s.Call.Column), uint64(s.Call.Discriminator))
	}
	e.scopes[s] = at
	return at
}

func (e *encoder) header(content Content, directory, slots array) uint32 {
	layout := content.Layout
	var text object.Section
	for _, s := range layout.Sections {
		if s.Name == ".text" {
			text.Addr, text.Size = s.Addr+content.Shift, s.Size
		}
	}
	at := e.record(
		uint64(e.string(string(content.BuildID))), uint64(e.string(content.Origin.Stamp)), uint64(e.string(content.Origin.Hash)),
		uint64(e.string(content.Origin.CodeHash)), uint64(e.string(layout.Arch)), directory.at, directory.count, slots.at, slots.count,
		uint64(layout.Type), number(layout.DebugOnly), text.Addr, text.Size, uint64(len(layout.Segments)))
	for _, s := range layout.Segments {
		e.record(s.Addr+content.Shift, s.MemSize, s.Offset, s.FileSize, s.Align, number(s.Executable))
	}
	return at
}

func number(flag bool) uint64 {
	if flag {
		return 1
	}
	return 0
}
