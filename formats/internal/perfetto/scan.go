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
	"github.com/profsym/profsym/internal/base/parallel"
)

const (
	maxPacket  = 256 << 20 // Perfetto's own writers cannot exceed it
	scanBuffer = 256 << 10 // stays in the processor's cache
	maxWorkers = 4         // more would wait for their turn to read
)

// A scanner splits a trace, and the compressed traces inside its packets, into packets.
type scanner struct {
	ctx     context.Context
	skimmer *skimmer
	// visit gets the groups in order, one at a time. It may call decompress. The bytes do not outlive the call.
	visit func(g *group, first []byte) error

	depth        int
	levels       [limit.Nesting + 1]level
	decompressed uint64
	growth       limit.Growth
}

// A level is what one depth of nesting reuses from packet to packet.
type level struct {
	batches [maxWorkers]batch
	large   []byte // for a packet that outgrows a batch's buffer
	zlib    io.ReadCloser
	zstd    *zstd.Decoder
}

// scan visits the packets of r. It returns the length of the whole ones, and of a cut-off one after them.
func (s *scanner) scan(r io.Reader, workers int) (whole int64, tail int, err error) {
	level := &s.levels[s.depth]
	stream := stream{scanner: s, level: level, nested: s.depth > 0, source: r}
	workers = min(workers, maxWorkers)
	err = parallel.Each(s.ctx, workers, workers, func(worker, _ int) error { return stream.work(&level.batches[worker]) })
	return stream.whole, len(stream.tail), err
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
		_, tail, err = s.scan(r, 1)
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
