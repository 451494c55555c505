package gopcln

import (
	"math"
	"sort"

	"github.com/profsym/profsym/internal/base/binread"
	"github.com/profsym/profsym/internal/base/limit"
	"github.com/profsym/profsym/symbol"
)

const (
	indexEntrySize = 8 // runtime.functab
	inlineIndexes  = 2 // PCDATA_InlTreeIndex
	inlineTree     = 3 // FUNCDATA_InlTree
	noFuncData     = 1<<32 - 1
)

// function holds what we use of runtime._func.
type function struct {
	name, startLine                   uint32
	stackSizes, files, lines, inlines uint32 // offsets of pc-value tables; 0 is none
	unit                              uint32 // where its files begin in unitFiles
	tree                              uint32 // offset into funcData
	flags                             uint8
}

// inlinedCall holds what we use of runtime.inlinedCall.
type inlinedCall struct {
	name, startLine uint32
	callOffset      uint32 // of an instruction that has the call's position
}

// AppendFrames appends the frames at a link-time address, innermost first. It appends nothing for
// padding, for C code and where the tables are damaged. The strings are views of the file, so call
// it under mmap.Guard. A nil table knows no address.
func (t *Table) AppendFrames(dst []symbol.Frame, linkAddress uint64) []symbol.Frame {
	f, offset := t.functionAt(linkAddress)
	before := len(dst)
	at := offset
	inner := int32(math.MaxInt32) // the node of the frame before
	for range limit.EntryDepth {
		line := t.value(f.lines, at)
		if line < 0 {
			break
		}
		frame := symbol.Frame{File: t.file(&f, at), Line: int(line)}
		node := t.value(f.inlines, at)
		if node < 0 {
			frame.LinkageName = t.name(f.name)
			if frame.LinkageName == "" {
				break
			}
			frame.Function = frame.LinkageName
			frame.Offset = offset
			frame.StartFile = t.file(&f, 0)
			frame.StartLine = int(f.startLine)
			return append(dst, frame)
		}
		call, ok := t.inlinedCall(&f, node)
		frame.LinkageName = t.name(call.name)
		// A call comes before those inlined into it, so the walk cannot loop.
		if !ok || frame.LinkageName == "" || node >= inner {
			break
		}
		frame.Function = frame.LinkageName
		frame.StartFile = frame.File
		frame.StartLine = int(call.startLine)
		dst = append(dst, frame)
		at = uint64(call.callOffset)
		inner = node
	}
	return dst[:before]
}

// Stack is what the runtime knows of the stack frame at an address.
type Stack struct {
	Function string // the one whose code it is; a view of the file
	Size     int    // how far the stack pointer has moved since its entry
	Flags    uint8  // abi.FuncFlag
}

// StackAt describes the stack frame at a link-time address. It reports false where AppendFrames finds no Go code.
func (t *Table) StackAt(linkAddress uint64) (Stack, bool) {
	f, offset := t.functionAt(linkAddress)
	size := t.value(f.stackSizes, offset)
	if size < 0 {
		return Stack{}, false
	}
	return Stack{Function: t.name(f.name), Size: int(size), Flags: f.flags}, true
}

// functionAt returns the function around an address, and the offset into it. Elsewhere it returns one without tables.
func (t *Table) functionAt(linkAddress uint64) (function, uint64) {
	if t == nil {
		return function{}, 0
	}
	offset := linkAddress - t.text
	if offset < t.entry(0) || offset >= t.entry(t.count) {
		return function{}, 0
	}
	index := sort.Search(t.count, func(i int) bool { return t.entry(i+1) > offset })
	return t.function(index), offset - t.entry(index)
}

func (t *Table) word(table []byte, offset uint64) uint32 {
	c := binread.At(table, offset, t.bigEndian)
	return c.U32()
}

// entry returns where a function starts, counted from text. The one after the last marks the end.
func (t *Table) entry(index int) uint64 {
	return uint64(t.word(t.functions, uint64(index)*indexEntrySize))
}

// function reads a record. One that is cut off has no tables.
func (t *Table) function(index int) function {
	c := binread.At(t.functions, uint64(t.word(t.functions, uint64(index)*indexEntrySize+4)), t.bigEndian)
	c.Skip(4) // entry
	f := function{name: c.U32(), tree: noFuncData}
	c.Skip(8)              // argument size, deferreturn
	f.stackSizes = c.U32() // pcsp
	f.files = c.U32()      // pcfile
	f.lines = c.U32()      // pcln
	tableCount := c.U32()
	f.unit = c.U32()
	if t.hasStartLine {
		f.startLine = c.U32()
	}
	c.Skip(1) // funcID
	f.flags = c.U8()
	c.Skip(1) // padding
	dataCount := c.U8()
	tables := c.Bytes(4 * uint64(tableCount))
	f.inlines = t.word(tables, 4*inlineIndexes)
	if dataCount > inlineTree {
		c.Skip(4 * inlineTree)
		f.tree = c.U32()
	}
	if c.Failed() {
		return function{}
	}
	return f
}

func (t *Table) inlinedCall(f *function, node int32) (call inlinedCall, ok bool) {
	size, nameAt := uint64(20), uint64(12)
	if t.hasStartLine {
		size, nameAt = 16, 4
	}
	c := binread.At(t.funcData, uint64(f.tree)+uint64(node)*size+nameAt, t.bigEndian)
	call.name = c.U32()
	call.callOffset = c.U32()
	if t.hasStartLine {
		call.startLine = c.U32()
	}
	return call, f.tree != noFuncData && !c.Failed()
}

// value returns what a value table holds at an offset into its function, or -1 past its end.
// The table is pairs of a change in value and the length of code that has the new value.
func (t *Table) value(table uint32, offset uint64) int32 {
	if table == 0 {
		return -1
	}
	c := binread.At(t.values, uint64(table), false)
	value := int32(-1)
	var end uint64
	for {
		change := uint32(c.ULEB())
		if change == 0 && end != 0 {
			return -1
		}
		value += int32(-(change & 1) ^ change>>1) // zigzag: bit 0 is the sign
		end += c.ULEB() * t.quantum
		if offset < end {
			return value
		}
		if c.Failed() {
			return -1
		}
	}
}

// name returns the name that starts at an offset, or "" if none does.
func (t *Table) name(offset uint32) string {
	if uint64(offset) >= uint64(len(t.names)) || offset > 0 && t.names[offset-1] != 0 {
		return ""
	}
	return binread.View(binread.StringAt(t.names, uint64(offset)))
}

func (t *Table) file(f *function, offset uint64) string {
	number := t.value(f.files, offset)
	c := binread.At(t.unitFiles, 4*(uint64(f.unit)+uint64(number)), t.bigEndian)
	at := c.U32()
	if number >= 0 && !c.Failed() {
		return binread.View(binread.StringAt(t.fileNames, uint64(at)))
	}
	return ""
}
