// Package compression recognises the compression around a file or a stream, and undoes it.
package compression

import (
	"compress/bzip2"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	"github.com/mikelolasagasti/xz"

	"github.com/profsym/profsym/internal/base/limit"
)

// A Method is a way to compress a stream, by the name of its tool.
type Method string

// The methods.
const (
	None    Method = ""
	Gzip    Method = "gzip"
	Zstd    Method = "zstd"
	XZ      Method = "xz"
	Bzip2   Method = "bzip2"
	Zlib    Method = "zlib"    // see [MayBeZlib]
	Deflate Method = "deflate" // as in a zip archive; it has no magic number
	Cabinet Method = "cabinet" // see [IsCabinet]
	LZ4     Method = "lz4"     // recognised only to be refused by name
)

// MagicSize is how many bytes [Detect] needs.
const MagicSize = 4

// Detect returns the method of a stream that begins with head.
func Detect(head []byte) Method {
	if len(head) < MagicSize {
		return None
	}
	magic := string(head[:MagicSize])
	switch {
	case magic[:2] == "\x1f\x8b":
		return Gzip
	case magic == "\x28\xb5\x2f\xfd":
		return Zstd
	case magic[0]&0xf0 == 0x50 && magic[1:] == "\x2a\x4d\x18": // a skippable frame (RFC 8878, 3.1.2), which pzstd writes first
		return Zstd
	case magic == "\xfd7zX":
		return XZ
	case magic[:3] == "BZh" && magic[3] >= '1' && magic[3] <= '9':
		return Bzip2
	case magic == "\x04\x22\x4d\x18", magic == "\x02\x21\x4c\x18": // the frame format, and the legacy one
		return LZ4
	}
	return None
}

// MayBeZlib reports whether head is a valid zlib header (RFC 1950). That is no magic number: a protobuf can begin so.
// Headers that ask for a dictionary are left out, since the "80" that begins a 32-bit address is one.
func MayBeZlib(head []byte) bool {
	const deflate, needsDictionary = 8, 0x20
	return len(head) >= 2 && head[0]&0x8f == deflate && head[1]&needsDictionary == 0 && (int(head[0])<<8|int(head[1]))%31 == 0
}

// TrimEnding returns a file name without the ending that says it is compressed, and whether it had one.
func TrimEnding(name string) (string, bool) {
	switch ending := filepath.Ext(name); ending {
	case ".gz", ".zst", ".xz", ".bz2":
		return strings.TrimSuffix(name, ending), true
	}
	return name, false
}

// NewReader returns the content of r, which it does not close. Its errors name the method.
// The caller bounds the content's size, with a [limit.Growth].
func (m Method) NewReader(r io.Reader) (io.ReadCloser, error) {
	if m == LZ4 {
		return nil, errors.New("it is compressed with lz4, which profsym does not read; unpack it with lz4 -d")
	}
	decoder, err := m.newDecoder(r)
	if err != nil {
		return nil, m.label(err)
	}
	return labelled{decoder, m}, nil
}

func (m Method) newDecoder(r io.Reader) (io.ReadCloser, error) {
	switch m {
	case Gzip:
		return gzip.NewReader(r)
	case Deflate:
		return flate.NewReader(r), nil
	case Cabinet:
		decoder, err := newCabinet(r)
		return io.NopCloser(decoder), err
	case Zlib:
		return zlib.NewReader(r)
	case Bzip2:
		return io.NopCloser(bzip2.NewReader(r)), nil
	case XZ:
		decoder, err := xz.NewReader(r, limit.Window)
		return io.NopCloser(decoder), err
	case Zstd:
		decoder, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(limit.Window))
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	}
	return nil, errors.ErrUnsupported
}

type labelled struct {
	io.ReadCloser
	method Method
}

func (l labelled) Read(p []byte) (int, error) {
	n, err := l.ReadCloser.Read(p)
	return n, l.method.label(err)
}

// Close drops the decoder's error, which only repeats that of a read.
func (l labelled) Close() error {
	_ = l.ReadCloser.Close()
	return nil
}

func (m Method) label(err error) error {
	switch {
	case err == nil, err == io.EOF: //nolint:errorlint // a reader's end is this very value
		return err
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, xz.ErrBuf):
		return fmt.Errorf("the %s data is cut off: %w", m, io.ErrUnexpectedEOF)
	}
	return fmt.Errorf("reading %s data: %w", m, err)
}
