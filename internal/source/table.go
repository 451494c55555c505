// Package source is the seam behind which the sources of symbols lie. Each is a [Table], in a package below this one.
package source

import (
	"context"

	"github.com/profsym/profsym/internal/object"
	"github.com/profsym/profsym/symbol"
)

// A Table is what one source knows of one binary. It is safe for concurrent use.
type Table interface {
	// Lookup answers link-time addresses, which are sorted and distinct. A damaged file is no error but an attempt.
	Lookup(ctx context.Context, addresses []uint64) (Rows, error)
	// Attempts returns the further files that lookups have tried so far, and the damage that they met.
	Attempts() []symbol.Attempt
	// Size returns about how many bytes of memory the table holds. Mapped files do not count.
	Size() int64
	Close() error
}

// Rows are the answers of a lookup, by the index of the address. Their strings may be views of a mapped
// file, so they are read under mmap.Guard and end when the table is closed.
type Rows interface {
	HasLines(i int) bool
	// AppendFrames appends the frames of an address, innermost first.
	AppendFrames(frames []symbol.Frame, i int) []symbol.Frame
}

// A Prefetcher is [Rows] that can bring answers into the processor's cache, for a caller that reads them out of order.
type Prefetcher interface {
	// Prefetch takes up to PrefetchSize indexes.
	Prefetch(indexes []uint32)
}

// PrefetchSize is how many answers one call of Prefetch prepares.
const PrefetchSize = 32

// Frames are the [Rows] of a source that has them ready. Nil knows nothing of any address.
type Frames [][]symbol.Frame

// HasLines implements [Rows].
func (f Frames) HasLines(i int) bool { return f != nil && symbol.HasLines(f[i]) }

// AppendFrames implements [Rows].
func (f Frames) AppendFrames(frames []symbol.Frame, i int) []symbol.Frame {
	if f == nil {
		return frames
	}
	return append(frames, f[i]...)
}

// Variables is a [Table] that also knows data addresses.
type Variables interface {
	// Variable returns the variable at an address, with strings of its own. Its Name is empty if there is none.
	Variable(ctx context.Context, address uint64) (symbol.Variable, error)
}

// A Layout turns a profile's addresses into link-time ones, as [object.File] does.
type Layout interface {
	LinkAddress(m *symbol.Mapping, value uint64) (uint64, bool)
}

// A Format is a kind of symbol file that stands in for DWARF.
type Format struct {
	Role symbol.Role
	// Paths returns where the file of a binary may lie within a symbol folder. The base name or the ID may be empty.
	Paths func(name string, id symbol.BuildID) []string
	// Identify returns the IDs of a file that begins with head, and none if it is of another format.
	Identify func(path string, head []byte) []symbol.BuildID
	// IDOf returns the ID by which the format knows an object file.
	IDOf func(*object.File) symbol.BuildID
	// Open reads a file. The binary, which outlives the result, is nil if it was not found.
	Open func(ctx context.Context, path string, binary *object.File) (File, error)

	// Recorded returns the path that a binary has of its file, or "". It is nil for a format that binaries do not refer to.
	Recorded func(*object.File) string
	// IsPart reports whether a file holds only a part of its binary's symbols. It may be nil.
	IsPart func(path string) bool
	// Beside is set if a file may also lie in its binary's folder.
	Beside bool
	// OnSymbolServers is set if symbol servers are asked for a file.
	OnSymbolServers bool
	// AskedFirst is set if a file knows more than its binary's symbols do, and is asked before them.
	AskedFirst bool
}

// A File is an open file of a [Format]. Its Layout serves where the binary was not found.
type File interface {
	Table
	Layout
	// HasLines reports whether the file has more than names.
	HasLines() bool
}
