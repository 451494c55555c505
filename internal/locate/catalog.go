package locate

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/profsym/profsym/internal/base/parallel"
	"github.com/profsym/profsym/internal/object"
	"github.com/profsym/profsym/symbol"
)

// A catalog knows every file under the symbol paths. The folders are listed on the first
// search by name, and the files' headers read on the first search by build ID.
type catalog struct {
	mu          sync.Mutex
	files       []string
	byName      map[string][]string
	byExtension map[string][]string
	byID        map[symbol.BuildID][]string
}

func (c *catalog) forget() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.files, c.byName, c.byExtension, c.byID = nil, nil, nil, nil
}

// Named returns the files with any of these base names, at any depth under the symbol paths:
// in the order of the names, then of the symbol paths, then the shallower first.
func (f *Finder) Named(ctx context.Context, names ...string) []string {
	c := &f.catalog
	c.mu.Lock()
	defer c.mu.Unlock()
	c.list(ctx, f.config.SymbolPaths)
	var paths []string
	for _, name := range names {
		paths = append(paths, c.byName[name]...)
	}
	return paths
}

// All returns every file under the symbol paths. The caller must not change the list.
func (f *Finder) All(ctx context.Context) []string {
	c := &f.catalog
	c.mu.Lock()
	defer c.mu.Unlock()
	c.list(ctx, f.config.SymbolPaths)
	return c.files
}

// WithExtension returns the files under the symbol paths whose names end so, such as in ".dwp".
func (f *Finder) WithExtension(ctx context.Context, extension string) []string {
	c := &f.catalog
	c.mu.Lock()
	defer c.mu.Unlock()
	c.list(ctx, f.config.SymbolPaths)
	return c.byExtension[extension]
}

// WithBuildID returns the object files under the symbol paths that may have this ID, whatever their names.
func (f *Finder) WithBuildID(ctx context.Context, id symbol.BuildID) []string {
	c := &f.catalog
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.list(ctx, f.config.SymbolPaths); c.byID == nil && c.byName != nil {
		c.identify(ctx)
	}
	return c.byID[catalogKey(id)]
}

// catalogKey is the part of an ID that survives every recorder's cutting and padding.
func catalogKey(id symbol.BuildID) symbol.BuildID {
	return symbol.BuildID(strings.TrimRight(string(id[:min(len(id), 32)]), "0"))
}

func (c *catalog) list(ctx context.Context, places []string) {
	if c.byName != nil {
		return
	}
	var files []string
	visited := map[string]bool{}
	for _, place := range places {
		files = appendFiles(ctx, files, place, visited)
	}
	if ctx.Err() != nil {
		return
	}
	c.files, c.byName, c.byExtension = files, make(map[string][]string, len(files)), map[string][]string{}
	for _, file := range files {
		c.byName[filepath.Base(file)] = append(c.byName[filepath.Base(file)], file)
		c.byExtension[filepath.Ext(file)] = append(c.byExtension[filepath.Ext(file)], file)
	}
}

// appendFiles walks a tree level by level. It follows links, but enters each real folder once.
func appendFiles(ctx context.Context, files []string, place string, visited map[string]bool) []string {
	type folder struct{ path, real string }
	var queue []folder
	enter := func(f folder) {
		if !visited[f.real] {
			visited[f.real] = true
			queue = append(queue, f)
		}
	}
	follow := func(path string) {
		info, err := os.Stat(path)
		if err == nil && info.Mode().IsRegular() {
			files = append(files, path)
		} else if err == nil && info.IsDir() {
			target, _ := filepath.EvalSymlinks(path)
			target, _ = filepath.Abs(target)
			// An unpacked root may link to the kernel's own trees, which are endless and hold no symbols.
			if top, _, _ := strings.Cut(strings.TrimPrefix(target, "/"), "/"); path == place || top != "" && top != "proc" && top != "sys" && top != "dev" {
				enter(folder{path, target})
			}
		}
	}
	for follow(place); len(queue) > 0 && ctx.Err() == nil; queue = queue[1:] {
		parent := queue[0]
		entries, _ := os.ReadDir(parent.path) // what cannot be read is passed over
		for _, entry := range entries {
			path := filepath.Join(parent.path, entry.Name())
			switch kind := entry.Type(); {
			case kind.IsRegular():
				files = append(files, path)
			case kind.IsDir():
				enter(folder{path, filepath.Join(parent.real, entry.Name())})
			case kind&fs.ModeSymlink != 0:
				follow(path)
			}
		}
	}
	return files
}

func (c *catalog) identify(ctx context.Context) {
	const waitingOnDisk = 2 // workers for each processor
	ids := make([][]symbol.BuildID, len(c.files))
	heads := make([][object.HeadSize]byte, waitingOnDisk*parallel.Workers(len(c.files)))
	err := parallel.Each(ctx, len(c.files), len(heads), func(worker, i int) error {
		ids[i] = object.IdentifyRegular(c.files[i], heads[worker][:])
		return nil
	})
	if err != nil {
		return
	}
	c.byID = make(map[symbol.BuildID][]string, len(c.files))
	for i, file := range c.files {
		for _, id := range ids[i] {
			c.byID[catalogKey(id)] = append(c.byID[catalogKey(id)], file)
		}
	}
}
