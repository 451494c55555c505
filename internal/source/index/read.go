package index

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"math/bits"
	"sort"
	"sync/atomic"

	"github.com/profsym/profsym/internal/base/binread"
	"github.com/profsym/profsym/internal/base/limit"
	"github.com/profsym/profsym/internal/base/mmap"
	"github.com/profsym/profsym/internal/base/parallel"
	"github.com/profsym/profsym/internal/object"
	"github.com/profsym/profsym/internal/source"
	"github.com/profsym/profsym/internal/source/symtab"
	"github.com/profsym/profsym/symbol"
)

// ErrDamaged is the error for a file that is no whole index of this version.
var ErrDamaged = errors.New("the index is damaged or of another version")

// A File is an open index. It is safe for concurrent use.
type File struct {
	// Layout stands in for a binary that is no longer there. It has segments, the place of .text, and no content.
	Layout *object.File
	Origin Origin

	region     *mmap.Region
	body, sums []byte
	checked    []atomic.Bool
	table      *crc32.Table
	directory  uint64
	blocks     int
	slots      array // of spellings
}

// Open maps an index.
func Open(path string) (*File, error) {
	region, _, err := mmap.Open(path)
	if err != nil {
		return nil, err
	}
	f, err := Parse(path, region.Data)
	if err != nil {
		return nil, errors.Join(err, region.Close())
	}
	f.region = region
	return f, nil
}

// Parse reads an index that is in memory.
func Parse(path string, data []byte) (*File, error) {
	f := &File{table: crc32.MakeTable(crc32.Castagnoli)}
	return f, mmap.Guard(func() error {
		if len(data) < trailerSize || !bytes.HasSuffix(data, []byte(magic)) {
			return ErrDamaged
		}
		trailer := binread.New(data[len(data)-trailerSize:], false)
		headerAt, size := uint64(trailer.U32()), uint64(trailer.U32())
		pages := (size + pageSize - 1) / pageSize
		if size+4*pages+uint64(trailerSize) != uint64(len(data)) || headerAt > size {
			return ErrDamaged
		}
		f.body, f.sums, f.checked = data[:size], data[size:], make([]atomic.Bool, pages)
		d := decoder{File: f}
		c := binread.New(d.bytes(headerAt, size-headerAt), false)
		own := func() string { return string([]byte(d.string(c.ULEB()))) }
		f.Layout = &object.File{Path: path, BuildID: symbol.BuildID(own())}
		f.Origin = Origin{Stamp: own(), Hash: own(), CodeHash: own()}
		f.Layout.Arch = own()
		f.directory, f.blocks = c.ULEB(), int(min(c.ULEB(), size/directoryEntry))
		f.slots = array{c.ULEB(), c.ULEB()}
		f.Layout.Type, f.Layout.DebugOnly = object.Type(c.ULEB()), c.ULEB() != 0
		f.Layout.Sections = []*object.Section{{Name: ".text", Addr: c.ULEB(), Size: c.ULEB()}}
		for count := c.ULEB(); count > 0 && !c.Failed(); count-- {
			f.Layout.Segments = append(f.Layout.Segments, object.Segment{
				Addr: c.ULEB(), MemSize: c.ULEB(), Offset: c.ULEB(), FileSize: c.ULEB(), Align: c.ULEB(), Executable: c.ULEB() != 0,
			})
		}
		if d.damaged || c.Failed() || c.Len() > 0 {
			return ErrDamaged
		}
		return nil
	})
}

// Close unmaps the index, which ends its views. A nil index is already closed.
func (f *File) Close() error {
	if f == nil || f.region == nil {
		return nil
	}
	return f.region.Close()
}

// Size returns the heap memory that the open index takes. A nil index takes none.
func (f *File) Size() int64 {
	if f == nil {
		return 0
	}
	return 4 * int64(len(f.checked))
}

