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

	"github.com/profsym/profsym/formats/internal/wire"
	"github.com/profsym/profsym/internal/base/limit"
)

const (
	maxPacket  = 256 << 20 // Perfetto's own writers cannot exceed it
	scanBuffer = 256 << 10 // stays in the processor's cache
)

// A scanner splits a trace, and the compressed traces inside its packets, into packets.
type scanner struct {
	ctx   context.Context
	visit func(packet []byte) error // may call decompress; the bytes do not outlive the call

	depth        int
	levels       [limit.Nesting + 1]level
	decompressed uint64
	growth       limit.Growth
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
		ended = errors.Is(err, io.EOF)
		if err != nil && !ended {
			return 0, 0, err
		}
		if s.depth > 0 {
			s.decompressed += uint64(n)
			if err := s.growth.Check(s.decompressed); err != nil {
				return 0, 0, err
			}
		}
		data := level.buffer[:tail+n]
		used, err := s.split(data)
		whole += int64(used)
		if err != nil {
			return 0, 0, fmt.Errorf("packet at byte %d: %w", whole, err)
		}
		tail = len(data) - used
		if used > 0 {
			copy(data, data[used:])
		}
	}
	return whole, tail, nil
}

// split visits the whole packets at the start of data and returns their length.
func (s *scanner) split(data []byte) (used int, err error) {
	for f := wire.Walk(data); f.Next(); used = f.End() {
		if f.Number == tracePacket {
			if err := s.visit(f.Bytes()); err != nil {
				return used, err
			}
		}
	}
	next, err := wire.ReadHeader(data[used:])
	switch {
	case err != nil && !errors.Is(err, io.ErrUnexpectedEOF):
		return used, errors.New("not a protobuf field; the trace is corrupt")
	case next.Value > maxPacket:
		return used, fmt.Errorf("claims %d bytes, and the limit is %d; the trace is corrupt", next.Value, maxPacket)
	}
	return used, nil
}

// decompress visits the packets in a packetZlib or packetZstd field.
func (s *scanner) decompress(number protowire.Number, data []byte) error {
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
