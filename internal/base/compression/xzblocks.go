package compression

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"runtime"
	"slices"

	"github.com/mikelolasagasti/xz"

	"github.com/profsym/profsym/internal/base/limit"
)

// The section numbers in this file are those of "The .xz File Format".
const (
	xzEdgeSize   = 12        // of a stream's header, and of its footer
	maxXZIndex   = 16 << 20  // bytes
	maxBlockSize = 192 << 20 // what xz -9 writes on several threads
	maxReadAhead = 256 << 20
)

// Blocks is an xz stream whose blocks can be decompressed by themselves, as those from a compressor with several threads.
type Blocks struct {
	source io.ReaderAt
	header [xzEdgeSize]byte
	blocks []block
}

type block struct {
	at, unpadded int64 // in the stream
	offset, size int64 // in the content
}

// XZBlocks reads the index (section 4) of a stream. It returns nil unless that is sound, and lists several blocks of a bearable size.
func XZBlocks(source *io.SectionReader) *Blocks {
	b := &Blocks{source: source}
	var footer [xzEdgeSize]byte
	_, headerErr := source.ReadAt(b.header[:], 0)
	_, footerErr := source.ReadAt(footer[:], source.Size()-xzEdgeSize)
	indexSize := 4 * (int64(binary.LittleEndian.Uint32(footer[4:])) + 1)
	if headerErr != nil || footerErr != nil || string(footer[10:]) != "YZ" || indexSize < 8 || indexSize > min(maxXZIndex, source.Size()) {
		return nil
	}
	index := make([]byte, indexSize)
	indexAt := source.Size() - xzEdgeSize - indexSize
	_, err := source.ReadAt(index, indexAt)
	if err != nil || crc32.ChecksumIEEE(index[:indexSize-4]) != binary.LittleEndian.Uint32(index[indexSize-4:]) {
		return nil
	}
	records := bytes.NewReader(index[1:])
	count, _ := binary.ReadUvarint(records) // a failure leaves no blocks
	next := block{at: xzEdgeSize}
	for range count {
		unpadded, unpaddedErr := binary.ReadUvarint(records)
		size, sizeErr := binary.ReadUvarint(records)
		if unpaddedErr != nil || sizeErr != nil || unpadded == 0 || unpadded > uint64(indexAt) || size > maxBlockSize {
			return nil
		}
		next.unpadded, next.size = int64(unpadded), int64(size)
		b.blocks = append(b.blocks, next)
		next = block{at: next.at + next.padded(), offset: next.offset + next.size}
	}
	if len(b.blocks) < 2 || next.at != indexAt { // else it is the last of several streams
		return nil
	}
	return b
}

func (k block) padded() int64 { return (k.unpadded + 3) &^ 3 }

// Size returns the size of the content.
func (b *Blocks) Size() int64 {
	last := b.blocks[len(b.blocks)-1]
	return last.offset + last.size
}

// decode decompresses a block as a stream of its own, so that its size and checksum are checked.
func (b *Blocks) decode(k block) ([]byte, error) {
	index := binary.AppendUvarint(binary.AppendUvarint([]byte{0, 1}, uint64(k.unpadded)), uint64(k.size))
	index = append(index, make([]byte, -len(index)&3)...)
	index = binary.LittleEndian.AppendUint32(index, crc32.ChecksumIEEE(index))
	footer := append(binary.LittleEndian.AppendUint32(nil, uint32(len(index)/4-1)), b.header[6:8]...) // section 2.1.2
	tail := slices.Concat(binary.LittleEndian.AppendUint32(index, crc32.ChecksumIEEE(footer)), footer, []byte("YZ"))
	stream := io.MultiReader(bytes.NewReader(b.header[:]), io.NewSectionReader(b.source, k.at, k.padded()), bytes.NewReader(tail))
	decoder, err := xz.NewReader(stream, limit.Window)
	if err != nil {
		return nil, err
	}
	content := make([]byte, k.size)
	if _, err := io.ReadFull(decoder, content); err != nil {
		return nil, err
	}
	extra, err := io.Copy(io.Discard, io.LimitReader(decoder, 1))
	if extra > 0 {
		return nil, xz.ErrData
	}
	return content, err
}

// NewReader returns size bytes of the content from an offset. It decompresses the blocks that hold them in parallel.
func (b *Blocks) NewReader(offset, size int64) *BlockReader {
	wanted := slices.DeleteFunc(slices.Clone(b.blocks), func(k block) bool { return k.offset+k.size <= offset || k.offset >= offset+size })
	return &BlockReader{blocks: b, waiting: wanted, from: offset, to: offset + size}
}

// A BlockReader reads a part of the content of [Blocks].
type BlockReader struct {
	blocks   *Blocks
	from, to int64 // what is left to read
	waiting  []block
	started  []chan decoded // in order
	ahead    int64          // the size of the started blocks
	rest     []byte         // of the current block
	err      error
}

type decoded struct {
	block
	content []byte
	err     error
}

func (r *BlockReader) Read(p []byte) (int, error) {
	for len(r.rest) == 0 && r.err == nil {
		r.advance()
	}
	if r.err != nil {
		return 0, r.err
	}
	n := copy(p, r.rest)
	r.rest = r.rest[n:]
	r.from += int64(n)
	return n, nil
}

// Skip passes over n bytes. Of the blocks that lie wholly within them, it starts no more.
func (r *BlockReader) Skip(n int64) {
	r.from += min(n, r.to-r.from)
	r.rest = r.rest[min(n, int64(len(r.rest))):]
	for len(r.waiting) > 0 && r.waiting[0].offset+r.waiting[0].size <= r.from {
		r.waiting = r.waiting[1:]
	}
}

func (r *BlockReader) advance() {
	for len(r.waiting) > 0 && len(r.started) <= runtime.GOMAXPROCS(0) && r.ahead+r.waiting[0].size <= maxReadAhead {
		k, done := r.waiting[0], make(chan decoded, 1)
		r.waiting = r.waiting[1:]
		r.started = append(r.started, done)
		r.ahead += k.size
		go func() {
			content, err := r.blocks.decode(k)
			done <- decoded{k, content, err}
		}()
	}
	if len(r.started) == 0 {
		r.err = io.EOF
		return
	}
	d := <-r.started[0]
	r.started = r.started[1:]
	r.ahead -= d.size
	switch {
	case d.offset+d.size <= r.from: // it was skipped after it had started
	case errors.Is(d.err, io.EOF), errors.Is(d.err, io.ErrUnexpectedEOF), errors.Is(d.err, xz.ErrBuf):
		r.err = XZ.label(xz.ErrData) // the stream has its end, so it is not cut off
	case d.err != nil:
		r.err = XZ.label(d.err)
	default:
		r.rest = d.content[max(r.from-d.offset, 0):min(r.to-d.offset, d.size)]
	}
}

// Close lets the blocks that were started finish by themselves.
func (r *BlockReader) Close() error { return nil }
