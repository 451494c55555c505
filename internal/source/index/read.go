package index

import (
	"bytes"
	"context"
	"errors"
	"hash/crc32"
	"sync/atomic"

	"github.com/profsym/profsym/internal/base/binread"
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
		d.reset(f, len(addresses))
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

// Check reads the whole index, and returns ErrDamaged if any page is not as it was written.
func (f *File) Check() error {
	return mmap.Guard(func() error {
		if d := (decoder{File: f}); d.bytes(0, uint64(len(f.body))) == nil {
			return ErrDamaged
		}
		return nil
	})
}
