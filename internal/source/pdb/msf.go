package pdb

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"unsafe"

	"github.com/profsym/profsym/internal/base/binread"
)

const msfMagic = "Microsoft C/C++ MSF 7.00\r\n\x1aDS\x00\x00\x00"

// An msf is the container of a PDB: numbered streams, each a list of blocks.
type msf struct{ streams []stream }

// A stream is a file within an MSF file. All of its blocks lie in that. The zero value is empty.
type stream struct {
	file      []byte
	blocks    []byte // their numbers, of four bytes each
	blockSize uint64
	size      uint64
}

func checkMagic(data []byte) error {
	switch {
	case bytes.HasPrefix(data, []byte(msfMagic)):
		return nil
	case bytes.HasPrefix(data, []byte("BSJB")):
		return errors.New("it is a portable PDB, which describes .NET code and has no native addresses")
	case bytes.HasPrefix(data, []byte("Microsoft MSFZ Container")):
		return errors.New("it is a compressed PDB (MSFZ), which is not read; convert it with pdbtool")
	case bytes.HasPrefix(data, []byte("Microsoft C/C++ program database 2.00")):
		return errors.New("it is a PDB of version 2.00, from Visual C++ 6 or before, which is not read")
	}
	return errors.New("not a PDB file")
}

func readMSF(data []byte) (*msf, error) {
	if err := checkMagic(data); err != nil {
		return nil, err
	}
	c := binread.At(data, uint64(len(msfMagic)), false)
	blockSize := uint64(c.U32())
	c.Skip(8) // FreeBlockMapBlock, NumBlocks
	directorySize := uint64(c.U32())
	c.Skip(4)
	if blockSize < 512 || blockSize > 64<<10 || blockSize&(blockSize-1) != 0 {
		return nil, fmt.Errorf("its block size is %d", blockSize)
	}
	damaged := errors.New("a stream lies outside the file; it may be cut off")
	// No two streams share a block, so together they are no larger than the file.
	room := uint64(len(data))
	next := func(list *binread.Cursor, size uint64) (stream, bool) {
		s := stream{file: data, blockSize: blockSize, size: size}
		s.blocks = list.Bytes(4 * s.blockCount())
		if list.Failed() || size > room || !s.isInFile() {
			return stream{}, false
		}
		room -= size
		return s, true
	}
	// The header lists the blocks of the block map, and that those of the directory.
	blockMap, ok := next(&c, 4*((directorySize+blockSize-1)/blockSize))
	c = blockMap.cursor()
	directory, found := next(&c, directorySize)
	if !ok || !found {
		return nil, damaged
	}
	c = directory.cursor()
	sizes := c.Sub(4 * uint64(c.U32()))
	const maxStreams = 1 << 16 // they are referred to by 16 bits
	m := &msf{streams: make([]stream, min(sizes.Len()/4, maxStreams))}
	for i := range m.streams {
		size := uint64(sizes.U32())
		if size == math.MaxUint32 { // the stream is absent
			continue
		}
		m.streams[i], ok = next(&c, size)
		if !ok {
			return nil, damaged
		}
	}
	return m, nil
}

// stream returns the stream with a number, which is empty if there is none.
func (m *msf) stream(number uint32) stream {
	if number == math.MaxUint16 || uint64(number) >= uint64(len(m.streams)) {
		return stream{}
	}
	return m.streams[number]
}

func (s *stream) blockCount() uint64 { return (s.size + s.blockSize - 1) / s.blockSize }

// blockAt returns the file offset of one of the stream's blocks.
func (s *stream) blockAt(index uint64) uint64 {
	return s.blockSize * uint64(binary.LittleEndian.Uint32(s.blocks[4*index:]))
}

func (s *stream) isInFile() bool {
	for i := range s.blockCount() {
		if s.blockAt(i)+s.blockSize > uint64(len(s.file)) {
			return false
		}
	}
	return true
}

// read returns a part of the stream, or nil if it is not all there. That is a view unless its blocks are scattered.
func (s *stream) read(offset, size uint64) []byte {
	if offset > s.size || size > s.size-offset || size == 0 {
		return nil
	}
	first := offset / s.blockSize
	last := (offset + size - 1) / s.blockSize
	start := s.blockAt(first)
	adjacent := first
	for adjacent < last && s.blockAt(adjacent+1) == start+(adjacent+1-first)*s.blockSize {
		adjacent++
	}
	skipped := offset % s.blockSize
	if adjacent == last {
		return s.file[start+skipped:][:size:size]
	}
	joined := make([]byte, size)
	for rest, block := joined, first; len(rest) > 0; block++ {
		rest = rest[copy(rest, s.file[s.blockAt(block):][skipped:s.blockSize]):]
		skipped = 0
	}
	return joined
}

// cursor returns a cursor on the whole stream.
func (s stream) cursor() binread.Cursor { return binread.New(s.read(0, s.size), false) }

// cursorAt returns a cursor on a part of the stream. It is empty if the part is not all there.
func (s stream) cursorAt(offset, size uint64) binread.Cursor {
	return binread.New(s.read(offset, size), false)
}

// record returns the kind and the content of the CodeView record at an offset.
func (s *stream) record(offset uint64) (kind uint16, body binread.Cursor) {
	length := s.cursorAt(offset, 2)
	body = s.cursorAt(offset+2, uint64(length.U16()))
	kind = body.U16()
	return kind, body
}

// heapSize returns how much memory a result of read takes beside the mapped file.
func (s *stream) heapSize(part []byte) int64 {
	if len(part) == 0 || uintptr(unsafe.Pointer(&part[0]))-uintptr(unsafe.Pointer(&s.file[0])) < uintptr(len(s.file)) {
		return 0
	}
	return int64(len(part))
}

// nextRecord consumes a CodeView symbol or type record.
func nextRecord(c *binread.Cursor) (kind uint16, body binread.Cursor) {
	body = c.Sub(uint64(c.U16()))
	kind = body.U16()
	return kind, body
}

// align skips the padding up to the next multiple of four bytes, which the last item may lack.
func align(c *binread.Cursor) { c.Skip(min(-c.Pos()%4, uint64(c.Len()))) }
