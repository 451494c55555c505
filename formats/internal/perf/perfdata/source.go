package perfdata

import (
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/zstd"

	"github.com/profsym/profsym/internal/base/limit"
)

// A source yields the records of one file in the order written, with compressed ones unpacked.
//
// All compressed records of a file form one zstd frame that is never closed. Once the first is met, the
// decoder drives the outer scanner, and the plain records that it passes on its way wait their turn.
type source struct {
	name   string // of a file in a folder
	outer  scanner
	gaps   *Gaps
	growth limit.Growth
	newest uint64 // the latest time read so far

	decoder *zstd.Decoder
	inner   scanner
	payload []byte // what the decoder has not taken of the current compressed record
	passed  []passedRecord
	ended   error // why the outer scanner stopped feeding the decoder
}

type passedRecord struct {
	span
	offset uint64
}

func (s *source) next(r *Record) (span, error) {
	if s.decoder == nil {
		found, err := s.nextOuter(r)
		if err != nil || !r.isCompressed() {
			return found, err
		}
		if err := s.startDecoder(r); err != nil {
			return span{}, err
		}
	}
	return s.nextUnpacked(r)
}

func (s *source) nextOuter(r *Record) (span, error) {
	found, err := s.outer.next(r)
	if err != nil || r.Type != typeTracingData && r.Type != typeAuxTrace {
		return found, err
	}
	c := r.cursor()
	if r.Type == typeTracingData && r.holdsTracingData() {
		r.Type = typeSimpleperfTracing
		return found, nil
	}
	if r.Type == typeTracingData {
		return found, s.takeTracingData(r, uint64(c.U32()))
	}
	size := c.U64()
	s.gaps.AuxBytes += size
	return found, s.outer.skip(size)
}

// takeTracingData makes the payload that follows a record its body.
func (s *source) takeTracingData(r *Record, size uint64) error {
	const maxTracingData = 64 << 20 // all of a kernel's formats take a few MiB
	r.body = nil
	if size <= maxTracingData {
		if size > uint64(len(s.outer.block)) {
			_ = s.outer.fill(int(size)) // skip meets any error again
		}
		r.body = s.outer.block[:min(int(size), len(s.outer.block))]
	}
	return s.outer.skip(size)
}

func (r *Record) isCompressed() bool { return r.Type == typeCompressed || r.Type == typeCompressed2 }

func (r *Record) compressedBytes() []byte {
	if r.Type == typeCompressed {
		return r.body
	}
	c := r.cursor()
	return c.Bytes(c.U64())
}

func (s *source) startDecoder(first *Record) (err error) {
	s.payload = first.compressedBytes()
	// Without concurrency the decoder reads no further ahead than the block it returns.
	s.decoder, err = zstd.NewReader(s, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(limit.Window))
	s.inner = scanner{stream: s.growth.Content(s.decoder), big: s.outer.big}
	return err
}

func (s *source) nextUnpacked(r *Record) (span, error) {
	if len(s.passed) == 0 {
		size, whole := cutRecord(s.inner.block, s.inner.big, r)
		if !whole && size >= recordHeaderSize {
			_ = s.inner.fill(size) // the scanner meets any error again, below
		}
	}
	if len(s.passed) > 0 {
		found := s.passed[0]
		s.passed = s.passed[1:]
		cutRecord(found.data, s.outer.big, r)
		r.Offset = found.offset
		return found.span, nil
	}
	found, err := s.inner.next(r)
	switch {
	case err == nil:
		return found, nil
	case s.ended != nil && (errors.Is(err, io.EOF) || errors.Is(err, s.ended)):
		return span{}, s.ended
	}
	return span{}, fmt.Errorf("compressed data before offset %#x: %w", s.outer.offset, err)
}

// Read feeds the decoder.
func (s *source) Read(p []byte) (int, error) {
	for len(s.payload) == 0 {
		if s.ended != nil {
			return 0, s.ended
		}
		var r Record
		found, err := s.nextOuter(&r)
		switch {
		case err != nil:
			s.ended = err
		case r.isCompressed():
			s.payload = r.compressedBytes()
			found.release(r.Offset)
		case r.Type == typeTracingData: // perf writes it before any compressed record
		default:
			s.passed = append(s.passed, passedRecord{found, r.Offset})
		}
	}
	n := copy(p, s.payload)
	s.payload, s.growth.Packed = s.payload[n:], s.growth.Packed+int64(n)
	return n, nil
}

func (s *source) close() {
	if s.decoder != nil {
		s.decoder.Close()
	}
}
