package locate

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/profsym/profsym/internal/base/parallel"
	"github.com/profsym/profsym/internal/locate/archive"
	"github.com/profsym/profsym/internal/object"
	"github.com/profsym/profsym/symbol"
)

// MissLifetime is how long it stands that a file was not found. A long-running program then sees a new one.
const MissLifetime = 10 * time.Second

// A catalog knows every file under the symbol paths. The folders are listed on the first
// search by name, and the files' headers read on the first search by build ID.
type catalog struct {
	mu      sync.Mutex
	expires time.Time
	files   []string
	byName  map[string][]string // by base name, and by "*" and the extension
	byID    map[string][]string // by symbol.BuildID.Key

	archives []knownArchive // told by their names and, once the headers are read, by those
	byEnding int            // how many of them their names tell
}

func (c *catalog) forget() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.expires = time.Time{}
	c.files, c.byName, c.byID, c.archives = nil, nil, nil, nil
}

// Named returns the files with any of these base names, at any depth under the symbol paths: in the order
// of the names, then of the symbol paths, then the shallower first. "*.dwp" stands for any name with that extension.
// The labels of members follow. An archive that merely lies in a folder is read only if no plain file has one of the names.
func (f *Finder) Named(ctx context.Context, names ...string) (paths []string) {
	var archives []knownArchive
	f.withCatalog(ctx, func(c *catalog) {
		for _, name := range names {
			paths = append(paths, c.byName[object.FoldName(name)]...)
		}
		archives = c.archives[:c.byEnding]
	})
	return append(paths, membersNamed(ctx, archives, len(paths) > 0, names)...)
}

// All returns every file under the symbol paths, and the labels of the members of archives that may hold a kernel.
// The caller must not change the list.
func (f *Finder) All(ctx context.Context) (paths []string) {
	var archives []knownArchive
	f.withCatalog(ctx, func(c *catalog) {
		paths = slices.Clip(c.files)
		archives = c.archives[:c.byEnding]
	})
	return append(paths, kernelMembers(ctx, archives)...)
}

// withBuildID returns the plain files under the symbol paths that may have this ID, whatever their names.
func (f *Finder) withBuildID(ctx context.Context, id symbol.BuildID) (found []string) {
	f.withCatalog(ctx, func(c *catalog) {
		f.identifyAll(ctx, c)
		found = c.byID[id.Key()]
	})
	return found
}

// archivesByContent returns the archives under the symbol paths, whatever their names.
func (f *Finder) archivesByContent(ctx context.Context) (found []knownArchive) {
	f.withCatalog(ctx, func(c *catalog) {
		f.identifyAll(ctx, c)
		found = c.archives
	})
	return found
}

// withCatalog calls use with a current catalog, unless the context ends first.
func (f *Finder) withCatalog(ctx context.Context, use func(*catalog)) {
	const workShare = 20 // a huge tree is read again only so often that this takes a twentieth of the time
	c := &f.catalog
	c.mu.Lock()
	defer c.mu.Unlock()
	start := time.Now()
	if start.After(c.expires) {
		f.list(ctx, c)
		if ctx.Err() != nil {
			return
		}
		c.expires = start.Add(MissLifetime)
	}
	use(c)
	c.expires = c.expires.Add(workShare * time.Since(start))
}

func (f *Finder) list(ctx context.Context, c *catalog) {
	c.files, c.byName, c.byID, c.archives = nil, map[string][]string{}, nil, nil
	visited := map[string]bool{}
	for _, place := range f.config.SymbolPaths {
		c.files = appendFiles(ctx, c.files, place, visited)
	}
	for _, file := range c.files {
		for _, name := range []string{object.FoldName(filepath.Base(file)), "*" + filepath.Ext(file)} {
			c.byName[name] = append(c.byName[name], file)
		}
		if f.isArchiveByName(file) {
			c.archives = append(c.archives, f.archiveAt(file))
		}
	}
	c.byEnding = len(c.archives)
}

// isArchiveByName passes any symbol path that is a file, which is then told by its content.
func (f *Finder) isArchiveByName(file string) bool {
	return archive.HasName(file) || slices.Contains(f.config.SymbolPaths, file)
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

// identifyAll reads the header of each file, unless that has been done. It does nothing if the context ends.
func (f *Finder) identifyAll(ctx context.Context, c *catalog) {
	const waitingOnDisk = 2 // workers for each processor
	if c.byID != nil {
		return
	}
	files := c.files
	isArchive := make([]bool, len(files))
	ids := make([][]symbol.BuildID, len(files))
	buffers := make([][object.HeadSize]byte, waitingOnDisk*parallel.Workers(len(files)))
	err := parallel.Each(ctx, len(files), len(buffers), func(worker, i int) error {
		head := object.ReadHead(files[i], buffers[worker][:])
		ids[i] = f.identify(files[i], head)
		isArchive[i] = archive.HasContent(files[i], head)
		return nil
	})
	if err != nil {
		return
	}
	c.byID = make(map[string][]string, len(files))
	for i, file := range files {
		for _, id := range ids[i] {
			key := id.Key()
			c.byID[key] = append(c.byID[key], file)
		}
		if isArchive[i] && !f.isArchiveByName(file) {
			c.archives = append(c.archives, f.archiveAt(file))
		}
	}
}

// identify returns the IDs of an object file or any other symbol file.
func (f *Finder) identify(path string, head []byte) []symbol.BuildID {
	ids := object.IdentifyHead(path, head)
	if len(ids) == 0 && f.config.Identify != nil {
		return f.config.Identify(path, head)
	}
	return ids
}
