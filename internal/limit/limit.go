// Package limit holds the bounds that keep a hostile file from using up memory or time.
// Each is far above real use; docs/limits.md lists them for users.
package limit

import (
	"fmt"
	"io"
)

const (
	// Decompressed is the default bound on what one compressed file or section may grow to.
	Decompressed = 16 << 30
	// Line bounds one line of a text file.
	Line = 1 << 20
	// StackDepth bounds the frames of one sample.
	StackDepth = 1 << 16
	// Nesting bounds containers within containers.
	Nesting = 8
	// EntryDepth bounds the nesting of debug entries, and so the frames inlined at one address.
	EntryDepth = 1024
)

// SizeError is the refusal of data that decompresses to more than Limit bytes.
type SizeError struct{ Limit int64 }

func (e *SizeError) Error() string {
	return fmt.Sprintf("decompresses to more than %d bytes; raise --max-decompressed if that is intended", e.Limit)
}

// Reader returns r, except that it fails with a [SizeError] once more than size bytes have come.
func Reader(r io.Reader, size int64) io.Reader { return &reader{r: r, left: size, size: size} }

type reader struct {
	r          io.Reader
	left, size int64
}

func (r *reader) Read(p []byte) (int, error) {
	n, err := r.r.Read(p)
	if r.left -= int64(n); r.left < 0 {
		return 0, &SizeError{r.size}
	}
	return n, err
}
