package native

import (
	"context"
	"sync"

	"github.com/profsym/profsym/internal/base/mmap"
	"github.com/profsym/profsym/internal/locate"
	"github.com/profsym/profsym/internal/object"
	"github.com/profsym/profsym/internal/source"
	"github.com/profsym/profsym/internal/source/gopcln"
	"github.com/profsym/profsym/internal/source/symtab"
	"github.com/profsym/profsym/symbol"
)

// Code is the [source.Table] of what stripping leaves in a binary and a debug file lacks: PLT stubs and Go's own tables.
type Code struct {
	file    *object.File
	shift   uint64
	stubs   func() *symtab.Table
	goTable *gopcln.Table // nil for other programs
	failure error
}

// NewCode returns the table of a file with code. It is asked at the addresses of debug, which names its ifuncs.
func NewCode(file, debug *object.File) *Code {
	c := &Code{file: file, shift: debug.ShiftTo(file)}
	c.stubs = sync.OnceValue(func() *symtab.Table {
		if c.shift != 0 || debug == file {
			return symtab.Stubs(file, file)
		}
		return symtab.Stubs(file, debug, file)
	})
	c.failure = mmap.Guard(func() (err error) {
		c.goTable, err = gopcln.Open(file)
		return err
	})
	return c
}

// Lookup implements [source.Table].
func (c *Code) Lookup(_ context.Context, addresses []uint64) (source.Rows, error) {
	return codeRows{c, addresses}, nil
}

// Attempts implements [source.Table].
func (c *Code) Attempts() []symbol.Attempt {
	if c.failure == nil {
		return nil
	}
	return []symbol.Attempt{locate.Failure(c.file.Path, symbol.RoleObject, c.failure)}
}

// Size implements [source.Table]. Both tables are read in place.
func (c *Code) Size() int64 { return 0 }

// Close implements [source.Table].
func (c *Code) Close() error { return nil }

// codeRows reads each answer when it is wanted.
type codeRows struct {
	*Code
	addresses []uint64
}

func (r codeRows) HasLines(i int) bool { return symbol.HasLines(r.AppendFrames(nil, i)) }

func (r codeRows) AppendFrames(frames []symbol.Frame, i int) []symbol.Frame {
	address := r.addresses[i] + r.shift
	if r.goTable != nil {
		if more := r.goTable.AppendFrames(frames, address); len(more) > len(frames) {
			return more
		}
	}
	if !r.file.InPLT(address) {
		return frames
	}
	if stub, ok := r.stubs().Find(address); ok {
		return append(frames, symbol.Frame{LinkageName: stub.Name, Offset: address - stub.Addr})
	}
	return frames
}