// Lookup returns the row and the symbol of each of the sorted addresses.
func (f *File) Lookup(ctx context.Context, addresses []uint64) ([]source.Row, []*symtab.Symbol, error) {
	const chunk = 256
	rows, symbols := make([]source.Row, len(addresses)), make([]*symtab.Symbol, len(addresses))
	chunks := (len(addresses) + chunk - 1) / chunk
	decoders := make([]decoder, parallel.Workers(chunks))
	err := parallel.Each(ctx, chunks, len(decoders), func(worker, job int) error {
		d := &decoders[worker]
		d.reset(f)
		for i := job * chunk; i < min((job+1)*chunk, len(addresses)); i++ {
			fields := d.fieldsAt(addresses[i])
			rows[i].Position = source.Position{
				File: d.file(uint64(fields[fieldFile])), Line: fields[fieldLine], Column: fields[fieldColumn], Discriminator: fields[fieldDiscriminator],
			}
			rows[i].Scope, symbols[i] = d.scope(uint64(fields[fieldScope]), 0), d.symbol(fields[fieldSymbol])
		}
		if d.damaged {
			return ErrDamaged
		}
		return nil
	})
	return rows, symbols, err
}

// A decoder reads records for rising addresses. After damage it gives zeros.
type decoder struct {
	*File
	damaged bool

	scopes map[uint64]*source.Scope
	files  map[uint64]*string

	block      int            // the one being read, or -1
	blockEnd   uint64         // the first address of the next
	rest       binread.Cursor // its rows from the one at next on
	next       uint64
	fields     rowFields
	symbolAt   uint32
	lastSymbol *symtab.Symbol
}

func (d *decoder) reset(f *File) {
	if d.File == nil {
		d.File, d.scopes, d.files = f, map[uint64]*source.Scope{}, map[uint64]*string{}
	}
	clear(d.scopes)
	d.block, d.blockEnd = -1, 0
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
	path := d.files[at]
	if path == nil && at != 0 {
		path = new(d.string(at))
		d.files[at] = path
	}
	return path
}

func (d *decoder) symbol(at uint32) *symtab.Symbol {
	if at != d.symbolAt {
		d.symbolAt, d.lastSymbol = at, nil
		if at != 0 {
			c := d.record(uint64(at))
			d.lastSymbol = &symtab.Symbol{Name: d.string(c.ULEB()), Source: d.string(c.ULEB()), Addr: c.ULEB(), Size: c.ULEB()}
		}
	}
	return d.lastSymbol
}

func (d *decoder) scope(at uint64, depth int) *source.Scope {
	if known := d.scopes[at]; known != nil || at == 0 {
		return known
	}
	both := new(struct {
		scope    source.Scope
		function source.Function
	})
	c := d.record(at)
	about, s := d.record(c.ULEB()), &both.scope
	both.function = source.Function{
		LinkageName: d.string(about.ULEB()), Name: d.string(about.ULEB()), Qualified: d.string(about.ULEB()),
		File: d.file(about.ULEB()), Line: uint32(about.ULEB()), Disambiguator: uint32(about.ULEB()),
	}
	s.Function = &both.function
	switch distance := c.ULEB(); {
	case distance == 0:
		s.Start = c.ULEB()
	case distance >= at || depth > limit.EntryDepth:
		d.damaged = true
	default:
		s.Call = source.Position{File: d.file(c.ULEB()), Line: uint32(c.ULEB()), Column: uint32(c.ULEB()), Discriminator: uint32(c.ULEB())}
		s.Caller = d.scope(at-distance, depth+1)
	}
	d.scopes[at] = s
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
		d.fields, d.rest = rowFields{}, binread.Cursor{}
		d.blockEnd, _ = d.directoryAt(d.block + 1)
		if d.block >= 0 {
			first, offset := d.directoryAt(d.block)
			d.rest = binread.New(d.counted(offset), false)
			d.next = first + d.rest.ULEB()
		}
	}
	for d.rest.Len() > 0 && d.next <= address {
		for mask := d.rest.U8() % (1 << fieldCount); mask != 0; mask &= mask - 1 {
			change := d.rest.ULEB()
			d.fields[bits.TrailingZeros8(mask)] += uint32(change>>1) ^ -uint32(change&1)
		}
		if d.rest.Len() > 0 {
			d.next += d.rest.ULEB()
		}
	}
	return d.fields
}

// Check reads the whole index, and returns ErrDamaged if any page is not as it was written.
func (f *File) Check() error {
	return mmap.Guard(func() error {
		if d := (decoder{File: f}); d.bytes(0, uint64(len(f.body))) == nil {
			return ErrDamaged
		}
		return nil
	})
}
