package perfetto

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/profsym/profsym/formats/internal/wire"
)

// manyPackets is how many make a batch worth waking another worker for.
const manyPackets = 512

// A stream hands out a row of packets in batches. Workers take turns to read one, skim theirs side by side, and
// take turns again to visit them. So a batch stays in one core's cache: passing it on would cost as much as it gains.
type stream struct {
	scanner *scanner
	level   *level
	nested  bool
	source  io.Reader

	reading  sync.Mutex // guards source and what follows
	whole    int64      // the length of the whole fields so far
	tail     []byte     // what was read after them; still in the latest batch
	tailSize int        // what the field that starts there claims
	ended    bool
	last     <-chan error // tells how visiting the latest batch ended
}

// work visits batches until the stream ends. All workers that fail return the error that comes first in the stream.
func (s *stream) work(b *batch) error {
	for {
		taken, err := s.take(b)
		if !taken {
			return err
		}
		if err := s.visit(b); err != nil {
			return err
		}
	}
}

// take reads up to a batch that is worth working on while another worker reads. Any others it visits on the way.
func (s *stream) take(b *batch) (taken bool, err error) {
	s.reading.Lock()
	defer s.reading.Unlock()
	for !s.ended {
		visited := make(chan error, 1)
		b.previous, b.visited = s.last, visited
		s.last = visited
		b.offset = s.whole
		b.packets = b.packets[:0]
		large := s.tailSize > scanBuffer
		if large {
			b.err = s.readLarge(b)
		} else {
			b.err = s.read(b)
		}
		s.ended = s.ended || b.err != nil
		if len(b.packets) >= manyPackets && !large {
			return true, nil
		}
		if err := s.visit(b); err != nil {
			return false, err
		}
	}
	return false, nil
}

// read fills a batch in its own buffer.
func (s *stream) read(b *batch) (err error) {
	if b.buffer == nil {
		b.buffer = make([]byte, 0, scanBuffer)
	}
	b.data, err = s.readMore(append(b.buffer, s.tail...))
	if err != nil {
		return err
	}
	return s.split(b)
}

// readLarge fills a batch in the buffer that the workers share, so that a large packet costs its memory only once.
func (s *stream) readLarge(b *batch) (err error) {
	data := s.level.large[:0]
	data = append(data, s.tail...)
	for len(data) < s.tailSize && !s.ended {
		if len(data) == cap(data) { // grown by what is there, not by what a length claims
			data = slices.Grow(data, max(scanBuffer, len(data)/2))
		}
		data, err = s.readMore(data)
		if err != nil {
			return err
		}
	}
	s.level.large = data
	b.data = data
	return s.split(b)
}

// readMore appends what one read gives, within the capacity of data.
func (s *stream) readMore(data []byte) ([]byte, error) {
	if err := s.scanner.ctx.Err(); err != nil {
		return nil, err
	}
	n, err := s.source.Read(data[len(data):min(cap(data), len(data)+scanBuffer)])
	s.ended = errors.Is(err, io.EOF)
	if err != nil && !s.ended {
		return nil, err
	}
	if s.nested {
		s.scanner.decompressed += uint64(n)
		if err := s.scanner.growth.Check(s.scanner.decompressed); err != nil {
			return nil, err
		}
	}
	return data[:len(data)+n], nil
}

// split finds a batch's packets, and checks the start of the field that follows them.
func (s *stream) split(b *batch) error {
	used := b.split()
	s.whole += int64(used)
	s.tail = b.data[used:]
	next, err := wire.ReadHeader(s.tail)
	switch {
	case err != nil && !errors.Is(err, io.ErrUnexpectedEOF):
		return packetError(s.whole, errors.New("not a protobuf field; the trace is corrupt"))
	case next.Value > maxPacket:
		return packetError(s.whole, fmt.Errorf("claims %d bytes, and the limit is %d; the trace is corrupt", next.Value, maxPacket))
	}
	s.tailSize = next.Size + int(next.Value)
	return nil
}

// visit skims a batch, and visits its groups once the batches before are done.
func (s *stream) visit(b *batch) (err error) {
	defer func() { b.visited <- err }()
	b.skim(s.scanner.skimmer)
	if b.previous != nil {
		if err := <-b.previous; err != nil {
			return err
		}
	}
	for i := range b.groups {
		g := &b.groups[i]
		if err := s.scanner.visit(g, b.data[g.first.start:g.first.end]); err != nil {
			return packetError(b.offset+int64(g.first.tag), err)
		}
	}
	return b.err
}

func packetError(offset int64, err error) error {
	return fmt.Errorf("packet at byte %d: %w", offset, err)
}
