package perfetto

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/profsym/profsym/internal/base/limit"
)

const (
	maxPacket  = 256 << 20 // Perfetto's own writers cannot exceed it
	scanBuffer = 256 << 10 // stays in the processor's cache
)

// What header returns in place of a length.
const (
	shortHeader = -1
	badHeader   = -2
)

// header reads a field's tag and its number or length, but not its bytes, which may be absent.
func header(data []byte) (number protowire.Number, kind protowire.Type, value uint64, n int) {
	number, kind, n = protowire.ConsumeTag(data)
	m := n
	switch {
	case n < 0:
	case kind == protowire.VarintType, kind == protowire.BytesType:
		value, m = protowire.ConsumeVarint(data[n:])
	case kind == protowire.Fixed32Type, kind == protowire.Fixed64Type:
		m = protowire.ConsumeFieldValue(number, kind, data[n:])
	default:
		return 0, 0, 0, badHeader
	}
	switch {
	case m >= 0:
		return number, kind, value, n + m
	case errors.Is(protowire.ParseError(m), io.ErrUnexpectedEOF):
		return 0, 0, 0, shortHeader
	}
	return 0, 0, 0, badHeader
}

// A scanner splits a trace, and the compressed traces inside its packets, into packets.
type scanner struct {
	ctx   context.Context
	visit func(packet []byte) error // may call unpack; the bytes do not outlive the call

	depth    int
	levels   [limit.Nesting + 1]level
	unpacked uint64
	growth   limit.Growth
}

// A level is what one depth of nesting reuses from packet to packet.
type level struct {
	buffer []byte
	zlib   io.ReadCloser
	zstd   *zstd.Decoder
}

// scan visits the packets of r. It returns the length of the whole ones, and of a cut-off one after them.
func (s *scanner) scan(r io.Reader) (whole int64, tail int, err error) {
	level := &s.levels[s.depth]
	if level.buffer == nil {
		level.buffer = make([]byte, scanBuffer)
	}
	for ended := false; !ended; {
		if err := s.ctx.Err(); err != nil {
			return 0, 0, err
		}
		if tail == len(level.buffer) { // grown by what is there, not by what a length claims
			level.buffer = append(level.buffer, make([]byte, tail/2)...)
		}
		n, err := r.Read(level.buffer[tail:])
		if ended = errors.Is(err, io.EOF); err != nil && !ended {
			return 0, 0, err
		}
		if s.depth > 0 {
			s.unpacked += uint64(n)
			if err := s.growth.Check(s.unpacked); err != nil {
				return 0, 0, err
			}
		}
		data := level.buffer[:tail+n]
		used, err := s.split(data)
		if whole += int64(used); err != nil {
			return 0, 0, fmt.Errorf("packet at byte %d: %w", whole, err)
		}
		if tail = len(data) - used; used > 0 {
			copy(data, data[used:])
		}
	}
	return whole, tail, nil
}

// split visits the whole packets at the start of data and returns their length.
func (s *scanner) split(data []byte) (used int, err error) {
	for f := fieldsOf(data); f.next(); used = f.pos {
		if f.number == tracePacket {
			if err := s.visit(f.bytes()); err != nil {
				return used, err
			}
		}
	}
	switch number, _, size, n := header(data[used:]); {
	case n == badHeader, number > protowire.MaxValidNumber:
		return used, errors.New("not a protobuf field; the trace is corrupt")
	case size > maxPacket:
		return used, fmt.Errorf("claims %d bytes, and the limit is %d; the trace is corrupt", size, maxPacket)
	}
	return used, nil
}

// unpack visits the packets in a packetZlib or packetZstd field.
func (s *scanner) unpack(number protowire.Number, data []byte) error {
	if s.depth == limit.Nesting {
		return fmt.Errorf("compressed packets nest more than %d deep", limit.Nesting)
	}
	if s.depth == 0 {
		s.growth.Packed += int64(len(data))
	}
	s.depth++
	defer func() { s.depth-- }()
	r, err := s.levels[s.depth].open(number, bytes.NewReader(data))
	tail := 0
	if err == nil {
		_, tail, err = s.scan(r)
	}
	if err == nil && tail > 0 {
		err = errors.New("the last is cut off")
	}
	if err != nil {
		return fmt.Errorf("compressed packets: %w", err)
	}
	return nil
}

func (l *level) open(number protowire.Number, source io.Reader) (r io.Reader, err error) {
	switch {
	case number == packetZstd && l.zstd == nil:
		// With no concurrency a decoder starts no goroutine, and so needs no closing.
		l.zstd, err = zstd.NewReader(source, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(limit.Window))
		return l.zstd, err
	case number == packetZstd:
		return l.zstd, l.zstd.Reset(source)
	case l.zlib == nil:
		l.zlib, err = zlib.NewReader(source)
		return l.zlib, err
	}
	return l.zlib, l.zlib.(zlib.Resetter).Reset(source, nil)
}
