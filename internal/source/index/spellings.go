package index

import (
	"cmp"
	"context"
	"encoding/binary"
	"hash/crc32"
	"maps"
	"slices"

	"github.com/klauspost/compress/snappy"

	"github.com/profsym/profsym/internal/base/binread"
	"github.com/profsym/profsym/internal/base/mmap"
	"github.com/profsym/profsym/internal/base/parallel"
	"github.com/profsym/profsym/symbol"
)

// With an index, demangling would be four fifths of the work of answering for a C++ program.
// So the index also holds each name as llvm-symbolizer spells it, in a hash table.
const (
	// SpelledStyle is the style of the stored names.
	SpelledStyle = symbol.DemangleLLVM

	slotSize        = 4
	probes          = 16 // a name that finds no slot in so many is not stored
	longestSpelling = 1 << 16
)

func slotOf(name string, slots uint64, table *crc32.Table) uint64 {
	return uint64(crc32.Checksum([]byte(name), table)) % slots
}

// spellings writes the spellings of the strings so far, and returns their hash table.
func (e *encoder) spellings(ctx context.Context) ([]byte, error) {
	names := slices.SortedFunc(maps.Keys(e.strings), func(a, b string) int { return cmp.Compare(e.strings[a], e.strings[b]) })
	packed := make([][]byte, len(names))
	scratch := make([][]byte, parallel.Workers(len(names)))
	err := parallel.Each(ctx, len(names), len(scratch), func(worker, i int) error {
		if spelled := symbol.Demangle(names[i], SpelledStyle); spelled != names[i] && len(spelled) <= longestSpelling {
			scratch[worker] = snappy.Encode(scratch[worker][:cap(scratch[worker])], []byte(spelled))
			packed[i] = slices.Clone(scratch[worker])
		}
		return nil
	})
	slots := uint64(0)
	for _, p := range packed {
		slots += 2 * number(p != nil)
	}
	table, hashes := make([]byte, slots*slotSize), crc32.MakeTable(crc32.Castagnoli)
	for i, name := range names {
		if packed[i] == nil {
			continue
		}
		first := slotOf(name, slots, hashes)
		for probe := range uint64(probes) {
			if slot := table[(first+probe)%slots*slotSize:]; binary.LittleEndian.Uint32(slot) == 0 {
				binary.LittleEndian.PutUint32(slot, e.record(uint64(e.strings[name]), uint64(len(packed[i]))))
				e.body = append(e.body, packed[i]...)
				break
			}
		}
	}
	return table, err
}

// Spelling returns a linkage name in [SpelledStyle], or "" if the index does not hold it soundly.
func (f *File) Spelling(name string) (spelled string) {
	if f.slots.count == 0 {
		return ""
	}
	_ = mmap.Guard(func() error { // the caller demangles the name itself
		d, first := decoder{File: f}, slotOf(name, f.slots.count, f.table)
		for probe := range uint64(probes) {
			slot := binread.New(d.bytes(f.slots.at+(first+probe)%f.slots.count*slotSize, slotSize), false)
			at := uint64(slot.U32())
			if at == 0 {
				break
			}
			if c := d.record(at); d.string(c.ULEB()) == name {
				spelled = unpack(d.counted(at + c.Pos()))
				break
			}
		}
		return nil
	})
	return spelled
}

func unpack(packed []byte) string {
	if size, err := snappy.DecodedLen(packed); err != nil || size > longestSpelling {
		return ""
	}
	spelled, _ := snappy.Decode(nil, packed) // nil after an error
	return binread.View(spelled)
}
