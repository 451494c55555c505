package gsym

import (
	"github.com/profsym/profsym/internal/base/binread"
	"github.com/profsym/profsym/internal/base/spans"
)

// The values of InfoType. Those of merged functions and call sites are passed over.
const (
	infoEndOfList = iota
	infoLineTable
	infoInline
)

// A functionInfo is a FunctionInfo record.
type functionInfo struct {
	start, size    uint64 // a symbol without a size has 0
	name           uint64
	lines, inlines binread.Cursor
}

func (t *tables) functionInfo(index int) (info functionInfo, ok bool) {
	const maxChunks = 64
	c := binread.At(t.functions, t.number(t.offsets, t.offsetSize, index), t.bigEndian)
	info.start = t.start(index)
	info.size = uint64(c.U32())
	info.name = c.Uint(t.offsetSize)
	for range maxChunks {
		kind := c.U32()
		chunk := c.Sub(uint64(c.U32()))
		switch kind {
		case infoEndOfList:
			return info, !c.Failed()
		case infoLineTable:
			info.lines = chunk
		case infoInline:
			info.inlines = chunk
		}
	}
	return info, false
}

// A position is a place in source code. File 0 is none.
type position struct{ file, line uint32 }

// The opcodes of a line table.
const (
	opEndSequence = iota
	opSetFile
	opAdvancePC
	opAdvanceLine
	opFirstSpecial
)

// findLines runs a function's line table, and gives each of the sorted addresses the last row at or below it.
func findLines(info *functionInfo, addresses []uint64, found []position) (ok bool) {
	c := info.lines
	if c.Len() == 0 {
		return true
	}
	minDelta := c.SLEB()
	lineRange := c.SLEB() - minDelta + 1
	address := info.start
	row := position{file: 1, line: uint32(c.ULEB())}
	var last position
	next := 0
	for op := c.U8(); op != opEndSequence && lineRange > 0 && next < len(addresses); op = c.U8() {
		switch op {
		case opSetFile:
			row.file = uint32(c.ULEB())
			continue
		case opAdvanceLine:
			row.line += uint32(c.SLEB())
			continue
		case opAdvancePC:
			address += c.ULEB()
		default:
			special := int64(op - opFirstSpecial)
			row.line += uint32(minDelta + special%lineRange)
			address += uint64(special / lineRange)
		}
		for ; next < len(addresses) && addresses[next] < address; next++ {
			found[next] = last
		}
		last = row
	}
	if c.Failed() || lineRange <= 0 {
		return false
	}
	for ; next < len(addresses); next++ {
		found[next] = last
	}
	return true
}

// maxInlineDepth bounds the frames of one address.
const maxInlineDepth = 1024

// A call is an InlineInfo record that holds one of the addresses.
type call struct {
	name   uint64
	from   position // in the caller
	caller int      // its index, or noCall
}

const noCall = -1

// An inlineWalk finds the innermost call of each of the sorted addresses of one function.
type inlineWalk struct {
	*tables
	c         binread.Cursor
	addresses []uint64
	innermost []int // for each address
	calls     []call
	overlaps  int // how often a range has held an address that lies in another call
}

// record reads an InlineInfo and its children. It reports false at the end of a list of them.
func (w *inlineWalk) record(base uint64, caller, depth int) bool {
	const unreached = noCall - 1 // the caller of records whose own holds none of the addresses
	count := w.c.ULEB()
	if count == 0 {
		return false
	}
	self := unreached
	var first, reached uint64 // ranges that overlap are cut, so that each address is looked at once
	for i := uint64(0); i < count && !w.c.Failed(); i++ {
		start := base + w.c.ULEB()
		end := start + w.c.ULEB()
		if i == 0 {
			first = start
		}
		if caller != unreached && w.claim(max(start, reached), end, caller) {
			self = len(w.calls)
		}
		reached = max(reached, end)
	}
	hasChildren := w.c.U8() != 0
	inlined := call{name: w.c.Uint(w.offsetSize), from: position{uint32(w.c.ULEB()), uint32(w.c.ULEB())}, caller: caller}
	if self != unreached {
		w.calls = append(w.calls, inlined)
	}
	if depth > maxInlineDepth {
		w.c.Fail()
	}
	for hasChildren {
		hasChildren = w.record(first, self, depth+1)
	}
	return true
}

// claim moves the addresses of a range from a caller to the call that comes next in w.calls, and reports whether there were any.
func (w *inlineWalk) claim(start, end uint64, caller int) (found bool) {
	for i := spans.Search(w.addresses, start); i < len(w.addresses) && w.addresses[i] < end; i++ {
		if w.innermost[i] == caller {
			w.innermost[i] = len(w.calls)
			found = true
		} else {
			w.overlaps++
		}
	}
	if w.overlaps > maxInlineDepth*len(w.addresses) { // or the work would be the product of records and addresses
		w.c.Fail()
	}
	return found
}
