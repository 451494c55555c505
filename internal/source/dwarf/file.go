package dwarf

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/profsym/profsym/internal/base/binread"
	"github.com/profsym/profsym/internal/object"
)

// A file is the debug sections of one object file: the main one, its supplement, or a split one.
type file struct {
	object                        *object.File
	bigEndian                     bool
	info, abbrev, str, strOffsets *object.Section
	line, lineStr, addr           *object.Section
	ranges, rnglists              *object.Section

	mu     sync.Mutex
	starts []uint64 // the offsets of the units found so far, and then the end of the last
}

// newFile takes the sections whose names end in suffix, which is ".dwo" for a split file.
func newFile(o *object.File, suffix string) *file {
	section := func(name string) *object.Section { return o.Section(".debug_" + name + suffix) }
	return &file{
		object:     o,
		bigEndian:  o.BigEndian,
		info:       section("info"),
		abbrev:     section("abbrev"),
		str:        section("str"),
		strOffsets: section("str_offsets"),
		line:       section("line"),
		lineStr:    section("line_str"),
		addr:       section("addr"),
		ranges:     section("ranges"),
		rnglists:   section("rnglists"),
		starts:     []uint64{0},
	}
}

// record returns a cursor just past the initial length of the unit or table at an offset. It ends where that
// ends, and its positions are offsets into the section.
func (f *file) record(s *object.Section, offset uint64) (c binread.Cursor, offsetSize int, err error) {
	const longestLength = 12
	data, err := s.Prefix(offset + longestLength)
	if err != nil {
		return c, 0, err
	}
	c = binread.At(data, offset, f.bigEndian)
	length, offsetSize := initialLength(&c)
	if c.Failed() || length > s.Len()-c.Pos() {
		return c, 0, errors.New("it runs past the end of its section")
	}
	data, err = s.Prefix(c.Pos() + length)
	if err != nil {
		return c, 0, err
	}
	return binread.At(data[:c.Pos()+length], c.Pos(), f.bigEndian), offsetSize, nil
}

// unitAt returns the extent of the unit that holds an offset of .debug_info.
func (f *file) unitAt(offset uint64) (start, end uint64, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for last := f.starts[len(f.starts)-1]; last <= offset; last = f.starts[len(f.starts)-1] {
		c, _, err := f.record(f.info, last)
		if err != nil {
			return 0, 0, unitError(last, err)
		}
		f.starts = append(f.starts, c.Pos()+uint64(c.Len()))
	}
	next, _ := slices.BinarySearch(f.starts, offset+1)
	return f.starts[next-1], f.starts[next], nil
}

// findAllUnits does the work of unitAt ahead of a walk over all units, more cheaply. It leaves any damage to that.
func (f *file) findAllUnits() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.object.Peek(f.info, func(info *io.SectionReader) {
		var head [12]byte
		for last := f.starts[len(f.starts)-1]; ; last = f.starts[len(f.starts)-1] {
			_, err := info.ReadAt(head[:], int64(last))
			c := binread.New(head[:], f.bigEndian)
			length, _ := initialLength(&c)
			if err != nil || length == 0 || length > uint64(info.Size())-last-c.Pos() {
				return
			}
			f.starts = append(f.starts, last+c.Pos()+length)
		}
	})
}

func unitError(offset uint64, err error) error {
	return fmt.Errorf("DWARF unit at %#x: %w", offset, err)
}

// stringAt returns a view of a string in a section, decompressing no more than it takes.
func stringAt(s *object.Section, offset uint64) (string, error) {
	for need := offset + 1; offset < s.Len(); {
		data, err := s.Prefix(need)
		if err != nil {
			return "", err
		}
		if text := binread.StringAt(data, offset); text != nil {
			return binread.View(text), nil
		}
		if uint64(len(data)) == s.Len() {
			break
		}
		need = 2*uint64(len(data)) - offset
	}
	return "", fmt.Errorf("there is no string at %#x", offset)
}

// indexed returns an entry of a table of addresses or offsets.
func (f *file) indexed(s *object.Section, base, index uint64, size int) (uint64, error) {
	offset := base + index*uint64(size)
	data, err := s.Prefix(offset + uint64(size))
	if err != nil {
		return 0, err
	}
	c := binread.At(data, offset, f.bigEndian)
	entry := c.Uint(size)
	if c.Failed() {
		return 0, fmt.Errorf("index %d lies outside its table", index)
	}
	return entry, nil
}
