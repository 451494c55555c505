package pdb

import (
	"slices"

	"github.com/profsym/profsym/symbol"
)

// answers are the [source.Rows] of a PDB.
type answers []answer

type answer struct {
	innermost *frame // nil if nothing is known
	offset    uint64 // from the start of the outermost function
}

type frame struct {
	function     *function
	caller       *frame // nil unless the function is inlined
	file         string
	line, column uint32
}

type function struct {
	linkageName string
	name        string // qualified; empty if there is only a symbol
}

// HasLines implements [source.Rows].
func (a answers) HasLines(i int) bool {
	for f := a[i].innermost; f != nil; f = f.caller {
		if f.file != "" {
			return true
		}
	}
	return false
}

// AppendFrames implements [source.Rows].
func (a answers) AppendFrames(frames []symbol.Frame, i int) []symbol.Frame {
	for f := a[i].innermost; f != nil; f = f.caller {
		// A call without a name is left out; its caller's line is still right.
		if f.caller != nil && f.function.name == "" {
			continue
		}
		frames = slices.Grow(frames, 1)[:len(frames)+1]
		out := &frames[len(frames)-1]
		*out = symbol.Frame{
			LinkageName: f.function.linkageName, Function: f.function.name, QualifiedName: f.function.name,
			File: f.file, Line: int(f.line), Column: int(f.column),
		}
		if f.caller == nil {
			out.Offset = a[i].offset
		}
	}
	return frames
}

// A slab allocates many small values at a time.
type slab[T any] struct{ values []T }

func (s *slab[T]) add(value T) *T {
	const fewest, most = 4, 1024
	if len(s.values) == cap(s.values) {
		s.values = make([]T, 0, min(max(2*cap(s.values), fewest), most))
	}
	s.values = append(s.values, value)
	return &s.values[len(s.values)-1]
}
