package native

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/profsym/profsym/internal/base/compression"
	"github.com/profsym/profsym/internal/base/limit"
	"github.com/profsym/profsym/internal/locate"
	"github.com/profsym/profsym/internal/object"
	"github.com/profsym/profsym/symbol"
)

// related finds the files that a binary's own files refer to, also in the middle of lookups.
type related struct {
	finder *locate.Finder
	open   locate.Opener
	files  []*object.File
	missed func()

	dwzOnce sync.Once
	dwz     *object.File
	mini    *object.File

	mu       sync.Mutex
	attempts map[symbol.Attempt]bool
	missing  string // one of the files that were not found
}

func (r *related) record(attempts ...symbol.Attempt) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.attempts == nil {
		r.attempts = map[symbol.Attempt]bool{}
	}
	for _, a := range attempts {
		r.attempts[a] = true
	}
}

// recordMissing records the failed search for a part of the debug info.
func (r *related) recordMissing(name, remedy string, attempts []symbol.Attempt) {
	for _, a := range attempts {
		a.Remedy = remedy
		r.record(a)
	}
	r.missed()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.missing = max(r.missing, name) // the same one whichever worker is first
}

func (r *related) lacking() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.missing
}

func (r *related) list() []symbol.Attempt {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.SortedFunc(maps.Keys(r.attempts), func(a, b symbol.Attempt) int {
		return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Outcome, b.Outcome), cmp.Compare(a.Detail, b.Detail))
	})
}

// supplement returns the file into which dwz moved what several debug files share, or nil.
func (r *related) supplement(ctx context.Context) *object.File {
	r.dwzOnce.Do(func() { r.dwz = r.findSupplement(ctx) })
	return r.dwz
}

func (r *related) findSupplement(ctx context.Context) *object.File {
	debug := r.files[0]
	name, id := debug.SupplementLink()
	if id == "" {
		failure := locate.Failure(debug.Path, symbol.RoleSupplement, errors.New("it refers to a supplement that it does not identify"))
		r.recordMissing("its supplement", "", []symbol.Attempt{failure})
		return nil
	}
	query := locate.Query{Name: name, BuildID: id, Supplement: true}
	if !strings.HasPrefix(name, "/") {
		query.Name = locate.BaseName(name)
	}
	if path, err := r.finder.Beside(debug.Path, name); err == nil {
		query.Paths = []string{path}
	}
	query.Paths = append(query.Paths, r.finder.Confine(filepath.Join(filepath.Dir(debug.Path), locate.BaseName(name))))
	files, attempts := r.finder.Find(ctx, r.open, query)
	if files.Debug == nil {
		r.recordMissing(name, fmt.Sprintf("put the dwz file %s (build ID %s) under --symbol-path; it holds names of inlined functions", name, id), attempts)
	} else {
		r.record(attempts...)
	}
	return files.Debug
}

// offerSplitFiles offers what may hold a split unit: a package beside the binary, the .dwo where it was
// built or beside the binary, and then any file of those names under the symbol paths.
func (r *related) offerSplitFiles(name, folder string, accept func(*object.File) bool) {
	ctx := context.Background() // the answer is kept for all lookups, and only local files are read
	name = strings.Clone(name)  // attempts outlive the view
	trial := locate.Trial{Role: symbol.RoleSupplement}
	offer := func(paths ...string) bool {
		return slices.ContainsFunc(paths, func(path string) bool {
			return trial.Try(locate.Candidate{Path: path}, func(*symbol.Attempt) error {
				file, err := r.open(ctx, path, "", "")
				if err == nil && !accept(file) {
					return locate.Mismatchf("it does not hold this build's %s", name)
				}
				return err
			})
		})
	}
	base, built := locate.BaseName(name), name
	if folder != "" && !strings.HasPrefix(name, "/") {
		built = folder + "/" + name
	}
	var near, packages []string
	for _, file := range r.files {
		program := strings.TrimSuffix(file.Path, ".debug")
		near = append(near, r.finder.Confine(program+".dwp"), r.finder.Confine(file.Path+".dwp")) // LLVM's tools use the second
		packages = append(packages, filepath.Base(program)+".dwp")
		for _, relative := range []string{built, name, base} {
			if path, err := r.finder.Beside(file.Path, relative); err == nil {
				near = append(near, path)
			}
		}
	}
	if offer(near...) || offer(r.finder.Named(ctx, append(packages, base, "*.dwp")...)...) {
		r.record(trial.Attempts[len(trial.Attempts)-1])
		return
	}
	notFound := symbol.Attempt{Path: built, Role: symbol.RoleSupplement, Outcome: symbol.FileNotFound}
	r.recordMissing(built, "put this build's .dwo files or their .dwp under --symbol-path; they hold the inlined functions", append(trial.Attempts, notFound))
}

// withMiniDebugInfo returns the files with symbols. A stripped binary may have one in .gnu_debugdata.
func (r *related) withMiniDebugInfo() []*object.File {
	for _, file := range r.files {
		section := file.Section(".gnu_debugdata")
		if section == nil || r.files[0].HasSymtab {
			continue
		}
		var err error
		r.mini, err = unpackObject(section, r.finder.Config().MaxDecompressed)
		if err == nil {
			return append(slices.Clone(r.files), r.mini)
		}
		r.record(locate.Failure(file.Path, symbol.RoleObject, fmt.Errorf("section .gnu_debugdata: %w", err)))
	}
	return r.files
}

func unpackObject(section *object.Section, maxSize int64) (*object.File, error) {
	compressed, err := section.Data()
	if err != nil {
		return nil, err
	}
	stream, err := compression.XZ.NewReader(bytes.NewReader(compressed))
	if err != nil {
		return nil, err
	}
	growth := limit.Growth{Max: maxSize, Free: limit.InMemory, Packed: int64(len(compressed))}
	data, err := io.ReadAll(growth.Content(stream))
	if err != nil {
		return nil, err
	}
	return object.Parse(section.Name, data, object.Options{MaxDecompressed: maxSize})
}
