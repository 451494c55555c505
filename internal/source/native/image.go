// Package native joins what the files of one binary say of its link-time addresses:
// DWARF or its index, symbol tables, PLT stubs and Go's own tables.
package native

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/profsym/profsym/internal/base/mmap"
	"github.com/profsym/profsym/internal/locate"
	"github.com/profsym/profsym/internal/object"
	"github.com/profsym/profsym/internal/source/dwarf"
	"github.com/profsym/profsym/internal/source/gopcln"
	"github.com/profsym/profsym/internal/source/index"
	"github.com/profsym/profsym/internal/source/symtab"
	"github.com/profsym/profsym/symbol"
)

// An Image is a binary that is open for lookups. It is safe for concurrent use.
type Image struct {
	finder  *locate.Finder
	files   locate.Files
	dwarf   atomic.Pointer[dwarf.Data] // nil without any
	related related

	index                    *index.File // nil without one
	indexDamaged, remembered atomic.Bool
	lookups                  atomic.Int64

	// Each table is built when it is first needed, by a caller that is under mmap.Guard.
	code, data, stubs func() *symtab.Table
	goTable           func() *gopcln.Table // nil for other programs
	symbolFiles       func() []*object.File

	mu       sync.Mutex
	attempts []symbol.Attempt
}

// New returns the image of files. Closing it closes them.
func New(finder *locate.Finder, files locate.Files) *Image {
	im := &Image{finder: finder, files: files}
	im.related.init()
	if files.Debug.HasDWARF() {
		im.resetDWARF()
	}
	im.symbolFiles = sync.OnceValue(func() []*object.File { return append(files.List(), im.openMiniDebugInfo()...) })
	im.code = sync.OnceValue(func() *symtab.Table { return symtab.Code(im.symbolFiles()...) })
	im.data = sync.OnceValue(func() *symtab.Table { return symtab.Data(im.symbolFiles()...) })
	im.stubs = sync.OnceValue(func() *symtab.Table { return symtab.Stubs(files.Binary, im.symbolFiles()...) })
	im.goTable = sync.OnceValue(im.openGoTable)
	im.useIndex()
	return im
}

// resetDWARF starts over, with nothing read and no related file searched for.
func (im *Image) resetDWARF() {
	links := dwarf.Links{Supplement: im.openSupplement, Split: im.offerSplitFiles, Qualify: true}
	if im.files.Debug.Section(".note.gnu.gold-version") != nil {
		links.InsideFunction = func(address uint64) bool {
			s, ok := im.code().Find(address)
			return ok && s.Size > 0 && s.Addr < address
		}
	}
	im.dwarf.Store(dwarf.New(im.files.Debug, links))
}

// withDWARF calls use, and again if its answers may lack a file whose search another caller's context ended.
func (im *Image) withDWARF(ctx context.Context, use func(*dwarf.Data) error) error {
	defer im.related.use(ctx)()
	for {
		data := im.dwarf.Load()
		if err := cmp.Or(use(data), ctx.Err()); err != nil || data == im.dwarf.Load() {
			return err
		}
	}
}

// Layout returns the file that best knows where the code lies.
func (im *Image) Layout() *object.File {
	if im.files.Debug == nil && im.index != nil {
		return im.index.Layout
	}
	return im.files.Layout()
}

// RichestPath returns the path of the file with the most symbols, or "" if that is not on disk.
func (im *Image) RichestPath() string {
	if im.files.Debug == nil || im.files.Debug.Info == nil {
		return ""
	}
	return im.files.Debug.Path
}

// HasDWARF reports whether the image has lines from DWARF.
func (im *Image) HasDWARF() bool { return im.dwarf.Load() != nil || im.index != nil }

// Attempts returns the further files that lookups have tried so far, and the faults that they met.
func (im *Image) Attempts() []symbol.Attempt {
	im.mu.Lock()
	attempts := slices.Clone(im.attempts)
	im.mu.Unlock()
	slices.SortStableFunc(attempts, func(a, b symbol.Attempt) int { return cmp.Compare(a.Path, b.Path) })
	if data := im.dwarf.Load(); data != nil && data.Problem() != nil {
		attempts = append(attempts, locate.Failure(im.files.Debug.Path, symbol.RoleObject, data.Problem()))
	}
	return attempts
}

// Damaged reports whether lookups have met a fault in the debug file's DWARF.
func (im *Image) Damaged() bool {
	data := im.dwarf.Load()
	return data != nil && data.Problem() != nil
}

func (im *Image) record(attempts ...symbol.Attempt) {
	im.mu.Lock()
	defer im.mu.Unlock()
	im.attempts = append(im.attempts, attempts...)
}

// Close unmaps the files, which ends every view.
func (im *Image) Close() error {
	return errors.Join(im.related.close(), im.index.Close(), im.files.Close())
}

// Variable returns the variable at an address, with strings of its own.
func (im *Image) Variable(ctx context.Context, address uint64) (variable symbol.Variable, err error) {
	err = mmap.Guard(func() error {
		s, ok := im.data().Find(address)
		if !ok {
			return nil
		}
		var own copier
		variable = symbol.Variable{Name: own.copy(s.Name), Start: s.Addr, Size: s.Size}
		if im.dwarf.Load() == nil {
			return nil
		}
		return im.withDWARF(ctx, func(data *dwarf.Data) error {
			declared, err := data.Declaration(ctx, s.Addr)
			variable.File, variable.Line = own.copy(path(declared.File)), int(declared.Line)
			return err
		})
	})
	return variable, err
}
