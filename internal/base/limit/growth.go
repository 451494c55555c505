package limit

import (
	"fmt"
	"io"
)

// The sizes to which data may decompress at any ratio.
const (
	InMemory = 64 << 20 // for content that is held whole
	Streamed = 1 << 30  // for content that passes through, or goes to disk
)

// A Growth bounds what compressed data may grow to.
type Growth struct {
	Max    int64 // the user's bound; one above [Decompressed] also lifts the one on the ratio
	Free   int64 // [InMemory] or [Streamed]
	Packed int64 // the compressed bytes so far
}

// ratio tells a bomb from real data long before [Decompressed] is reached.
func (g *Growth) ratio() int64 {
	if g.Free == Streamed {
		return 10_000 // the stacks that perf copies from a busy loop shrink over a thousandfold
	}
	return 200
}

// Limit returns the size that is allowed.
func (g *Growth) Limit() int64 {
	if g.Max > Decompressed {
		return g.Max
	}
	return min(g.Max, max(g.Free, g.ratio()*g.Packed))
}

// Check returns a [SizeError] for a size above the limit.
func (g *Growth) Check(size uint64) error {
	switch allowed := g.Limit(); {
	case size <= uint64(allowed):
		return nil
	case allowed < g.Max:
		return &SizeError{Limit: allowed, ratio: g.ratio()}
	}
	return &SizeError{Limit: g.Max}
}

// Source returns the compressed stream r, whose bytes are counted.
func (g *Growth) Source(r io.Reader) io.Reader {
	return tap{r, func(n int) error {
		g.Packed += int64(n)
		return nil
	}}
}

// Content returns the decompressed stream r, which fails once it has passed the limit.
func (g *Growth) Content(r io.Reader) io.Reader {
	var size uint64
	return tap{r, func(n int) error {
		size += uint64(n)
		return g.Check(size)
	}}
}

type tap struct {
	r   io.Reader
	saw func(n int) error
}

func (t tap) Read(p []byte) (int, error) {
	n, err := t.r.Read(p)
	if refusal := t.saw(n); refusal != nil {
		return 0, refusal
	}
	return n, err
}

// SizeError is the refusal of data that decompresses to more than Limit bytes.
type SizeError struct {
	Limit int64
	ratio int64 // 0 unless it set the limit
}

func (e *SizeError) Error() string {
	if e.ratio != 0 {
		return fmt.Sprintf("decompresses to more than %d bytes, over %d times its size; pass --max-decompressed 100G if that is intended", e.Limit, e.ratio)
	}
	return fmt.Sprintf("decompresses to more than %d bytes; raise --max-decompressed if that is intended", e.Limit)
}
