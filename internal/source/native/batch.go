package native

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/profsym/profsym/internal/base/mmap"
	"github.com/profsym/profsym/internal/base/parallel"
	"github.com/profsym/profsym/internal/base/spans"
	"github.com/profsym/profsym/internal/locate"
	"github.com/profsym/profsym/internal/object"
	"github.com/profsym/profsym/internal/source"
	"github.com/profsym/profsym/internal/source/dwarf"
	"github.com/profsym/profsym/internal/source/gopcln"
	"github.com/profsym/profsym/internal/source/symtab"
	"github.com/profsym/profsym/symbol"
)

// A Batch holds the answers to a list of addresses, as views that last until the image is closed.
// Read it under mmap.Guard.
type Batch struct {
	places    []uint32 // for each address as given, its index in the rest
	addresses []uint64 // sorted and distinct
	rows      []source.Row
	symbols   []*symtab.Symbol
	goTable   *gopcln.Table // for what has no row
}

// fewAddresses is the size of batch that tells of a caller who asks as it goes.
const fewAddresses = 16

// Lookup answers addresses in any order. A damaged file is no error but an attempt.
func (im *Image) Lookup(ctx context.Context, addresses []uint64) (*Batch, error) {
	b := newBatch(addresses)
	err := im.fill(ctx, b)
	if errors.Is(err, mmap.ErrShrunk) {
		im.record(locate.Failure(cmp.Or(im.files.Debug, im.Layout()).Path, symbol.RoleObject, err))
		b.rows, b.symbols, err = make([]source.Row, len(b.addresses)), make([]*symtab.Symbol, len(b.addresses)), nil
	}
	return b, err
}

func newBatch(addresses []uint64) *Batch {
	b := &Batch{places: make([]uint32, len(addresses)), addresses: make([]uint64, 0, len(addresses))}
	order := make([]uint32, len(addresses))
	for i := range order {
		order[i] = uint32(i)
	}
	spans.SortBy(order, func(i *uint32) uint64 { return addresses[*i] })
	for _, i := range order {
		if count := len(b.addresses); count == 0 || b.addresses[count-1] != addresses[i] {
			b.addresses = append(b.addresses, addresses[i])
		}
		b.places[i] = uint32(len(b.addresses) - 1)
	}
	return b
}

func (im *Image) fill(ctx context.Context, b *Batch) error {
	if err := im.fillRowsAndSymbols(ctx, b); err != nil {
		return err
	}
	return mmap.Guard(func() error {
		im.nameStubs(b)
		if slices.Contains(b.rows, source.Row{}) {
			b.goTable = im.goTable()
		}
		return nil
	})
}

func (im *Image) fillRowsAndSymbols(ctx context.Context, b *Batch) (err error) {
	if im.indexed() {
		if b.rows, b.symbols, err = im.index.Lookup(ctx, b.addresses); err == nil || ctx.Err() != nil {
			return err
		}
		im.discardIndex(err)
	}
	lookup, workers := (*dwarf.Data).Lookup, 2
	if im.lookups.Add(1) > 1 && len(b.addresses) <= fewAddresses {
		lookup, workers = (*dwarf.Data).LookupAgain, 1 // waking a thread would take longer than the work
	}
	err = parallel.Each(ctx, 2, workers, func(_, job int) (err error) {
		if job == 0 {
			b.rows, err = im.lookupDWARF(ctx, lookup, b.addresses)
		} else {
			b.symbols = im.code().FindAll(b.addresses)
		}
		return err
	})
	if err != nil {
		return err
	}
	return mmap.Guard(func() error {
		im.matchFolded(b.rows, b.symbols)
		return nil
	})
}

type dwarfLookup func(*dwarf.Data, context.Context, []uint64) ([]source.Row, error)

func (im *Image) lookupDWARF(ctx context.Context, lookup dwarfLookup, addresses []uint64) (rows []source.Row, err error) {
	if im.dwarf.Load() == nil {
		return make([]source.Row, len(addresses)), nil
	}
	err = im.withDWARF(ctx, func(data *dwarf.Data) (err error) {
		rows, err = lookup(data, ctx, addresses)
		return err
	})
	return rows, err
}

// nameStubs names the addresses that lie in the PLT.
func (im *Image) nameStubs(b *Batch) {
	if im.files.Binary == nil {
		return
	}
	for _, s := range im.files.Binary.Sections {
		if !s.IsPLT() {
			continue
		}
		if from, to := spans.Search(b.addresses, s.Addr), spans.Search(b.addresses, s.Addr+s.Size); from < to {
			for i, stub := range im.stubs().FindAll(b.addresses[from:to]) {
				b.symbols[from+i] = cmp.Or(stub, b.symbols[from+i])
			}
		}
	}
}

// InPLT reports whether an address lies among a file's stubs, which only the binary itself can name.
func InPLT(file *object.File, address uint64) bool {
	return slices.ContainsFunc(file.Sections, func(s *object.Section) bool { return address-s.Addr < s.Size && s.IsPLT() })
}

// HasLines reports whether the i-th address has a source position.
func (b *Batch) HasLines(i int) bool {
	if row := &b.rows[b.places[i]]; row.File != nil || row.Scope != nil {
		return true
	}
	var frames [8]symbol.Frame
	return b.goTable != nil && len(b.goTable.AppendFrames(frames[:0], b.addresses[b.places[i]])) > 0
}

// AppendFrames appends the frames of the i-th address, innermost first. It allocates nothing.
func (b *Batch) AppendFrames(frames []symbol.Frame, i int) []symbol.Frame {
	return b.appendFramesAt(frames, int(b.places[i]))
}

func (b *Batch) appendFramesAt(frames []symbol.Frame, place int) []symbol.Frame {
	address, row, linked := b.addresses[place], &b.rows[place], b.symbols[place]
	if b.goTable != nil && *row == (source.Row{}) {
		if more := b.goTable.AppendFrames(frames, address); len(more) > len(frames) {
			return more
		}
	}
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
	frame.LinkageName, frame.Function, frame.StartFile, frame.StartLine, frame.Offset = name, f.Name, path(f.File), int(f.Line), 0
	frame.QualifiedName = f.Qualified
	frame.File, frame.Line, frame.Column, frame.Discriminator = path(at.File), int(at.Line), int(at.Column), int(at.Discriminator)
	return frames
}

func path(file *string) string {
	if file == nil {
		return ""
	}
	return *file
}
