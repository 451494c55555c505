package jit

import (
	"cmp"
	"slices"
	"sort"

	"github.com/profsym/profsym/symbol"
)

// A function is a body, decoded and copied out of the file.
type function struct {
	name  string
	lines []line // sorted
}

// A line is the source position from an offset into a function up to the next line.
type line struct {
	offset                        uint64
	file                          string
	number, column, discriminator int
}

func (f *function) frameAt(offset uint64) symbol.Frame {
	frame := symbol.Frame{LinkageName: f.name, Offset: offset}
	if after := sort.Search(len(f.lines), func(i int) bool { return f.lines[i].offset > offset }); after > 0 {
		l := f.lines[after-1]
		frame.File, frame.Line, frame.Column, frame.Discriminator = l.file, l.number, l.column, l.discriminator
	}
	return frame
}

func (d *dump) decode(b *body) *function {
	const sameFile = "\xff"
	f, c, file := &function{name: string(b.name)}, b.lines, ""
	for count := c.U64(); count > 0; count-- {
		l := line{offset: c.U64() - b.loadedAt - d.lineBias(), number: int(int32(c.U32())), discriminator: int(int32(c.U32()))}
		name := c.CString()
		if c.Failed() {
			break
		}
		if string(name) != sameFile && string(name) != file {
			file = string(name)
		}
		if d.v8 {
			l.column, l.discriminator = l.discriminator, 0
		}
		if l.number > 0 {
			l.file = file
		} else {
			l = line{offset: l.offset}
		}
		f.lines = append(f.lines, l)
	}
	slices.SortStableFunc(f.lines, func(a, b line) int { return cmp.Compare(a.offset, b.offset) })
	return f
}

// lineBias returns what the runtime has added to the addresses of its lines. V8 and LLVM add the size
// of the ELF header that perf inject puts before the code; perf's own Java agent adds nothing.
func (d *dump) lineBias() uint64 {
	const elfHeaderSize = 0x40
	if d.lowestLine == elfHeaderSize || d.v8 && d.lowestLine > elfHeaderSize {
		return elfHeaderSize
	}
	return 0
}
