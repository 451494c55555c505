package index

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"math"
	"slices"

	"github.com/profsym/profsym/internal/base/spans"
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

// A Header is what an index says of its binary.
type Header struct {
	BuildID symbol.BuildID
	Origin  Origin
	Layout  *object.File
	Shift   uint64 // from the layout's addresses to those of the rows
}

// A Writer writes an index as its rows come. It reads their views, so it is used under mmap.Guard.
type Writer struct{ encoder }

// NewWriter returns a writer that has no rows yet.
func NewWriter(out io.Writer) *Writer {
	return &Writer{encoder: encoder{
		out: out, body: make([]byte, 1), strings: map[string]uint32{}, files: map[*string]uint32{},
		functions: map[functionKey]uint32{}, recentFunctions: map[*source.Function]uint32{}, scopes: map[*source.Scope]uint32{},
	}}
}

// Add adds the answers of a stretch of sorted addresses. Each holds up to the next address of any stretch.
func (w *Writer) Add(addresses []uint64, rows []source.Row, symbols []*symtab.Symbol) {
	w.rows(addresses, rows, symbols)
	w.flushPages()
}

// Finish writes the rest of the index.
func (w *Writer) Finish(ctx context.Context, header Header) error {
	spans.SortBy(w.blocks, func(b *block) uint64 { return b.first })
	directory := array{uint64(w.offset()), uint64(len(w.blocks))}
	for _, b := range w.blocks {
		w.body = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint64(w.body, b.first), b.at)
	}
	slots, err := w.spellings(ctx)
	if err != nil {
		return err
	}
	headerAt := w.header(header, directory, slots)
	if w.written+uint64(len(w.body)) > math.MaxUint32 {
		return errors.New("the index would be larger than 4 GiB")
	}
	w.flush(len(w.body))
	tail := binary.LittleEndian.AppendUint32(w.sums, headerAt)
	tail = append(binary.LittleEndian.AppendUint32(tail, w.offset()), magic...)
	_, err = w.out.Write(tail)
	return cmp.Or(w.err, err)
}

type encoder struct {
	out     io.Writer
	err     error // the first of out
	written uint64
	body    []byte // what is not written yet
	sums    []byte
	blocks  []block
	block   []byte // the rows of the one that is being filled

	strings   map[string]uint32
	names     []storedName // the strings that may be mangled
	files     map[*string]uint32
	functions map[functionKey]uint32

	// Those of the current function's neighbourhood.
	recentFunctions map[*source.Function]uint32
	scopes          map[*source.Scope]uint32
}

// A block is an entry of the directory.
type block struct {
	first uint64
	at    uint32
}

// A functionKey is the fields of a function's record.
type functionKey [6]uint32

func (e *encoder) offset() uint32 { return uint32(e.written) + uint32(len(e.body)) }

// flushPages writes the whole pages so far, if they are worth a write.
func (e *encoder) flushPages() {
	if len(e.body) >= 1<<20 {
		e.flush(len(e.body) / pageSize * pageSize)
	}
}

func (e *encoder) flush(size int) {
	table := crc32.MakeTable(crc32.Castagnoli)
	for page := range slices.Chunk(e.body[:size], pageSize) {
		e.sums = binary.LittleEndian.AppendUint32(e.sums, crc32.Checksum(page, table))
	}
	if e.err == nil {
		_, e.err = e.out.Write(e.body[:size])
	}
	e.written += uint64(size)
	e.body = append(e.body[:0], e.body[size:]...)
}

func (e *encoder) record(numbers ...uint64) uint32 {
	at := e.offset()
	for _, number := range numbers {
		e.body = binary.AppendUvarint(e.body, number)
	}
	return at
}

// rows writes the blocks of a stretch.
func (e *encoder) rows(addresses []uint64, rows []source.Row, symbols []*symtab.Symbol) {
	var previous, inBlock rowFields
	var first, last uint64
	var lastSymbol *symtab.Symbol
	var lastRow source.Row
	count := 0
	endBlock := func() {
		e.blocks = append(e.blocks, block{first, e.record(uint64(len(e.block)))})
		e.body = append(e.body, e.block...)
		e.block, inBlock, count = e.block[:0], rowFields{}, 0
	}
	for i, address := range addresses {
		row, fields := rows[i], previous
		if s := symbols[i]; s != lastSymbol {
			fields[fieldSymbol], lastSymbol = e.symbol(s), s
			if len(e.scopes) > 1<<12 { // a small map is a fast one; the price is a rare scope written twice
				clear(e.scopes)
				clear(e.recentFunctions)
			}
		}
		if row.Scope != lastRow.Scope {
			fields[fieldScope] = e.scope(row.Scope)
		}
		if row.File != lastRow.File {
			fields[fieldFile] = e.file(row.File)
		}
		fields[fieldLine], fields[fieldColumn], fields[fieldDiscriminator] = row.Line, row.Column, row.Discriminator
		lastRow = row
		if fields == previous && i > 0 {
			continue
		}
		if count == 0 {
			first = address
		} else {
			e.block = binary.AppendUvarint(e.block, address-last)
		}
		e.block = appendRow(e.block, &inBlock, &fields)
		previous, inBlock, last = fields, fields, address
		count++
		if count == rowsInBlock {
			endBlock()
		}
	}
	if count > 0 {
		endBlock()
	}
}

func (e *encoder) symbol(s *symtab.Symbol) uint32 {
	if s == nil {
		return 0
	}
	return e.record(uint64(e.string(s.Name)), uint64(e.string(s.Source)), s.Addr, s.Size)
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
		if s[0] == '_' {
			e.names = append(e.names, storedName{s, at})
		}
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
	at, known := e.recentFunctions[f]
	if known {
		return at
	}
	key := functionKey{e.string(f.LinkageName), e.string(f.Name), e.string(f.Qualified), e.file(f.File), f.Line, f.Disambiguator}
	at, known = e.functions[key]
	if !known {
		at = e.offset()
		for _, field := range key {
			e.record(uint64(field))
		}
		e.functions[key] = at
	}
	e.recentFunctions[f] = at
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

func (e *encoder) header(header Header, directory, slots array) uint32 {
	layout := header.Layout
	var text object.Section
	for _, s := range layout.Sections {
		if s.Name == ".text" {
			text.Addr, text.Size = s.Addr+header.Shift, s.Size
		}
	}
	at := e.record(
		uint64(e.string(string(header.BuildID))), uint64(e.string(header.Origin.Stamp)), uint64(e.string(header.Origin.Hash)),
		uint64(e.string(header.Origin.CodeHash)), uint64(e.string(layout.Arch)), directory.at, directory.count, slots.at, slots.count,
		uint64(layout.Type), number(layout.DebugOnly), text.Addr, text.Size, uint64(len(layout.Segments)))
	for _, s := range layout.Segments {
		e.record(s.Addr+header.Shift, s.MemSize, s.Offset, s.FileSize, s.Align, number(s.Executable))
	}
	return at
}

func number(flag bool) uint64 {
	if flag {
		return 1
	}
	return 0
}
