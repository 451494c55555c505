package index

import (
	"encoding/binary"
	"hash/crc32"
	"math/bits"
	"sort"

	"github.com/profsym/profsym/internal/base/binread"
	"github.com/profsym/profsym/internal/base/limit"
	"github.com/profsym/profsym/internal/source"
	"github.com/profsym/profsym/internal/source/symtab"
)

// A decoder reads records for rising addresses. After damage it gives zeros.
type decoder struct {
	*File
	damaged bool

	scopes    records[source.Scope]
	functions records[source.Function]
	files     records[string]
	symbols   records[symtab.Symbol]

	block    int    // the one being read, or -1
	blockEnd uint64 // the first address of the next
	rest     []byte // its rows from the one at next on, less that one's step
	next     uint64
	fields   rowFields
}

// reset makes the decoder ready for a part of a batch of addresses.
func (d *decoder) reset(f *File, batch int) {
	if d.File == nil {
		d.File = f
		size := min(bits.Len(uint(batch))+1, 12)
		d.functions.slots = make([]slot[source.Function], 1<<size)
		d.files.slots = make([]slot[string], 1<<size)
		d.scopes.slots = make([]slot[source.Scope], 1<<min(size, 7))
		d.symbols.slots = make([]slot[symtab.Symbol], 2)
	}
	d.block, d.blockEnd = -1, 0
}

// records remembers decoded records by their offsets, each until another takes its slot. That is much cheaper than a map.
type records[T any] struct {
	slots []slot[T] // a power of two
	free  []T
}

type slot[T any] struct {
	at     uint64
	record *T
}

// get returns the record at an offset, which the caller must fill in if it is new. Offset 0 has nil.
func (r *records[T]) get(at uint64) (record *T, isNew bool) {
	if at == 0 {
		return nil, false
	}
	const golden = 0x9e3779b97f4a7c15
	s := &r.slots[at*golden>>52&uint64(len(r.slots)-1)]
	if s.at == at {
		return s.record, false
	}
	if len(r.free) == 0 {
		r.free = make([]T, min(len(r.slots)*8, 256))
	}
	s.at, s.record = at, &r.free[0]
	r.free = r.free[1:]
	return s.record, true
}

// bytes returns a part of the body whose pages have been checked.
func (d *decoder) bytes(at, size uint64) []byte {
	if at > uint64(len(d.body)) || size > uint64(len(d.body))-at {
		d.damaged = true
		return nil
	}
	for page := at / pageSize; page*pageSize < at+size; page++ {
		if d.checked[page].Load() {
			continue
		}
		content := d.body[page*pageSize : min((page+1)*pageSize, uint64(len(d.body)))]
		if crc32.Checksum(content, d.table) != binary.LittleEndian.Uint32(d.sums[4*page:]) {
			d.damaged = true
			return nil
		}
		d.checked[page].Store(true)
	}
	return d.body[at : at+size]
}

// record returns a cursor on the numbers at an offset.
func (d *decoder) record(at uint64) binread.Cursor {
	const longest = 6 * binary.MaxVarintLen32
	return binread.New(d.bytes(at, min(longest, uint64(len(d.body))-at)), false)
}

func (d *decoder) counted(at uint64) []byte {
	c := d.record(at)
	size := c.ULEB()
	return d.bytes(at+c.Pos(), size)
}

func (d *decoder) string(at uint64) string {
	if at == 0 {
		return ""
	}
	return binread.View(d.counted(at))
}

func (d *decoder) file(at uint64) *string {
	path, isNew := d.files.get(at)
	if isNew {
		*path = d.string(at)
	}
	return path
}

func (d *decoder) symbol(at uint32) *symtab.Symbol {
	s, isNew := d.symbols.get(uint64(at))
	if isNew {
		c := d.record(uint64(at))
		*s = symtab.Symbol{Name: d.string(c.ULEB()), Source: d.string(c.ULEB()), Addr: c.ULEB(), Size: c.ULEB()}
	}
	return s
}

func (d *decoder) function(at uint64) *source.Function {
	f, isNew := d.functions.get(at)
	switch {
	case isNew:
		c := d.record(at)
		*f = source.Function{
			LinkageName: d.string(c.ULEB()), Name: d.string(c.ULEB()), Qualified: d.string(c.ULEB()),
			File: d.file(c.ULEB()), Line: uint32(c.ULEB()), Disambiguator: uint32(c.ULEB()),
		}
	case f == nil:
		d.damaged = true
	}
	return f
}

func (d *decoder) scope(at uint64, depth int) *source.Scope {
	s, isNew := d.scopes.get(at)
	if !isNew {
		return s
	}
	c := d.record(at)
	s.Function = d.function(c.ULEB())
	switch distance := c.ULEB(); {
	case distance == 0:
		s.Start = c.ULEB()
	case distance >= at || depth > limit.EntryDepth:
		d.damaged = true
	default:
		s.Call = source.Position{File: d.file(c.ULEB()), Line: uint32(c.ULEB()), Column: uint32(c.ULEB()), Discriminator: uint32(c.ULEB())}
		s.Caller = d.scope(at-distance, depth+1)
	}
	return s
}

func (d *decoder) directoryAt(block int) (first, offset uint64) {
	if block >= d.blocks {
		return ^uint64(0), 0
	}
	c := binread.New(d.bytes(d.directory+uint64(block)*directoryEntry, directoryEntry), false)
	return c.U64(), uint64(c.U32())
}

// blockOf returns the last block that begins at or below an address. It is mostly near the current one.
func (d *decoder) blockOf(address uint64) int {
	above := func(block int) bool {
		first, _ := d.directoryAt(block)
		return block >= d.blocks || first > address
	}
	from, step := d.block, 1
	for ; !above(from + step); step *= 2 {
		from += step
	}
	return from + sort.Search(step-1, func(i int) bool { return above(from + 1 + i) })
}

// fieldsAt returns the row at an address that is not below the one before.
func (d *decoder) fieldsAt(address uint64) rowFields {
	if address >= d.blockEnd {
		d.block = d.blockOf(address)
		d.fields, d.rest = rowFields{}, nil
		d.blockEnd, _ = d.directoryAt(d.block + 1)
		if d.block >= 0 {
			var offset uint64
			d.next, offset = d.directoryAt(d.block)
			d.rest = d.counted(offset)
		}
	}
	rest, next := binread.New(d.rest, false), d.next
	for rest.Len() > 0 && next <= address {
		for mask := rest.U8() % (1 << fieldCount); mask != 0; mask &= mask - 1 {
			change := rest.ULEB()
			d.fields[bits.TrailingZeros8(mask)] += uint32(change>>1) ^ -uint32(change&1) // zigzag
		}
		if rest.Len() > 0 {
			next += rest.ULEB()
		}
	}
	d.rest, d.next = rest.Rest(), next
	return d.fields
}
