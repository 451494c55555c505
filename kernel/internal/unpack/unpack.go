// Package unpack undoes the compression that kernel files are shipped and saved in.
package unpack

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	"github.com/mikelolasagasti/xz"

	"github.com/profsym/profsym/internal/base/limit"
)

// TrimSuffix returns a file name without the ending that says it is compressed, and whether it had one.
func TrimSuffix(name string) (string, bool) {
	switch ending := filepath.Ext(name); ending {
	case ".xz", ".zst", ".gz":
		return strings.TrimSuffix(name, ending), true
	}
	return name, false
}

// Reader returns the content of r, which may be plain, gzip, zlib, xz or zstd.
// It fails when the context ends, or once a compressed stream has yielded more than maxSize bytes.
func Reader(ctx context.Context, r io.Reader, maxSize int64) (io.ReadCloser, error) {
	growth := limit.Growth{Max: maxSize, Free: limit.Streamed}
	source := bufio.NewReaderSize(growth.Source(r), 64<<10)
	head, _ := source.Peek(6) // a failure comes again at the first read
	var stream io.ReadCloser
	var err error
	switch {
	case bytes.HasPrefix(head, []byte("\x1f\x8b")):
		stream, err = gzip.NewReader(source)
	case isZlib(head):
		stream, err = zlib.NewReader(source)
	case bytes.HasPrefix(head, []byte("\xfd7zXZ\x00")):
		var decoder *xz.Reader
		decoder, err = xz.NewReader(source, limit.Window)
		stream = io.NopCloser(decoder)
	case bytes.HasPrefix(head, []byte("\x28\xb5\x2f\xfd")):
		var decoder *zstd.Decoder
		if decoder, err = zstd.NewReader(source, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(limit.Window)); err == nil {
			stream = decoder.IOReadCloser()
		}
	default:
		return &reader{ctx, source, io.NopCloser(source)}, nil
	}
	if err != nil {
		return nil, err
	}
	return &reader{ctx, growth.Content(stream), stream}, nil
}

// isZlib leaves out the headers that ask for a dictionary, among which is the "80" that begins a 32-bit address.
func isZlib(head []byte) bool {
	const deflate, needsDictionary = 8, 0x20
	return len(head) >= 2 && head[0]&0x8f == deflate && head[1]&needsDictionary == 0 && (int(head[0])<<8|int(head[1]))%31 == 0
}

type reader struct {
	ctx     context.Context
	content io.Reader
	io.Closer
}

func (r *reader) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.content.Read(p)
}
