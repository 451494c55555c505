package index

import (
	"context"
	"encoding/binary"
	"hash/crc32"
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

// A storedName is a string and its offset.
type storedName struct {
	text string
	at   uint32
}

// spellings writes the spellings of the names so far, and then their hash table.
func (e *encoder) spellings(ctx context.Context) (array, error) {
	slots := 2 * uint64(len(e.names))
	table, hashes := make([]byte, slots*slotSize), crc32.MakeTable(crc32.Castagnoli)
	for names := range slices.Chunk(e.names, 1<<14) {
		packed, err := spell(ctx, names)
		if err != nil {
			return array{}, err
		}
		for i, name := range names {
			first := slotOf(name.text, slots, hashes)
			for probe := uint64(0); probe < probes && packed[i] != nil; probe++ {
				if slot := table[(first+probe)%slots*slotSize:]; binary.LittleEndian.Uint32(slot) == 0 {
					binary.LittleEndian.PutUint32(slot, e.record(uint64(name.at), uint64(len(packed[i]))))
					e.body = append(e.body, packed[i]...)
					break
				}
			}
		}
		e.flushPages()
	}
	place := array{uint64(e.offset()), slots}
	e.body = append(e.body, table...)
	return place, nil
}

// spell demangles and compresses names in parallel. One that is not worth storing gets nil.
func spell(ctx context.Context, names []storedName) ([][]byte, error) {
	packed := make([][]byte, len(names))
	scratch := make([][]byte, parallel.Workers(len(names)))
	return packed, parallel.Each(ctx, len(names), len(scratch), func(worker, i int) error {
		if spelled := symbol.Demangle(names[i].text, SpelledStyle); spelled != names[i].text && len(spelled) <= longestSpelling {
			scratch[worker] = snappy.Encode(scratch[worker][:cap(scratch[worker])], []byte(spelled))
			packed[i] = slices.Clone(scratch[worker])
		}
		return nil
	})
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
