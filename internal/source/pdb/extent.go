package pdb

import (
	"encoding/binary"
	"sort"

	"github.com/profsym/profsym/internal/base/spans"
)

// A public has no size, and a static function has no public. This file finds out how far a public's function surely reaches.

// A contribution is a piece of code from one object file.
type contribution struct {
	start, end uint64
	module     int
	isCOMDAT   bool // it is one function
}

// contributionValue is what a span of file.contributions holds.
func contributionValue(module uint64, isCOMDAT bool) uint64 {
	if isCOMDAT {
		return module<<1 | 1
	}
	return module << 1
}

func (f *file) contributionAt(address uint64) (contribution, bool) {
	span, ok := first(f.contributions, address)
	return contribution{start: span.Low, end: span.High, module: int(span.Value >> 1), isCOMDAT: span.Value&1 != 0}, ok
}

// first returns the span at an address.
func first(table spans.Table, address uint64) (spans.Span, bool) {
	rest := table.From(address)
	if len(rest) == 0 || rest[0].Low > address {
		return spans.Span{}, false
	}
	return rest[0], true
}

// A frameTable is a PDB's data for unwinding: FPO_DATA, FRAMEDATA, or a copy of x64's exception table.
// Its entries are sorted, and begin with an address and a size or an end.
type frameTable struct {
	entries   []byte
	entrySize int
	hasEnds   bool
}

// sizeAt returns the size of the code that begins at an address, or 0.
func (t *frameTable) sizeAt(start uint64) uint64 {
	field := func(entry, at int) uint64 {
		return uint64(binary.LittleEndian.Uint32(t.entries[entry*t.entrySize+at:]))
	}
	count := len(t.entries) / t.entrySize
	i := sort.Search(count, func(i int) bool { return field(i, 0) >= start })
	switch {
	case i == count || field(i, 0) != start:
		return 0
	case t.hasEnds:
		return max(field(i, 4), start) - start
	}
	return field(i, 4)
}

// A leaf is the last function whose code a worker followed.
type leaf struct{ start, size uint64 }

// reaches reports whether an address belongs to the function that starts before it in the same contribution.
func (w *worker) reaches(start, address uint64, within contribution) bool {
	hasImage := w.binary != nil && w.binary.IsPE() && len(w.omap) == 0
	if hasImage {
		own := w.binary.RuntimeFunction(w.base + start)
		other := w.binary.RuntimeFunction(w.base + address)
		if own != 0 || other != 0 {
			return own == other
		}
	}
	if address == start || within.isCOMDAT {
		return true
	}
	for i := range w.frameTables {
		if size := w.frameTables[i].sizeAt(start); size > 0 {
			return address-start < size
		}
	}
	if hasImage && w.leaf.start != start {
		w.leaf = leaf{start, w.binary.LeafSize(w.base+start, within.end-start)}
	}
	return hasImage && address-start < w.leaf.size
}
