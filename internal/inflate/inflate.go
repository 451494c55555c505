// Package inflate decodes a zlib stream whose size is known into one buffer, a part at a time.
package inflate

import (
	"bytes"
	"io"

	"github.com/klauspost/compress/zlib"
)

// A Decoder fills its buffer from the front.
type Decoder struct {
	dst    []byte
	src    *bytes.Reader
	stream io.Reader
	filled int
}

// New returns a decoder of the zlib stream src, which must yield len(dst) bytes.
func New(dst, src []byte) *Decoder { return &Decoder{dst: dst, src: bytes.NewReader(src)} }

// Fill decodes until at least the first n bytes of the buffer are final, and returns how many are.
// Other goroutines may read those bytes during later calls.
func (d *Decoder) Fill(n int) (int, error) {
	if d.stream == nil {
		stream, err := zlib.NewReader(d.src)
		if err != nil {
			return 0, err
		}
		d.stream = stream
	}
	got, err := io.ReadFull(d.stream, d.dst[d.filled:max(n, d.filled)])
	d.filled += got
	return d.filled, err
}

// Consumed returns how many bytes of src are no longer needed.
func (d *Decoder) Consumed() int { return int(d.src.Size()) - d.src.Len() }
