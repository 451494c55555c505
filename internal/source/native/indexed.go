package native

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/profsym/profsym/internal/base/atomicfile"
	"github.com/profsym/profsym/internal/base/mmap"
	"github.com/profsym/profsym/internal/base/spans"
	"github.com/profsym/profsym/internal/locate"
	"github.com/profsym/profsym/internal/locate/cache"
	"github.com/profsym/profsym/internal/object"
	"github.com/profsym/profsym/internal/source/dwarf"
	"github.com/profsym/profsym/internal/source/index"
	"github.com/profsym/profsym/symbol"
)

// Find returns the image of a query, or nil, and all that was tried.
// An index in the cache serves where the debug file that it was made from is gone.
func Find(ctx context.Context, finder *locate.Finder, query locate.Query) (*Image, []symbol.Attempt) {
	query.Indexed = func(id symbol.BuildID) bool {
		found := openIndex(finder, id)
		defer found.Close()
		return found != nil
	}
	files, attempts := finder.Find(ctx, query)
	for _, file := range files.List() {
		if err := file.PlaceText(ctx); err != nil {
			attempts = append(attempts, locate.Failure(file.Path, symbol.RoleObject, err))
		}
	}
	im := New(finder, files)
	if files.Debug == nil {
		im.index = openIndex(finder, locate.Telling(query.BuildID))
	}
	if im.index != nil && im.dwarf.Load() == nil {
		unverified := slices.ContainsFunc(attempts, func(a symbol.Attempt) bool { return a.Unverified })
		attempts = append(attempts, symbol.Attempt{Path: im.index.Layout.Path, Role: symbol.RoleIndex, Outcome: symbol.OK, Unverified: unverified})
	}
	if im.index == nil && files.Debug == nil {
		return nil, attempts
	}
	return im, attempts
}

// openIndex returns the index of a build, or nil.
func openIndex(finder *locate.Finder, id symbol.BuildID) *index.File {
	store := finder.Config().Cache
	if store.Dir == "" || id == "" {
		return nil
	}
	found, err := index.Open(store.IndexPath(id))
	if err != nil {
		return nil
	}
	if !id.Matches(found.Layout.BuildID) {
		found.Close()
		return nil
	}
	cache.Touch(found.Layout.Path)
	return found
}

// indexID returns the ID under which the image is indexed, if it can be.
// The addresses of a relocatable file depend on where it was placed.
func (im *Image) indexID() symbol.BuildID {
	if im.files.Debug == nil || im.files.Debug.Type == object.Relocatable {
		return ""
	}
	return locate.Telling(im.Layout().BuildID)
}

// signature tells the debug files of one build apart by what they hold,
// so that an index never stands in for a richer one.
func (im *Image) signature() string {
	signature := fmt.Sprint(slices.ContainsFunc(im.files.List(), func(f *object.File) bool { return f.HasSymtab }))
	for _, name := range []string{".symtab", ".debug_info", ".debug_line", ".debug_str"} {
		signature += fmt.Sprint(" ", im.files.Debug.Section(name).Len())
	}
	return signature
}

// useIndex opens the image's index, unless that was made from other debug info than the image has.
func (im *Image) useIndex() {
	im.index = openIndex(im.finder, im.indexID())
	if im.index != nil && im.dwarf.Load() != nil && im.index.Signature != im.signature() {
		im.index.Close()
		im.index = nil
	}
}

// indexed reports whether lookups are answered by an index.
func (im *Image) indexed() bool { return im.index != nil && !im.indexDamaged.Load() }

// Demangle is [symbol.Demangle], but takes what it can from the index.
func (im *Image) Demangle(name string, style symbol.DemangleStyle) string {
	if style == index.SpelledStyle && im.indexed() {
		if spelled := im.index.Spelling(name); spelled != "" {
			return spelled
		}
	}
	return symbol.Demangle(name, style)
}

// discardIndex gives up an index that turned out damaged, so that it is rebuilt.
func (im *Image) discardIndex(cause error) {
	if im.indexDamaged.Swap(true) {
		return
	}
	_ = os.Remove(im.index.Layout.Path) // a cache that cannot be changed only costs speed
	if im.dwarf.Load() == nil {
		attempt := locate.Failure(im.index.Layout.Path, symbol.RoleIndex, cause)
		attempt.Remedy = "run again: the damaged index is removed, and the debug file will be searched for"
		im.record(attempt)
	}
}

// cost estimates the work of a lookup without an index, in bytes of plain DWARF.
func (im *Image) cost() uint64 {
	const inflating = 4
	info := im.files.Debug.Section(".debug_info")
	if info.Compressed() {
		return inflating * info.Len()
	}
	return info.Len()
}

// Large reports whether a lookup may take hundreds of megabytes.
func (im *Image) Large() bool { return !im.indexed() && im.cost() > 128<<20 }

// Remember indexes a costly binary that was met before. The first meeting only leaves a mark.
// Nothing that fails here matters to the caller.
func (im *Image) Remember(ctx context.Context) {
	const costly = 16 << 20
	store, id := im.finder.Config().Cache, im.indexID()
	if store.Dir == "" || id == "" || im.indexed() || im.cost() < costly || im.remembered.Swap(true) {
		return
	}
	if im.incomplete() == nil && (store.Meet(id) || im.indexDamaged.Load()) {
		if _, err := im.Index(ctx); err != nil {
			store.Forget(id) // so that the next run does not pay for failing again
		}
	}
}

// incomplete returns why the answers so far are short of what the build's debug info holds.
func (im *Image) incomplete() error {
	for _, a := range im.Attempts() {
		if !a.Used() && (a.Remedy != "" || a.Outcome == symbol.ParseError) {
			return fmt.Errorf("its debug info is incomplete: %s: %s %s", a.Path, a.Outcome, a.Detail)
		}
	}
	return nil
}

// Index writes the image's index into the cache, and returns its path.
func (im *Image) Index(ctx context.Context) (string, error) {
	config, id := im.finder.Config(), im.indexID()
	switch {
	case config.Cache.Dir == "":
		return "", errors.New("there is no cache folder")
	case im.indexed() && im.index.Check() == nil:
		return im.index.Layout.Path, nil
	case im.dwarf.Load() == nil:
		return "", errors.New("no DWARF was found for it")
	case id == "":
		return "", errors.New("it has no build ID of its own, or is not a linked program")
	}
	path := config.Cache.IndexPath(id)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return "", err
	}
	err := atomicfile.Write(path, func(w io.Writer) error {
		config.Progress("indexing " + locate.BaseName(im.Layout().Path) + " for later runs")
		return mmap.Guard(func() error { return im.writeIndex(ctx, w) })
	})
	if err == nil {
		config.Cache.Trim()
	}
	return path, err
}

// writeIndex asks for every address at which an answer changes, so the index cannot differ from a lookup.
func (im *Image) writeIndex(ctx context.Context, w io.Writer) error {
	content := index.Content{Layout: im.Layout(), Signature: im.signature()}
	err := im.withDWARF(ctx, func(data *dwarf.Data) error {
		bounds, err := data.Bounds(ctx)
		if err == nil {
			content.Bounds = spans.Sort(im.code().AppendBounds(bounds))
			content.Rows, err = data.Lookup(ctx, content.Bounds)
		}
		return err
	})
	if err != nil {
		return err
	}
	content.Symbols = im.code().FindAll(content.Bounds)
	im.matchFolded(content.Rows, content.Symbols)
	if err := im.incomplete(); err != nil {
		return err
	}
	return index.Write(ctx, w, content)
}
