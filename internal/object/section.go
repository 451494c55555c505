package object

import (
	"bytes"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"github.com/klauspost/compress/zstd"

	"github.com/profsym/profsym/internal/base/limit"
	"github.com/profsym/profsym/internal/base/mmap"
	"github.com/profsym/profsym/internal/object/inflate"
)

// A Section is a named part of a file. A compressed one is decompressed as far as it is asked for.
// A nil section is empty.
type Section struct {
	Name       string
	Addr       uint64
	Size       uint64 // in memory, after decompressing
	Align      uint64
	Allocated  bool // it is loaded when the program runs
	Executable bool

	// The ELF header's fields.
	kind, link, info uint32

	raw       []byte
	mapped    bool      // raw is part of a mapped file
	relocated bool      // raw is a copy on the heap
	unpacker  *unpacker // nil unless raw is compressed
}

// Data returns the whole content.
func (s *Section) Data() ([]byte, error) { return s.Prefix(s.Len()) }

// Len returns the size of the content, which is 0 for a section that only takes up addresses.
func (s *Section) Len() uint64 {
	if s == nil || len(s.raw) == 0 {
		return 0
	}
	return s.Size
}

// Compressed reports whether reading the content costs decompressing it.
func (s *Section) Compressed() bool { return s != nil && s.unpacker != nil }

// Ready reports whether the first n bytes can be read without decompressing.
func (s *Section) Ready(n uint64) bool {
	return !s.Compressed() || s.unpacker.ready.Load() >= min(n, s.Size)
}

// Prefix returns the start of the content: at least n bytes, or all if there are fewer.
// Callers that need less than another goroutine is decompressing go on as soon as their part is there.
func (s *Section) Prefix(n uint64) ([]byte, error) {
	switch {
	case s == nil:
		return nil, nil
	case s.unpacker == nil:
		return s.raw, nil
	}
	data, err := s.unpacker.prefix(s, min(n, s.Size))
	if err != nil {
		return nil, fmt.Errorf("section %s: %w", s.Name, err)
	}
	return data, nil
}

// Release tells the system that the content from one offset to another is not needed again soon.
func (s *Section) Release(from, to uint64) {
	if s != nil && s.mapped && s.unpacker == nil && from < to && to <= uint64(len(s.raw)) {
		mmap.Release(s.raw[from:to])
	}
}

func (s *Section) close() error {
	if s.unpacker == nil || s.unpacker.buffer == nil {
		return nil
	}
	if stream, ok := s.unpacker.decoder.(*zstdDecoder); ok {
		stream.stream.Close()
	}
	return s.unpacker.buffer.Close()
}

type compression int

const (
	zlibCompression compression = 1
	zstdCompression compression = 2
)

const (
	// unpackStep is how much is decompressed before waiting readers are told.
	unpackStep = 256 << 10
	// releaseStep is how much spent input is left resident.
	releaseStep = 4 << 20
	// maxDeflateRatio is the most that the format can achieve, so a larger claim is a lie.
	maxDeflateRatio = 1032
)

// An unpacker decompresses one section. Whichever caller first needs more does the work.
type unpacker struct {
	method compression
	growth limit.Growth
	ready  atomic.Uint64 // the bytes of buffer that are final

	mu       sync.Mutex
	progress sync.Cond
	busy     bool
	err      error

	// Only the caller that set busy touches these.
	buffer   *mmap.Region
	decoder  decoder
	released int
}

type decoder interface {
	Fill(n int) (int, error)
	Consumed() int
}

func (s *Section) setCompressed(method compression, size uint64, packed []byte, maxSize int64) {
	s.raw, s.Size = packed, size
	s.unpacker = &unpacker{method: method, growth: limit.Growth{Max: maxSize, Free: limit.InMemory, Packed: int64(len(packed))}}
	s.unpacker.progress.L = &s.unpacker.mu
}

func (u *unpacker) prefix(s *Section, n uint64) ([]byte, error) {
	if n == 0 {
		return nil, nil
	}
	if ready := u.ready.Load(); ready >= n {
		return u.buffer.Data[:ready], nil
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	for u.ready.Load() < n && u.err == nil {
		if u.busy {
			u.progress.Wait()
			continue
		}
		u.busy = true
		u.mu.Unlock()
		err := mmap.Guard(func() error { return u.step(s) })
		u.mu.Lock()
		u.busy, u.err = false, err
		u.progress.Broadcast()
	}
	if ready := u.ready.Load(); ready >= n {
		return u.buffer.Data[:ready], nil
	}
	return nil, u.err
}

func (u *unpacker) step(s *Section) error {
	if u.decoder == nil {
		if err := u.start(s); err != nil {
			return err
		}
	}
	filled, err := u.decoder.Fill(int(min(u.ready.Load()+unpackStep, s.Size)))
	if err != nil {
		return fmt.Errorf("decompressing: %w", err)
	}
	u.ready.Store(uint64(filled))
	if spent := u.decoder.Consumed(); s.mapped && (spent-u.released >= releaseStep || uint64(filled) == s.Size) {
		mmap.Release(s.raw[u.released:spent])
		u.released = spent
	}
	return nil
}

func (u *unpacker) start(s *Section) (err error) {
	switch {
	case u.method != zlibCompression && u.method != zstdCompression:
		return fmt.Errorf("unknown compression method %d", u.method)
	case u.method == zlibCompression && s.Size/maxDeflateRatio > uint64(len(s.raw)):
		return fmt.Errorf("%d compressed bytes cannot hold the %d that the header claims", len(s.raw), s.Size)
	}
	if err := u.growth.Check(s.Size); err != nil {
		return err
	}
	if u.buffer, err = mmap.Allocate(s.Size); err != nil {
		return err
	}
	if u.method == zlibCompression {
		u.decoder = inflate.New(u.buffer.Data, s.raw)
		return nil
	}
	source := bytes.NewReader(s.raw)
	stream, err := zstd.NewReader(source, zstd.WithDecoderConcurrency(1))
	if err == nil {
		u.decoder = &zstdDecoder{dst: u.buffer.Data, source: source, stream: stream}
	}
	return err
}

type zstdDecoder struct {
	dst    []byte
	filled int
	source *bytes.Reader
	stream *zstd.Decoder
}

func (d *zstdDecoder) Fill(n int) (int, error) {
	got, err := io.ReadFull(d.stream, d.dst[d.filled:n])
	d.filled += got
	return d.filled, err
}

func (d *zstdDecoder) Consumed() int { return int(d.source.Size()) - d.source.Len() }
