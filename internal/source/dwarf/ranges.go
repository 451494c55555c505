package dwarf

import (
	"errors"
	"fmt"

	"github.com/profsym/profsym/internal/base/binread"
	"github.com/profsym/profsym/internal/object"
)

// An extent is the addresses from low up to high.
type extent struct{ low, high uint64 }

// codeExtent returns the addresses between which a file's code lies.
func codeExtent(o *object.File) extent {
	code := extent{low: ^uint64(0)}
	for _, s := range o.Sections {
		if s.Executable && s.Size > 0 {
			code = extent{min(code.low, s.Addr), max(code.high, s.Addr+s.Size)}
		}
	}
	if code.high == 0 {
		return extent{1, ^uint64(0) - 1}
	}
	return code
}

// holds reports whether an address is inside. Linkers leave the code that they drop at address 0, 1
// or -1 with its full length, where it may overlap live code: only its start address shows that.
func (e extent) holds(address uint64) bool { return address >= e.low && address < e.high }

// appendRanges appends the address ranges of an entry (section 2.17), except those of dropped code.
func (u *unit) appendRanges(list []extent, e *entry) []extent {
	if e.has(atRanges) {
		v := e.values[atRanges]
		if u.version == 5 {
			return u.appendRangeList(list, v)
		}
		if u.skeleton != nil {
			v.number += u.skeleton.root.number(atGNURangesBase)
		}
		return u.appendOldRanges(list, v.number)
	}
	if !e.has(atLowPC) || !e.has(atHighPC) {
		return list
	}
	low := u.address(e.values[atLowPC])
	high := e.values[atHighPC]
	if high.isAddress() {
		return u.appendLive(list, low, u.address(high))
	}
	return u.appendLive(list, low, low+high.number)
}

func (u *unit) appendLive(list []extent, low, high uint64) []extent {
	if low < high && u.data.code.holds(low) {
		return append(list, extent{low, high})
	}
	return list
}

func (u *unit) listAt(section *object.Section, offset uint64) binread.Cursor {
	data, err := section.Data()
	if err != nil {
		u.fail(err)
	}
	return binread.At(data, offset, u.file.bigEndian)
}

var errRangesCut = errors.New("a range list runs past the end of its section")

// appendOldRanges reads a list of .debug_ranges, as versions 2 to 4 have them.
func (u *unit) appendOldRanges(list []extent, offset uint64) []extent {
	c := u.listAt(u.outer().file.ranges, offset)
	base := u.baseAddress
	live := true
	selector := ^uint64(0) >> (64 - 8*u.addrSize) // the largest address marks a base address selection entry
	for {
		low := c.Uint(u.addrSize)
		high := c.Uint(u.addrSize)
		switch {
		case c.Failed():
			u.fail(errRangesCut)
			return list
		case low == 0 && high == 0:
			return list
		case low == selector: // LLVM selects base 0 to go back to absolute addresses
			base = high
			live = high == 0 || u.data.code.holds(high)
		case live:
			list = u.appendLive(list, base+low, base+high)
		}
	}
}

// appendRangeList reads a list of .debug_rnglists (section 2.17.3).
func (u *unit) appendRangeList(list []extent, v value) []extent {
	const ( // DW_RLE_*
		endOfList = iota
		baseAddressx
		startxEndx
		startxLength
		offsetPair
		baseAddress
		startEnd
		startLength
	)
	if v.form == formRnglistx {
		offset, err := u.file.indexed(u.file.rnglists, u.rnglistsBase, v.number, u.offsetSize)
		if err != nil {
			u.fail(fmt.Errorf(".debug_rnglists: %w", err))
			return list
		}
		v.number = u.rnglistsBase + offset
	}
	c := u.listAt(u.file.rnglists, v.number)
	base := u.baseAddress
	live := true
	for u.err == nil {
		var low, high uint64
		kind := c.U8()
		switch kind {
		case endOfList:
			if c.Failed() {
				u.fail(errRangesCut)
			}
			return list
		case baseAddressx:
			base = u.indexedAddress(c.ULEB())
			live = u.data.code.holds(base)
		case baseAddress:
			base = c.Uint(u.addrSize)
			live = u.data.code.holds(base)
		case offsetPair:
			from := c.ULEB()
			to := c.ULEB()
			if live {
				low, high = base+from, base+to
			}
		case startxEndx:
			low = u.indexedAddress(c.ULEB())
			high = u.indexedAddress(c.ULEB())
		case startxLength:
			low = u.indexedAddress(c.ULEB())
			high = low + c.ULEB()
		case startEnd:
			low = c.Uint(u.addrSize)
			high = c.Uint(u.addrSize)
		case startLength:
			low = c.Uint(u.addrSize)
			high = low + c.ULEB()
		default:
			u.fail(fmt.Errorf("unknown kind %d of range", kind))
		}
		list = u.appendLive(list, low, high)
	}
	return list
}
