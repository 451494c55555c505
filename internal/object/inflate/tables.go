package inflate

import (
	"errors"
	"math/bits"
)

// An entry of a decoding table says what the bits that index it begin with. By byte, lowest first:
//
//	literal      size       size       the literal  0
//	length       size       0          0            the length, 32 at most
//	long length  size+kind  0          code size    the least length, less 3
//	distance     size       code size  the least distance
//	link         kind       0          where the table for the following bits begins
//	stop         size+kind  0          1 for the end of the block, 0 for an invalid code
//
// Size counts the bits of the code and its extra bits. So a length reads as a literal of no bits, and
// a literal as a length of 0, which lets the fast loops treat both alike without a branch.
type entry uint32

// The kinds of entry that the fast loops must branch for.
const (
	kindMask   entry = 3 << 6
	stop       entry = 1 << 6
	longLength entry = 2 << 6
	link       entry = 3 << 6

	endOfBlock entry = 1 << 16
)

func (e entry) kind() entry         { return e & kindMask }
func (e entry) size() uint64        { return uint64(e) & 63 }
func (e entry) literalSize() uint64 { return uint64(e>>8) & 63 }
func (e entry) literal() byte       { return byte(e >> 16) }
func (e entry) length() int         { return int(e >> 24) }

// fullLength is length for a long one too. Like distance, it takes the bits that begin with the code.
func (e entry) fullLength(bits uint64) int {
	if e.kind() == longLength {
		return e.length() + minLength + int(bits&(1<<e.size()-1)>>(e>>16&63))
	}
	return e.length()
}

func (e entry) distance(bits uint64) int {
	return int(e>>16) + int(bits&(1<<e.size()-1)>>(e>>8&63))
}

const (
	maxCodeSize     = 15
	litlenSymbols   = 288
	distanceSymbols = 32
	minLength       = 3
	maxLength       = 258
	maxShortLength  = 32
	maxDistance     = 32 << 10

	// A code longer than these goes through a link to a second table, which holds two codes or more.
	litlenBits   = 11
	distanceBits = 8
)

// tables decode the symbols of one block.
type tables struct {
	litlen    [1<<litlenBits + litlenSymbols/2<<(maxCodeSize-litlenBits)]entry
	distances [1<<distanceBits + distanceSymbols/2<<(maxCodeSize-distanceBits)]entry
}

func (t *tables) litlenAt(bits uint64) entry {
	e := t.litlen[bits%(1<<litlenBits)]
	if e.kind() == link {
		return t.litlen[uint64(e>>16)+bits%(1<<maxCodeSize)>>litlenBits]
	}
	return e
}

func (t *tables) distanceAt(bits uint64) entry {
	e := t.distances[bits%(1<<distanceBits)]
	if e.kind() == link {
		return t.distances[uint64(e>>16)+bits%(1<<maxCodeSize)>>distanceBits]
	}
	return e
}

func literalEntry(symbol, size entry) entry { return symbol<<16 | size<<8 | size }

// litlenEntry returns the entry of a symbol whose code has a size. RFC 1951, section 3.2.5, lists the values.
func litlenEntry(symbol, size entry) entry {
	switch n := symbol - 257; {
	case symbol < 256:
		return literalEntry(symbol, size)
	case symbol == 256:
		return stop | endOfBlock | size
	case n < 8:
		return (minLength+n)<<24 | size
	case n < 28:
		extra := n/4 - 1
		return (4+n%4)<<extra<<24 | size<<16 | longLength | (size + extra)
	case n == 28:
		return (maxLength-minLength)<<24 | size<<16 | longLength | size
	}
	return stop
}

func distanceEntry(symbol, size entry) entry {
	switch {
	case symbol < 4:
		return (1+symbol)<<16 | size<<8 | size
	case symbol < 30:
		extra := symbol/2 - 1
		return (1+(2+symbol%2)<<extra)<<16 | size<<8 | (size + extra)
	}
	return stop
}

var errCodeSizes = errors.New("invalid code lengths")

// buildTable fills a table for the canonical code whose symbols have the given sizes.
func buildTable(table []entry, tableBits int, sizes []uint8, entryOf func(symbol, size entry) entry) error {
	var ends [maxCodeSize + 1]int // of each size in sorted, once that is filled
	for _, size := range sizes {
		ends[size&maxCodeSize]++
	}
	var longest, position int
	unused := 1 << maxCodeSize // of the codes of the longest size
	for size, count := range ends {
		if size > 0 && count > 0 {
			longest = size
			unused -= count << (maxCodeSize - size)
		}
		ends[size] = position
		position += count
	}
	// A code must be complete, unless it has one symbol or none.
	if unused < 0 || unused > 0 && longest > 1 {
		return errCodeSizes
	}
	var sorted [litlenSymbols]uint16
	for symbol, size := range sizes {
		sorted[ends[size&maxCodeSize]] = uint16(symbol)
		ends[size&maxCodeSize]++
	}

	// The stream has a code's first bit lowest, so a table for one more bit is the table twice.
	table[0] = stop
	code := 0
	linked := -1 // the entry that links to the current second table
	second := 0  // where that table begins
	secondSize := 1 << (maxCodeSize - tableBits)
	free := 1 << tableBits // where the next one will begin
	foldable := make([]int, 0, 8)
	for size := 1; size <= max(tableBits, longest); size++ {
		if size <= tableBits {
			copy(table[1<<(size-1):], table[:1<<(size-1)])
		}
		for _, symbol := range sorted[ends[size-1]:ends[size]] {
			index := int(bits.Reverse16(uint16(code)) >> (16 - size))
			e := entryOf(entry(symbol), entry(size))
			code++
			if size <= tableBits {
				table[index] = e
				if e.kind() == longLength && e.size() <= uint64(tableBits) && e.fullLength(^uint64(0)) <= maxShortLength {
					foldable = append(foldable, index)
				}
				continue
			}
			if first := index & (1<<tableBits - 1); first != linked {
				linked = first
				second = free
				free += secondSize
				table[first] = entry(second<<16) | link
			}
			for i := index >> tableBits; i < secondSize; i += 1 << (size - tableBits) {
				table[second+i] = e
			}
		}
		code <<= 1
	}
	for _, index := range foldable {
		foldExtraBits(table[:1<<tableBits], index)
	}
	return nil
}

// foldExtraBits gives a length whose extra bits lie within the index an entry for each of their values.
func foldExtraBits(table []entry, first int) {
	e := table[first]
	for i := first; i < len(table); i += 1 << (e >> 16 & 63) {
		table[i] = entry(e.fullLength(uint64(i)))<<24 | entry(e.size())
	}
}

func (t *tables) build(litlenSizes, distanceSizes []uint8) error {
	if err := buildTable(t.litlen[:], litlenBits, litlenSizes, litlenEntry); err != nil {
		return err
	}
	return buildTable(t.distances[:], distanceBits, distanceSizes, distanceEntry)
}
