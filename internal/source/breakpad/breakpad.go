// Package breakpad names addresses from Breakpad's text symbol files.
package breakpad

import (
	"bytes"
	"context"
	"errors"
	"io"
	"unsafe"

	"github.com/profsym/profsym/internal/base/mmap"
	"github.com/profsym/profsym/internal/base/text"
	"github.com/profsym/profsym/internal/object"
	"github.com/profsym/profsym/internal/source"
	"github.com/profsym/profsym/symbol"
)

// Format returns Breakpad's row among the formats of symbol files.
func Format() source.Format {
	return source.Format{Role: symbol.RoleBreakpad, Paths: paths, Identify: identify, IDOf: idOf, Open: open}
}

func open(ctx context.Context, path string, binary *object.File) (source.File, error) {
	region, _, err := mmap.Open(path)
	if err != nil {
		return nil, err
	}
	f := &symbolFile{data: region.Data, region: region, binary: binary}
	if err := mmap.Guard(func() error { return f.read(ctx) }); err != nil {
		return nil, errors.Join(err, region.Close())
	}
	return f, nil
}

func (f *symbolFile) read(ctx context.Context) (err error) {
	f.module, err = readModule(f.data)
	if err != nil {
		return err
	}
	if f.data[0] >= 0xfe { // UTF-16, which cannot be read in place
		f.data, err = io.ReadAll(text.Reader(bytes.NewReader(f.data)))
		err = errors.Join(err, f.Close())
		f.region = nil
	}
	if err != nil {
		return err
	}
	return f.index(ctx)
}

// Lookup implements [source.Table].
func (f *symbolFile) Lookup(ctx context.Context, addresses []uint64) (source.Rows, error) {
	queries := make([]query, 0, len(addresses))
	for i, address := range addresses {
		if q, ok := f.place(address); ok {
			q.index = i
			queries = append(queries, q)
		}
	}
	var frames source.Frames
	err := mmap.Guard(func() (err error) {
		frames, err = f.lookUp(ctx, queries, len(addresses))
		return err
	})
	return frames, err
}

// HasLines implements [source.File].
func (f *symbolFile) HasLines() bool { return len(f.functions) > 0 }

// Attempts implements [source.Table]. A symbol file refers to no other.
func (f *symbolFile) Attempts() []symbol.Attempt { return nil }

// Size implements [source.Table].
func (f *symbolFile) Size() int64 {
	entries := 2*len(f.functions) + len(f.publics) + len(f.names.files) + len(f.names.origins) // a function has about one unwind rule
	size := int64(entries) * int64(unsafe.Sizeof(entry{}))
	if f.region == nil {
		size += int64(len(f.data))
	}
	return size
}

// Close implements [source.Table].
func (f *symbolFile) Close() error {
	if f.region == nil {
		return nil
	}
	return f.region.Close()
}
