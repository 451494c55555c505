// Package gsym names addresses from LLVM's GSYM files, of versions 1 and 2.
//
// The names of records and fields are those of LLVM's DebugInfo/GSYM.
package gsym

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/profsym/profsym/internal/base/mmap"
	"github.com/profsym/profsym/internal/locate"
	"github.com/profsym/profsym/internal/object"
	"github.com/profsym/profsym/internal/source"
	"github.com/profsym/profsym/symbol"
)

// isSegment tells the files that llvm-gsymutil --segment-size writes, which are named after their first addresses.
func isSegment(path string) bool {
	rest := strings.TrimRight(path, "0123456789abcdef")
	return rest != path && strings.HasSuffix(rest, "-0x")
}

// Format returns GSYM's row among the formats of symbol files.
func Format() source.Format {
	return source.Format{
		Role: symbol.RoleGSYM, Paths: paths, Identify: identify, Open: open, Beside: true, AskedFirst: true,
		IDOf:   func(file *object.File) symbol.BuildID { return file.BuildID },
		IsPart: isSegment,
	}
}

func paths(name string, _ symbol.BuildID) []string {
	if name == "" {
		return nil
	}
	return []string{strings.TrimSuffix(name, ".gsym") + ".gsym"}
}

// identify finds the ID in the head, where both versions have it.
func identify(_ string, head []byte) []symbol.BuildID {
	t, _ := readTables(head) // the tables reach further
	if t.id == "" {
		return nil
	}
	return []symbol.BuildID{t.id}
}

type file struct {
	tables
	path     string
	region   *mmap.Region
	binary   *object.File // may be nil
	hasLines bool

	firstDamaged atomic.Int64 // the lowest index of a function that could not be read, or count
}

func open(_ context.Context, path string, binary *object.File) (source.File, error) {
	region, _, err := mmap.Open(path)
	if err != nil {
		return nil, err
	}
	f := &file{path: path, region: region, binary: binary}
	if err := mmap.Guard(func() error { return f.read(region.Data) }); err != nil {
		return nil, errors.Join(err, region.Close())
	}
	return f, nil
}

func (f *file) read(data []byte) (err error) {
	f.tables, err = readTables(data)
	f.firstDamaged.Store(int64(f.count))
	for i := 0; i < f.count && !f.hasLines; i++ {
		info, _ := f.functionInfo(i) // a lookup reports the damage
		f.hasLines = info.lines.Len() > 0
	}
	return err
}

// LinkAddress implements [source.Layout]. The file has no segments, but llvm-gsymutil makes the binary's lowest address its base.
func (f *file) LinkAddress(m *symbol.Mapping, value uint64) (address uint64, ok bool) {
	if m.Space == symbol.LinkTime || m.Space == symbol.RelativePC && m.Limit != 0 {
		return value, true
	}
	var low, high uint64
	err := mmap.Guard(func() error {
		if f.count > 0 {
			last, _ := f.functionInfo(f.count - 1)
			low = f.start(0) - f.base
			high = last.start + max(last.size, 1) - f.base
		}
		return nil
	})
	switch {
	case err != nil || low == 0: // another writer has taken the first function for the base
		return 0, false
	case m.Space == symbol.RunTime && !isSegment(f.path):
		shift, known := source.CodeShift(m, low, high)
		return f.base + value - m.Start + m.Offset - m.StartOffset + shift, known
	}
	return f.base + value, m.Space == symbol.ModuleOffset || m.Space == symbol.RelativePC
}

// HasLines implements [source.File].
func (f *file) HasLines() bool { return f.hasLines }

func (f *file) noteDamage(index int) {
	for known := f.firstDamaged.Load(); int64(index) < known; known = f.firstDamaged.Load() {
		f.firstDamaged.CompareAndSwap(known, int64(index))
	}
}

// Attempts implements [source.Table].
func (f *file) Attempts() []symbol.Attempt {
	index := f.firstDamaged.Load()
	if index == int64(f.count) {
		return nil
	}
	return []symbol.Attempt{locate.Failure(f.path, symbol.RoleGSYM, fmt.Errorf("function %d is damaged or cut off", index))}
}

// Size implements [source.Table]. All is read in place.
func (f *file) Size() int64 { return 0 }

// Close implements [source.Table].
func (f *file) Close() error { return f.region.Close() }
