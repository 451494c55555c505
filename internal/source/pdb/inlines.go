package pdb

import (
	"errors"
	"sort"

	"github.com/profsym/profsym/internal/base/binread"
)

// The opcodes of binary annotations.
const (
	opEnd = iota
	opCodeOffset
	opChangeCodeOffsetBase
	opChangeCodeOffset
	opChangeCodeLength
	opChangeFile
	opChangeLineOffset
	opChangeLineEndDelta
	opChangeRangeKind
	opChangeColumnStart
	opChangeColumnEndDelta
	opChangeCodeOffsetAndLineOffset
	opChangeCodeLengthAndCodeOffset
	opChangeColumnEnd
)

// maxInlineDepth bounds the frames of one address.
const maxInlineDepth = 1024

// An inlineRange is a piece of an inline site's code with one position, which lies in the inlined function.
type inlineRange struct {
	start, end uint64 // from the procedure's start
	file, line uint32
}

// addInlineSites adds the inlined frames to the answers of the queries, which all lie in one procedure.
func (w *worker) addInlineSites(m *module, procedure *codeRecord, queries []query) error {
	w.overlaps = 0
	// The sites that enclose the current record, as the offsets at which they end.
	open := w.openSites[:0]
	c := binread.At(m.symbols[:min(procedure.end, uint64(len(m.symbols)))], procedure.children, false)
	for c.Len() > 0 {
		if w.overlaps > maxInlineDepth*len(queries) { // or the work would be the product of sites and queries
			return errors.New("its inline sites overlap")
		}
		for len(open) > 0 && open[len(open)-1] <= c.Pos() {
			open = open[:len(open)-1]
		}
		kind, body := nextRecord(&c)
		if kind != symInlineSite && kind != symInlineSite2 {
			continue
		}
		body.Skip(4) // pParent
		end := uint64(body.U32())
		inlinee := body.U32()
		if kind == symInlineSite2 {
			body.Skip(4) // invocations
		}
		enclosing := uint64(0)
		if len(open) > 0 {
			enclosing = open[len(open)-1]
		}
		declared, isDeclared := m.inlinees[inlinee]
		w.ranges = appendRanges(w.ranges[:0], body, declared)
		if len(open) < maxInlineDepth && end >= c.Pos() && w.addSite(m, site{inlinee, isDeclared, procedure.start, enclosing, end}, queries) {
			open = append(open, end)
		} else {
			c.Seek(max(end, c.Pos()))
		}
	}
	w.openSites = open
	return nil
}

// A site is an S_INLINESITE record. The offset of its S_INLINESITE_END identifies it.
type site struct {
	inlinee        uint32
	isDeclared     bool
	procedureStart uint64
	enclosing, end uint64 // enclosing is 0 for the procedure itself
}

// addSite adds a frame to each query that lies in w.ranges and in the enclosing site, and reports whether there was one.
func (w *worker) addSite(m *module, s site, queries []query) (found bool) {
	var callee *function
	var reached uint64 // ranges that overlap are cut, so that each query is looked at once
	for _, r := range w.ranges {
		start := s.procedureStart + max(r.start, reached)
		reached = max(reached, r.end)
		first := sort.Search(len(queries), func(i int) bool { return queries[i].address >= start })
		for i := first; i < len(queries) && queries[i].address < s.procedureStart+r.end; i++ {
			q := &queries[i]
			if q.site != s.enclosing {
				w.overlaps++
				continue
			}
			if callee == nil {
				callee = w.inlinee(w.globalID(m, s.inlinee))
			}
			inner := frame{function: callee, caller: w.answers[q.index].innermost}
			if s.isDeclared { // without a declaration, the annotations count from nothing
				inner.file = w.cachedFileName(m, r.file)
				inner.line = realLine(r.line)
			}
			w.answers[q.index].innermost = w.frames.add(inner)
			q.site = s.end
		}
	}
	return callee != nil
}

// inlinee returns the function with an index in the IPI stream.
func (w *worker) inlinee(index uint32) *function {
	known := w.inlinees[index]
	if known == nil {
		name := w.inlineeName(index)
		known = w.functions.add(function{linkageName: name, name: name})
		w.inlinees[index] = known
	}
	return known
}

// appendRanges runs the binary annotations of an inline site.
func appendRanges(ranges []inlineRange, c binread.Cursor, declared declaration) []inlineRange {
	var offset uint64
	file := declared.file
	line := declared.line
	isOpen := false // the last range ends where the next one starts
	begin := func(delta uint32) {
		offset += uint64(delta)
		if isOpen {
			ranges[len(ranges)-1].end = offset
		}
		ranges = append(ranges, inlineRange{start: offset, end: offset, file: file, line: line})
		isOpen = true
	}
	for c.Len() > 0 {
		opcode := compressed(&c)
		operand := compressed(&c)
		switch opcode {
		case opCodeOffset:
			offset = uint64(operand)
		case opChangeCodeOffsetBase:
			if operand != 0 { // what follows lies in separated code
				return ranges
			}
		case opChangeCodeOffset:
			begin(operand)
		case opChangeCodeLength:
			offset += uint64(operand)
			if isOpen {
				ranges[len(ranges)-1].end = offset
			}
			isOpen = false
		case opChangeFile:
			file = operand
		case opChangeLineOffset:
			line += signed(operand)
		case opChangeCodeOffsetAndLineOffset:
			line += signed(operand >> 4)
			begin(operand & 0xf)
		case opChangeCodeLengthAndCodeOffset: // unlike opChangeCodeLength, the length does not move the offset
			begin(compressed(&c))
			ranges[len(ranges)-1].end = offset + uint64(operand)
			isOpen = false
		case opChangeLineEndDelta, opChangeRangeKind, opChangeColumnStart, opChangeColumnEndDelta, opChangeColumnEnd:
		default: // opEnd, or damage
			return ranges
		}
	}
	return ranges
}

// compressed reads a big-endian number of one, two or four bytes, whose top bits tell which.
func compressed(c *binread.Cursor) uint32 {
	first := uint32(c.U8())
	switch {
	case first < 0x80:
		return first
	case first < 0xc0:
		return first&0x3f<<8 | uint32(c.U8())
	}
	return first&0x1f<<24 | uint32(c.U8())<<16 | uint32(c.U8())<<8 | uint32(c.U8())
}

// signed decodes a number that has its sign in bit 0, to be added with wrap-around.
func signed(operand uint32) uint32 {
	if operand&1 != 0 {
		return -(operand >> 1)
	}
	return operand >> 1
}
