package native

import (
	"slices"

	"github.com/profsym/profsym/internal/source"
	"github.com/profsym/profsym/internal/source/symtab"
	"github.com/profsym/profsym/symbol"
)

// rows are the [source.Rows] of DWARF, joined with the symbol at each address.
type rows struct {
	addresses []uint64
	rows      []source.Row
	symbols   []*symtab.Symbol
}

func (r *rows) HasLines(i int) bool { return r.rows[i].File != nil || r.rows[i].Scope != nil }

// AppendFrames allocates nothing.
func (r *rows) AppendFrames(frames []symbol.Frame, i int) []symbol.Frame {
	address, row, linked := r.addresses[i], &r.rows[i], r.symbols[i]
	position, scope := &row.Position, row.Scope
	for ; scope != nil && scope.Caller != nil; position, scope = &scope.Call, scope.Caller {
		// A call whose name lies in a missing file is left out; its caller's line is still right.
		if scope.Function.LinkageName != "" || scope.Function.Name != "" {
			frames = appendFrame(frames, position, scope.Function)
		}
	}
	if scope == nil {
		if linked == nil && position.File == nil {
			return frames
		}
		scope = &source.Scope{Function: &source.Function{}}
	}
	frames = appendFrame(frames, position, scope.Function)
	// The symbol names the outermost frame, since compilers leave out many linkage names;
	// but not one of unknown size that begins before the function does.
	switch outermost := &frames[len(frames)-1]; {
	case linked != nil && (linked.Size > 0 || linked.Addr >= scope.Start || address < scope.Start || outermost.LinkageName == ""):
		outermost.LinkageName, outermost.Offset = linked.Name, address-linked.Addr
		if position.File == nil && outermost.StartFile == "" {
			outermost.StartFile = linked.Source
		}
	case scope.Start != 0 && address >= scope.Start:
		outermost.Offset = address - scope.Start
	}
	return frames
}

func appendFrame(frames []symbol.Frame, at *source.Position, f *source.Function) []symbol.Frame {
	name := f.LinkageName
	if name == "" {
		name = f.Name
	}
	frames = slices.Grow(frames, 1)[:len(frames)+1]
	frame := &frames[len(frames)-1] // filled in place, which is several times as fast as copying it there
	frame.LinkageName, frame.Function, frame.QualifiedName = name, f.Name, f.Qualified
	frame.StartFile, frame.StartLine = path(f.File), int(f.Line)
	frame.File, frame.Line, frame.Column = path(at.File), int(at.Line), int(at.Column)
	frame.Discriminator = int(at.Discriminator)
	frame.Offset = 0
	frame.Disambiguator = f.Disambiguator
	return frames
}

func path(file *string) string {
	if file == nil {
		return ""
	}
	return *file
}
