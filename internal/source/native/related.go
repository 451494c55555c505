package native

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/mikelolasagasti/xz"

	"github.com/profsym/profsym/internal/base/limit"
	"github.com/profsym/profsym/internal/locate"
	"github.com/profsym/profsym/internal/object"
	"github.com/profsym/profsym/internal/source/gopcln"
	"github.com/profsym/profsym/symbol"
)

// related holds the files that a binary's own files refer to. They are opened in the middle of lookups.
type related struct {
	mu     sync.Mutex
	active []*context.Context // of the lookups under way
	open   []*object.File
	byPath map[string]*object.File // split files; nil for one that could not be opened
	used   map[string]bool
}

func (r *related) init() {
	r.byPath, r.used = map[string]*object.File{}, map[string]bool{}
}

// use lets searches end with a lookup's context, until done is called.
func (r *related) use(ctx context.Context) (done func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.active = append(r.active, &ctx)
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.active = slices.DeleteFunc(r.active, func(other *context.Context) bool { return other == &ctx })
	}
}

// context returns that of a lookup under way: if there is one, of a lookup that is still wanted.
func (r *related) context() context.Context {
	r.mu.Lock()
	defer r.mu.Unlock()
	ctx := context.Background()
	for _, lookup := range r.active {
		if ctx = *lookup; ctx.Err() == nil {
			break
		}
	}
	return ctx
}

func (r *related) keep(files ...*object.File) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.open = append(r.open, files...)
}

func (r *related) close() error {
	var errs []error
	for _, file := range r.open {
		errs = append(errs, file.Close())
	}
	return errors.Join(errs...)
}

// openSupplement finds the file into which dwz moved what several debug files share.
func (im *Image) openSupplement() *object.File {
	debug := im.files.Debug
	name, id := debug.SupplementLink()
	if id == "" {
		im.record(locate.Failure(debug.Path, symbol.RoleSupplement, errors.New("it refers to a supplement that it does not identify")))
		return nil
	}
	query := locate.Query{Name: name, BuildID: id, Supplement: true}
	if !strings.HasPrefix(name, "/") {
		query.Name = locate.BaseName(name)
	}
	if path, err := im.finder.Beside(debug.Path, name); err == nil {
		query.Paths = []string{path}
	}
	if path := im.finder.Confine(filepath.Join(filepath.Dir(debug.Path), locate.BaseName(name))); path != "" {
		query.Paths = append(query.Paths, path)
	}
	ctx := im.related.context()
	files, attempts := im.finder.Find(ctx, query)
	if files.Debug == nil {
		if im.interrupted(ctx) {
			return nil
		}
		for i := range attempts {
			attempts[i].Remedy = fmt.Sprintf("put the dwz file %s (build ID %s) under --symbol-path; it holds names of inlined functions", name, id)
		}
	}
	im.record(attempts...)
	im.related.keep(files.List()...)
	return files.Debug
}

