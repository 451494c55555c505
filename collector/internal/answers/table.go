package answers

import "unsafe"

// A table holds answers by address. Its map is small and has no pointers, which spares the processor's caches
// and the garbage collector. Lines are only appended, so an answer stays valid. The zero value is empty.
type table struct {
	spans map[uint64]span
	lines []Line
}

// A span is an answer, with its lines in the table's.
type span struct {
	first                    uint32
	count                    uint16 // the sources give at most limit.EntryDepth frames
	hasLines, hasName, isGap bool
}

func (t *table) get(address uint64) (Answer, bool) {
	s, known := t.spans[address]
	return Answer{Lines: t.lines[s.first:][:s.count], HasLines: s.hasLines, HasName: s.hasName, IsGap: s.isGap}, known
}

// add keeps the answer that an address has already.
func (t *table) add(address uint64, a Answer) {
	if _, known := t.spans[address]; known {
		return
	}
	if t.spans == nil {
		t.spans = map[uint64]span{}
	}
	t.spans[address] = span{uint32(len(t.lines)), uint16(len(a.Lines)), a.HasLines, a.HasName, a.IsGap}
	t.lines = append(t.lines, a.Lines...)
}

func (t *table) isEmpty() bool { return len(t.spans) == 0 }

// size estimates the table's memory, without that of its functions.
func (t *table) size() int64 {
	const mapSlot = 40 // in a map that has just grown
	return mapSlot*int64(len(t.spans)) + int64(cap(t.lines))*int64(unsafe.Sizeof(Line{}))
}
