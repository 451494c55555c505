package archive

import (
	"bufio"
	"context"
	"errors"
	"io"

	"github.com/profsym/profsym/internal/base/compression"
)

// An extent is a run of an archive's file, and how that is compressed.
type extent struct {
	Offset, Size int64
	Method       compression.Method
}

func detectExtent(file io.ReaderAt, offset, size int64) extent {
	var head [compression.MagicSize]byte
	n, _ := file.ReadAt(head[:], offset) // a failure comes again at the next read
	return extent{offset, size, compression.Detect(head[:n])}
}

// open returns the content, which the caller must bound.
func (e extent) open(file io.ReaderAt) (io.ReadCloser, error) {
	source := bufio.NewReaderSize(io.NewSectionReader(file, e.Offset, e.Size), int(min(e.Size, 64<<10)))
	if e.Method == compression.None {
		return io.NopCloser(source), nil
	}
	return e.Method.NewReader(source)
}

// blocks returns nil unless the extent is compressed in blocks that can be read by themselves.
func (e extent) blocks(file io.ReaderAt) *compression.Blocks {
	if e.Method != compression.XZ {
		return nil
	}
	return compression.XZBlocks(io.NewSectionReader(file, e.Offset, e.Size))
}

// A counter knows how much has been read.
type counter struct {
	io.Reader
	offset int64
	blocks *compression.BlockReader // what Reader reads from, if that can skip
}

func (c *counter) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.offset += int64(n)
	return n, err
}

// skip passes over n bytes. If they are not there, this or the next read fails.
func (c *counter) skip(n int64) error {
	if c.blocks == nil {
		_, err := io.CopyN(io.Discard, c, n)
		if errors.Is(err, io.EOF) { // which package tar would take for the archive's end
			return io.ErrUnexpectedEOF
		}
		return err
	}
	c.blocks.Skip(n)
	c.offset += n
	return nil
}

// Seek goes only forward from the current place, which is how package tar passes over a file.
func (c *counter) Seek(n int64, whence int) (int64, error) {
	if whence != io.SeekCurrent || n < 0 {
		return 0, errors.ErrUnsupported
	}
	err := c.skip(n)
	return c.offset, err
}

// An interruptible reader fails once its context has ended.
type interruptible struct {
	ctx    context.Context
	reader io.Reader
}

func (r interruptible) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.reader.Read(p)
}