// offerSplitFiles offers what may hold a split unit: a package beside the binary, the .dwo where it was
// built or beside the binary, and then any file of those names under the symbol paths.
func (im *Image) offerSplitFiles(name, folder string, accept func(*object.File) bool) {
	name, folder = strings.Clone(name), strings.Clone(folder) // they are views, and attempts outlive the file
	var failures []symbol.Attempt
	offer := func(paths ...string) bool {
		for _, path := range paths {
			file, err := im.openSplitFile(path)
			switch {
			case file != nil && accept(file):
				im.recordSplitFile(path)
				return true
			case file != nil:
				failures = append(failures, symbol.Attempt{
					Path: path, Role: symbol.RoleSupplement, Outcome: symbol.BuildIDMismatch, Detail: "it does not hold this build's " + name,
				})
			case err != nil && locate.Failure(path, "", err).Outcome != symbol.FileNotFound:
				failures = append(failures, locate.Failure(path, symbol.RoleSupplement, err))
			}
		}
		return false
	}
	base, built := locate.BaseName(name), name
	if folder != "" && !strings.HasPrefix(name, "/") {
		built = folder + "/" + name
	}
	var near, packages []string
	for _, file := range im.files.List() {
		program := strings.TrimSuffix(file.Path, ".debug")
		near, packages = append(near, im.finder.Confine(program+".dwp")), append(packages, filepath.Base(program)+".dwp")
		if program != file.Path { // the name that LLVM's tools look for
			near = append(near, im.finder.Confine(file.Path+".dwp"))
		}
		for _, relative := range []string{built, name, base} {
			if path, err := im.finder.Beside(file.Path, relative); err == nil {
				near = append(near, path)
			}
		}
	}
	ctx := im.related.context()
	if offer(near...) || offer(im.finder.Named(ctx, append(packages, base)...)...) || offer(im.finder.WithExtension(ctx, ".dwp")...) ||
		im.interrupted(ctx) {
		return
	}
	failures = append(failures, symbol.Attempt{Path: built, Role: symbol.RoleSupplement, Outcome: symbol.FileNotFound})
	for i := range failures {
		failures[i].Remedy = "put this build's .dwo files or their .dwp under --symbol-path; they hold the inlined functions"
	}
	im.record(failures...)
}

// interrupted reports whether a search that found nothing ended with its context. Then it proves
// nothing, so all that is read without the file is given up.
func (im *Image) interrupted(ctx context.Context) bool {
	if ctx.Err() == nil {
		return false
	}
	im.resetDWARF()
	return true
}

// openSplitFile opens a candidate once. Only the first caller is told why that failed.
func (im *Image) openSplitFile(path string) (file *object.File, err error) {
	r := &im.related
	r.mu.Lock()
	defer r.mu.Unlock()
	file, known := r.byPath[path]
	if !known {
		file, err = im.finder.Open(path, "", "")
		r.byPath[path], r.open = file, append(r.open, file)
	}
	return file, err
}

func (im *Image) recordSplitFile(path string) {
	im.related.mu.Lock()
	first := !im.related.used[path]
	im.related.used[path] = true
	im.related.mu.Unlock()
	if first {
		im.record(symbol.Attempt{Path: path, Role: symbol.RoleSupplement, Outcome: symbol.OK})
	}
}

// openGoTable returns the tables that Go's runtime reads, which stripping leaves in the binary.
func (im *Image) openGoTable() *gopcln.Table {
	if im.files.Binary == nil {
		return nil
	}
	table, err := gopcln.Open(im.files.Binary)
	if err != nil {
		im.record(locate.Failure(im.files.Binary.Path, symbol.RoleObject, err))
		return nil
	}
	return table
}

// openMiniDebugInfo returns the file in .gnu_debugdata, which has the symbols that .dynsym lacks.
func (im *Image) openMiniDebugInfo() []*object.File {
	binary := im.Layout()
	section := binary.Section(".gnu_debugdata")
	if section == nil || im.files.Debug == nil || im.files.Debug.HasSymtab {
		return nil
	}
	file, err := unpackObject(section, im.finder.Config().MaxDecompressed)
	if err != nil {
		im.record(locate.Failure(binary.Path, symbol.RoleObject, fmt.Errorf("section .gnu_debugdata: %w", err)))
		return nil
	}
	im.related.keep(file)
	return []*object.File{file}
}

func unpackObject(section *object.Section, maxSize int64) (*object.File, error) {
	packed, err := section.Data()
	if err != nil {
		return nil, err
	}
	stream, err := xz.NewReader(bytes.NewReader(packed), 0)
	if err != nil {
		return nil, err
	}
	growth := limit.Growth{Max: maxSize, Free: limit.InMemory, Packed: int64(len(packed))}
	data, err := io.ReadAll(growth.Content(stream))
	if err != nil {
		return nil, err
	}
	return object.Parse(section.Name, data, object.Options{MaxDecompressed: maxSize})
}
