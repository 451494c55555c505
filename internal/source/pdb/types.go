package pdb

import (
	"sort"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/profsym/profsym/internal/base/binread"
)

// The kinds of type record.
const (
	leafClass      = 0x1504
	leafStructure  = 0x1505
	leafUnion      = 0x1506
	leafEnum       = 0x1507
	leafInterface  = 0x1519
	leafFuncID     = 0x1601
	leafMFuncID    = 0x1602
	leafSubstrList = 0x1604
	leafStringID   = 0x1605
	leafClass2     = 0x1608
	leafStructure2 = 0x1609
	leafUnion2     = 0x160a
	leafInterface2 = 0x160b
)

// maxName bounds a name that is joined from several records.
const maxName = 64 << 10

// A typeStream is the TPI or the IPI stream. Its hash stream gives the offset of a record in about every 8 KiB,
// so only the pieces that are asked for are read.
type typeStream struct {
	stream stream
	pieces []typePiece
	size   *atomic.Int64
}

type typePiece struct {
	first    uint32 // the type index of its first record
	from, to uint64

	once    sync.Once
	data    []byte
	offsets []uint32 // of each record in data
}

// open reads the header. A stream that is absent or damaged has no records.
func (t *typeStream) open(container *msf, number uint32, size *atomic.Int64) {
	t.stream = container.stream(number)
	t.size = size
	c := t.stream.cursorAt(0, 56)
	c.Skip(4) // Version
	start := uint64(c.U32())
	first := c.U32()
	c.Skip(4) // TypeIndexEnd
	end := start + uint64(c.U32())
	hashes := container.stream(uint32(c.U16()))
	c.Seek(40) // IndexOffsetBuffer
	hints := hashes.cursorAt(uint64(c.U32()), uint64(c.U32()))
	t.pieces = append(make([]typePiece, 0, 1+hints.Len()/8), typePiece{first: first, from: start, to: end})
	for hints.Len() >= 8 {
		index := hints.U32()
		offset := start + uint64(hints.U32())
		if last := &t.pieces[len(t.pieces)-1]; index > last.first && offset > last.from && offset < end {
			last.to = offset
			t.pieces = append(t.pieces, typePiece{first: index, from: offset, to: end})
		}
	}
}

// record returns the record with a type index. Its kind is 0 if there is none.
func (t *typeStream) record(index uint32) (kind uint16, body binread.Cursor) {
	next := sort.Search(len(t.pieces), func(i int) bool { return t.pieces[i].first > index })
	if next == 0 {
		return 0, body
	}
	piece := &t.pieces[next-1]
	piece.once.Do(func() {
		piece.data = t.stream.read(piece.from, piece.to-piece.from)
		for c := binread.New(piece.data, false); c.Len() > 0; c.Skip(uint64(c.U16())) {
			piece.offsets = append(piece.offsets, uint32(c.Pos()))
		}
		t.size.Add(t.stream.heapSize(piece.data) + 4*int64(len(piece.offsets)))
	})
	if uint64(index-piece.first) >= uint64(len(piece.offsets)) {
		return 0, body
	}
	c := binread.At(piece.data, uint64(piece.offsets[index-piece.first]), false)
	return nextRecord(&c)
}

// inlineeName returns the qualified name of the function with an index in the IPI stream, or "".
func (f *file) inlineeName(index uint32) string {
	kind, body := f.ids.record(index)
	parent := body.U32()
	body.Skip(4) // type
	name := binread.View(body.CString())
	var scope string
	switch kind {
	case leafFuncID:
		scope = f.stringID(parent)
	case leafMFuncID:
		scope = f.className(parent)
	default:
		return ""
	}
	switch name { // MSVC's words for what a procedure's name spells out
	case "{ctor}":
		name = lastComponent(scope)
	case "{dtor}":
		name = "~" + lastComponent(scope)
	}
	if scope == "" || name == "" {
		return name
	}
	return scope + "::" + name
}

// lastComponent returns a class's name without the scopes around it.
func lastComponent(qualified string) string {
	depth := 0
	for i := len(qualified) - 1; i > 0; i-- {
		switch qualified[i] {
		case '>':
			depth++
		case '<':
			depth--
		case ':':
			if depth == 0 {
				return qualified[i+1:]
			}
		}
	}
	return qualified
}

// stringID returns the text of an LF_STRING_ID record. A long one has its start in a list of further ones.
func (f *file) stringID(index uint32) string {
	listIndex, end := f.stringPart(index)
	kind, list := f.ids.record(listIndex)
	if kind != leafSubstrList {
		return end
	}
	var whole strings.Builder
	for count := list.U32(); count > 0 && list.Len() > 0 && whole.Len() < maxName; count-- {
		_, part := f.stringPart(list.U32())
		if part == "" {
			break
		}
		whole.WriteString(part)
	}
	return whole.String() + end
}

func (f *file) stringPart(index uint32) (list uint32, text string) {
	kind, body := f.ids.record(index)
	if kind != leafStringID {
		return 0, ""
	}
	list = body.U32()
	return list, binread.View(body.CString())
}

// className returns the qualified name of the class with an index in the TPI stream, or "".
func (f *file) className(index uint32) string {
	kind, body := f.types.record(index)
	switch kind {
	case leafClass, leafStructure, leafInterface:
		body.Skip(16) // count, property, field, derived, vshape
		skipNumeric(&body)
	case leafUnion:
		body.Skip(8) // count, property, field
		skipNumeric(&body)
	case leafEnum: // Rust's have methods
		body.Skip(12)
	case leafClass2, leafStructure2, leafInterface2:
		body.Skip(16)      // property, field, derived, vshape
		skipNumeric(&body) // count
		skipNumeric(&body)
	case leafUnion2:
		body.Skip(8)       // property, field
		skipNumeric(&body) // count
		skipNumeric(&body)
	default:
		return ""
	}
	return binread.View(body.CString())
}

// skipNumeric passes over a numeric leaf, such as a class's size.
func skipNumeric(c *binread.Cursor) {
	switch leaf := c.U16(); {
	case leaf < 0x8000: // it is the value
	case leaf == 0x8000: // LF_CHAR
		c.Skip(1)
	case leaf <= 0x8002: // LF_SHORT, LF_USHORT
		c.Skip(2)
	case leaf <= 0x8004: // LF_LONG, LF_ULONG
		c.Skip(4)
	case leaf == 0x8009, leaf == 0x800a: // LF_QUADWORD, LF_UQUADWORD
		c.Skip(8)
	default:
		c.Fail()
	}
}
