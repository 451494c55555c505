package object

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"unsafe"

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

	// sh_type, sh_link and sh_info.
	kind, link, info uint32

	raw          []byte
	mapped       bool          // raw is part of a mapped file
	relocated    bool          // raw is a copy on the heap
	decompressor *decompressor // nil unless raw is compressed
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
func (s *Section) Compressed() bool { return s != nil && s.decompressor != nil }

// Ready reports whether the first n bytes can be read without decompressing.
func (s *Section) Ready(n uint64) bool {
	return !s.Compressed() || s.decompressor.ready.Load() >= min(n, s.Size)
}

// Prefix returns the start of the content: at least n bytes, or all if there are fewer.
// Callers that need less than another goroutine is decompressing go on as soon as their part is there.
func (s *Section) Prefix(n uint64) ([]byte, error) {
	switch {
	case s == nil:
		return nil, nil
	case s.decompressor == nil:
		return s.raw, nil
	}
	data, err := s.decompressor.prefix(s, min(n, s.Size))
	if err != nil {
		return nil, fmt.Errorf("section %s: %w", s.Name, err)
	}
	return data, nil
}

// Peek lends out a reader of a section that goes past the mapping, unless the file can no longer be opened.
// For a few bytes here and there, that is several times as fast as a page fault for each.
func (f *File) Peek(s *Section, read func(*io.SectionReader)) {
	if s.Len() == 0 || f.Info == nil || !s.mapped || s.relocated || s.Compressed() {
		return
	}
	file, info, err := mmap.OpenRegular(f.Path)
	if err != nil {
		return
	}
	defer file.Close()
	if os.SameFile(info, f.Info) {
		offset := uintptr(unsafe.Pointer(&s.raw[0])) - uintptr(unsafe.Pointer(&f.data[0]))
		read(io.NewSectionReader(file, int64(offset), int64(len(s.raw))))
	}
}

// Release tells the system that the content from one offset to another is not needed again soon.
func (s *Section) Release(from, to uint64) {
	if s != nil && s.mapped && s.decompressor == nil && from < to && to <= uint64(len(s.raw)) {
		mmap.Release(s.raw[from:to])
	}
}

func (s *Section) close() error {
	if s.decompressor == nil || s.decompressor.buffer == nil {
		return nil
	}
	if stream, ok := s.decompressor.decoder.(*zstdDecoder); ok {
		stream.stream.Close()
	}
	s.decompressor.populating.Wait()
	return s.decompressor.buffer.Close()
}

type compression int

const (
	zlibCompression compression = 1
	zstdCompression compression = 2
)

const (
	// decompressStep is how much is decompressed before waiting readers are told.
	decompressStep = 256 << 10
	// releaseStep is how much consumed input is left resident.
	releaseStep = 4 << 20
	// populateStep is how much of the buffer is made resident at a time, one such step ahead of the decoder.
	populateStep = 8 << 20
	// maxDeflateRatio is the most that the format can achieve, so a larger size is damage.
	maxDeflateRatio = 1032
)

// A decompressor decompresses one section. Whichever caller first needs more does the work.
type decompressor struct {
	method compression
	growth limit.Growth
	ready  atomic.Uint64 // the bytes of buffer that are final

	mu       sync.Mutex
	progress sync.Cond
	busy     bool
	err      error

	// Only the caller that set busy touches these.
	buffer    *mmap.Region
	decoder   decoder
	released  int
	populated uint64

	populating sync.WaitGroup
}

type decoder interface {
	Fill(n int) (int, error)
	Consumed() int
}

func (s *Section) setCompressed(method compression, size uint64, compressed []byte, maxSize int64) {
	s.raw = compressed
	s.Size = size
	s.decompressor = &decompressor{method: method, growth: limit.Growth{Max: maxSize, Free: limit.InMemory, Packed: int64(len(compressed))}}
	s.decompressor.progress.L = &s.decompressor.mu
}

func (d *decompressor) prefix(s *Section, n uint64) ([]byte, error) {
	if n == 0 {
		return nil, nil
	}
	if ready := d.ready.Load(); ready >= n {
		return d.buffer.Data[:ready], nil
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	for d.ready.Load() < n && d.err == nil {
		if d.busy {
			d.progress.Wait()
			continue
		}
		d.busy = true
		d.mu.Unlock()
		err := mmap.Guard(func() error { return d.step(s) })
		d.mu.Lock()
		d.busy = false
		d.err = err
		d.progress.Broadcast()
	}
	if ready := d.ready.Load(); ready >= n {
		return d.buffer.Data[:ready], nil
	}
	return nil, d.err
}

func (d *decompressor) step(s *Section) error {
	if d.decoder == nil {
		if err := d.start(s); err != nil {
			return err
		}
	}
	filled, err := d.decoder.Fill(int(min(d.ready.Load()+decompressStep, s.Size)))
	if err != nil {
		return fmt.Errorf("decompressing: %w", err)
	}
	d.ready.Store(uint64(filled))
	// The system clears each new page, which is a fifth of the decoder's time unless another processor does it.
	if next := (uint64(filled)/populateStep + 1) * populateStep; next > d.populated && next < s.Size && filled >= populateStep/2 {
		d.populated = next
		d.populating.Go(func() { mmap.Populate(d.buffer.Data[next:min(next+populateStep, s.Size)]) })
	}
	if consumed := d.decoder.Consumed(); s.mapped && (consumed-d.released >= releaseStep || uint64(filled) == s.Size) {
		mmap.Release(s.raw[d.released:consumed])
		d.released = consumed
	}
	return nil
}

func (d *decompressor) start(s *Section) (err error) {
	switch {
	case d.method != zlibCompression && d.method != zstdCompression:
		return fmt.Errorf("unknown compression method %d", d.method)
	case d.method == zlibCompression && s.Size/maxDeflateRatio > uint64(len(s.raw)):
		return fmt.Errorf("%d compressed bytes cannot hold the %d that the header claims", len(s.raw), s.Size)
	}
	if err := d.growth.Check(s.Size); err != nil {
		return err
	}
	d.buffer, err = mmap.Allocate(s.Size)
	if err != nil {
		return err
	}
	if d.method == zlibCompression {
		d.decoder = inflate.New(d.buffer.Data, s.raw)
		return nil
	}
	source := bytes.NewReader(s.raw)
	stream, err := zstd.NewReader(source, zstd.WithDecoderConcurrency(1))
	if err == nil {
		d.decoder = &zstdDecoder{dst: d.buffer.Data, source: source, stream: stream}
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
