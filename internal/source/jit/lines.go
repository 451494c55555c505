package jit

import (
	"bytes"
	"cmp"
	"slices"
	"sort"
	"strings"

	"github.com/profsym/profsym/internal/base/binread"
	"github.com/profsym/profsym/internal/base/text"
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
	f := &function{name: string(b.name)}
	lines, ok := d.readLines(b, "")
	if !ok && d.v8 {
		// Some versions of V8 write junk, NULs included, of the length of the script's name.
		lines, ok = d.readLines(b, scriptOf(f.name, b.lines))
	}
	if ok {
		slices.SortStableFunc(lines, func(a, b line) int { return cmp.Compare(a.offset, b.offset) })
		f.lines = lines
	}
	return f
}

const (
	lineSize   = 16 // of an entry, without its file's name
	maxPadding = 8
)

// readLines returns a body's lines, if they are sound. A script stands in for each entry's file.
func (d *dump) readLines(b *body, script string) (lines []line, ok bool) {
	const sameFile = "\xff"
	c, file := b.lines, script
	var junk []byte
	for count := c.U64(); count > 0; count-- {
		l := line{offset: c.U64() - b.loadedAt - d.lineBias(), number: int(int32(c.U32())), discriminator: int(int32(c.U32()))}
		if script != "" {
			name := c.Bytes(uint64(len(script)) + 1)
			if junk != nil && !bytes.Equal(name, junk) {
				return nil, false // another script was inlined
			}
			junk = name
		} else if name := c.CString(); string(name) != sameFile && string(name) != file {
			file = string(name)
		}
		if c.Failed() || d.v8 && (file == "" || text.Printable(file) != file) {
			return nil, false
		}
		if d.v8 {
			l.column, l.discriminator = l.discriminator, 0
		}
		if l.file = file; l.number <= 0 {
			l = line{offset: l.offset}
		}
		lines = append(lines, l)
	}
	return lines, !d.v8 || c.Len() <= maxPadding
}

// scriptOf returns the script in a name such as "JS:*get size /my app/a.js:12:3". As both may have
// spaces, it takes the one that makes the line table as long as it is.
func scriptOf(name string, table binread.Cursor) string {
	for range 2 {
		name = name[:max(0, strings.LastIndexByte(name, ':'))]
	}
	count := table.U64()
	for found := count <= uint64(table.Len()); found; {
		_, name, found = strings.Cut(name, " ")
		if uint64(table.Len())-count*uint64(lineSize+len(name)+1) <= maxPadding {
			return name
		}
	}
	return ""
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
