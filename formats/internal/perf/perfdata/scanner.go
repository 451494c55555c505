package perfdata

import (
	"errors"
	"fmt"
	"io"
)

// blockSize is how much of a stream is read into one piece of memory.
const blockSize = 1 << 20

// A scanner cuts mapped memory or a stream into records, without copying them one by one.
type scanner struct {
	block  []byte    // what has not been consumed; never written again, so records stay valid
	stream io.Reader // nil if block is all there is
	pages  *pages    // nil unless block is mapped memory
	offset uint64    // of block, in the file or stream
	big    bool
	cut    bool // the data ended inside a record
}

// A span is records that follow one another in memory. Its capacity reaches over those that may come next.
// It has no more than four words, so that the compiler keeps it in registers.
type span struct {
	data  []byte
	pages *pages
}

// errBadSize reports a record beyond which the next cannot be found.
var errBadSize = errors.New("impossible record size")

// next reads a record and returns its bytes. It returns io.EOF after the last whole one.
func (s *scanner) next(r *Record) (span, error) {
	for {
		size, whole := cutRecord(s.block, s.big, r)
		if whole {
			found := span{s.block[:size], s.pages}
			r.Offset = s.offset
			s.block, s.offset = s.block[size:], s.offset+uint64(size)
			return found, nil
		}
		if size < recordHeaderSize {
			return span{}, fmt.Errorf("offset %#x: %w %d", s.offset, errBadSize, size)
		}
		if err := s.fill(size); err != nil {
			s.cut = s.cut || len(s.block) > 0
			return span{}, err
		}
	}
}

// fill reads until the block has size bytes.
func (s *scanner) fill(size int) error {
	if s.stream == nil {
		return io.EOF
	}
	if cap(s.block) < size {
		s.block = append(make([]byte, 0, max(blockSize, size)), s.block...)
	}
	have := len(s.block)
	n, err := io.ReadAtLeast(s.stream, s.block[have:cap(s.block)], size-have)
	s.block = s.block[:have+n]
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return io.EOF
	}
	return err
}

// skip passes over a payload that its record's size does not count.
func (s *scanner) skip(size uint64) error {
	for size > uint64(len(s.block)) {
		size -= uint64(len(s.block))
		s.offset += uint64(len(s.block))
		s.block = s.block[len(s.block):]
		if err := s.fill(1); err != nil {
			s.cut = true
			return err
		}
	}
	s.block, s.offset = s.block[size:], s.offset+size
	return nil
}
