// Package unpack undoes the compression that kernel files are shipped and saved in.
package unpack

import (
	"bufio"
	"context"
	"io"

	"github.com/profsym/profsym/internal/base/compression"
	"github.com/profsym/profsym/internal/base/limit"
)

// Reader returns the content of r, which may be plain or compressed, also with zlib.
// It fails when the context ends, or once a compressed stream has yielded more than maxSize bytes.
func Reader(ctx context.Context, r io.Reader, maxSize int64) (io.ReadCloser, error) {
	growth := limit.Growth{Max: maxSize, Free: limit.Streamed}
	source := bufio.NewReaderSize(growth.Source(r), 64<<10)
	head, _ := source.Peek(compression.MagicSize) // a failure comes again at the first read
	method := compression.Detect(head)
	if method == compression.None && compression.MayBeZlib(head) {
		method = compression.Zlib
	}
	if method == compression.None {
		return &reader{ctx, source, io.NopCloser(source)}, nil
	}
	stream, err := method.NewReader(source)
	if err != nil {
		return nil, err
	}
	return &reader{ctx, growth.Content(stream), stream}, nil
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
