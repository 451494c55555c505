// Package native reads what a binary's own object files say of its addresses:
// DWARF or its index, symbol tables, PLT stubs and Go's own tables.
package native

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/profsym/profsym/internal/base/mmap"
	"github.com/profsym/profsym/internal/base/parallel"
	"github.com/profsym/profsym/internal/locate"
	"github.com/profsym/profsym/internal/object"
	"github.com/profsym/profsym/internal/source"
	"github.com/profsym/profsym/internal/source/dwarf"
	"github.com/profsym/profsym/internal/source/index"
	"github.com/profsym/profsym/internal/source/symtab"
	"github.com/profsym/profsym/symbol"
)

// FewAddresses is the largest batch that is served from whole units' tables, and by one thread, once a caller has come back.
const FewAddresses = 16

// A Table is the [source.Table] of DWARF and the symbol tables.
type Table struct {
	files   []*object.File // the richest first; empty if there is only an index
	related *related
	dwarf   *dwarf.Data // nil without any
	index   *index.File // nil without one

	// Each is built when it is first needed, by a caller that is under mmap.Guard.
	code, data func() *symtab.Table

	indexDamaged atomic.Bool
	lookups      atomic.Int64
	symbolCount  atomic.Int64 // in the tables that have been built
}

// New returns the table of files, the richest first, which must outlive it. Closing it closes the index, which may be nil.
// The files that these refer to are searched by finder and opened through open. Missed is called when one is not found.
func New(ctx context.Context, finder *locate.Finder, open locate.Opener, files []*object.File, index *index.File, missed func()) *Table {
	t := &Table{files: files, index: index, related: &related{finder: finder, open: open, files: files, missed: missed}}
	symbolFiles := sync.OnceValue(t.related.withMiniDebugInfo)
	counted := func(build func(...*object.File) *symtab.Table) func() *symtab.Table {
		return sync.OnceValue(func() *symtab.Table {
			for _, file := range symbolFiles() {
				t.symbolCount.Add(int64(file.SymbolCount()))
			}
			return build(symbolFiles()...)
		})
	}
	t.code, t.data = counted(symtab.Code), counted(symtab.Data)
	if len(files) == 0 || !files[0].HasDWARF() {
		return t
	}
	links := dwarf.Links{
		Supplement: func() *object.File { return t.related.supplement(context.Background()) },
		Split:      t.related.offerSplitFiles,
		Qualify:    true,
	}
	if files[0].Section(".note.gnu.gold-version") != nil {
		links.InsideFunction = func(address uint64) bool {
			s, ok := t.code().Find(address)
			return ok && s.Size > 0 && s.Addr < address
		}
	}
	t.dwarf = dwarf.New(files[0], links)
	if name, _ := files[0].SupplementLink(); name != "" && index == nil {
		t.related.supplement(ctx) // it may be a download, which a lookup could not give up
	}
	return t
}

// DWARF returns the table's DWARF, or nil.
func (t *Table) DWARF() *dwarf.Data { return t.dwarf }

// Index returns the index that answers lookups, or nil.
func (t *Table) Index() *index.File {
	if t.indexDamaged.Load() {
		return nil
	}
	return t.index
}

// Damaged reports whether lookups have met an error in the DWARF.
func (t *Table) Damaged() bool { return t.dwarf != nil && t.dwarf.Problem() != nil }

// Attempts implements [source.Table].
func (t *Table) Attempts() []symbol.Attempt {
	attempts := t.related.list()
	if t.Damaged() {
		attempts = append(attempts, locate.Failure(t.files[0].Path, symbol.RoleObject, t.dwarf.Problem()))
	}
	return attempts
}

// Size implements [source.Table].
func (t *Table) Size() int64 {
	const symbolSize = 100 // an object.Symbol and its span
	size := symbolSize*t.symbolCount.Load() + t.index.Size()
	if t.dwarf != nil {
		size += t.dwarf.Size()
	}
	return size
}

// Close implements [source.Table].
func (t *Table) Close() error { return errors.Join(t.related.mini.Close(), t.index.Close()) }

// Lookup implements [source.Table].
func (t *Table) Lookup(ctx context.Context, addresses []uint64) (source.Rows, error) {
	r := &rows{addresses: addresses}
	var err error
	if t.Index() != nil {
		r.rows, r.symbols, err = t.index.Lookup(ctx, addresses)
		if err == nil || ctx.Err() != nil {
			return r, err
		}
		t.discardIndex(err)
	}
	few := t.lookups.Add(1) > 1 && len(addresses) <= FewAddresses
	err = t.fill(ctx, r, few)
	if errors.Is(err, mmap.ErrShrunk) {
		t.related.record(locate.Failure(t.files[0].Path, symbol.RoleObject, err))
		return source.Frames(nil), nil
	}
	return r, err
}

// fill looks the addresses up in DWARF and in the symbol tables.
func (t *Table) fill(ctx context.Context, r *rows, few bool) error {
	lookup, workers := (*dwarf.Data).Lookup, 2
	if few {
		lookup, workers = (*dwarf.Data).LookupAgain, 1
	}
	err := parallel.Each(ctx, 2, workers, func(_, job int) (err error) {
		switch {
		case job == 1:
			r.symbols = t.code().FindAll(r.addresses)
		case t.dwarf == nil:
			r.rows = make([]source.Row, len(r.addresses))
		default:
			r.rows, err = lookup(t.dwarf, ctx, r.addresses)
		}
		return err
	})
	if err != nil {
		return err
	}
	return mmap.Guard(func() error {
		t.matchSymbols(r)
		return nil
	})
}

// matchSymbols corrects the symbols of rows by what DWARF says of the same addresses.
func (t *Table) matchSymbols(r *rows) {
	t.code().MatchFunctions(r.rows, r.symbols)
	for i, s := range r.symbols {
		// A label such as _PROCEDURE_LINKAGE_TABLE_ would hide the stubs' own names.
		if s != nil && s.Size == 0 && r.rows[i].File == nil && t.files[0].InPLT(r.addresses[i]) {
			r.symbols[i] = nil
		}
	}
}

// Variable implements [source.Variables].
func (t *Table) Variable(ctx context.Context, address uint64) (variable symbol.Variable, err error) {
	err = mmap.Guard(func() error {
		s, ok := t.data().Find(address)
		if !ok {
			return nil
		}
		variable = symbol.Variable{Name: strings.Clone(s.Name), Start: s.Addr, Size: s.Size}
		if t.dwarf == nil {
			return nil
		}
		declared, err := t.dwarf.Declaration(ctx, s.Addr)
		variable.File, variable.Line = strings.Clone(path(declared.File)), int(declared.Line)
		return err
	})
	return variable, err
}
