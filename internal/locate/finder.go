// Package locate finds the files that belong to a recorded binary, and never one of another build.
package locate

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path"
	"path/filepath"

	"github.com/profsym/profsym/internal/base/limit"
	"github.com/profsym/profsym/internal/locate/archive"
	"github.com/profsym/profsym/internal/locate/cache"
	"github.com/profsym/profsym/symbol"
)

// Config says where to look.
type Config struct {
	SymbolPaths     []string // files and folders
	Root            Root
	Home            string // the user's home folder, which holds perf's .debug; may be empty
	Cache           cache.Cache
	Progress        func(status string) // told of long work; may be nil
	Server          Server              // may be nil
	SymbolServer    SymbolServer        // may be nil
	MaxDecompressed int64
	// Indexed reports whether an index has a build's lines, which spares downloading them. It may be nil.
	Indexed func(symbol.BuildID) bool
	// Identify returns the IDs of a symbol file that begins with head, if it is no object file. It may be nil.
	Identify func(path string, head []byte) []symbol.BuildID
}

// A Server fetches files by build ID.
type Server interface {
	// Fetch returns the local path of an artifact, "debuginfo" or "executable", or "" if it cannot be had.
	// The attempts tell of failures only. Name is the binary's, for showing progress.
	Fetch(ctx context.Context, id symbol.BuildID, artifact, name string) (string, []symbol.Attempt)
	// Kept returns the path of an artifact that needs no download, or "".
	Kept(id symbol.BuildID, artifact string) string
	// Reject records that an artifact is damaged, so that Fetch looks for a sound copy. That may take the same path.
	Reject(id symbol.BuildID, artifact string)
	// Hold keeps fetched files in place, even through a Flush, until release is called.
	Hold() (release func())
	// Flush removes what was fetched but may not be kept.
	Flush() error
}

// A Finder searches the places of a Config. It is safe for concurrent use.
type Finder struct {
	config   Config
	folders  []string // the symbol paths that are folders
	catalog  catalog
	archives *archive.Set
}

// New returns a finder. It reads no folder until it has to.
func New(config Config) *Finder {
	if filepath.Clean(string(config.Root)) == string(filepath.Separator) {
		config.Root = ""
	}
	config.MaxDecompressed = cmp.Or(config.MaxDecompressed, limit.Decompressed)
	if config.Progress == nil {
		config.Progress = func(string) {}
	}
	f := &Finder{config: config}
	f.archives = archive.NewSet(archive.Options{
		Given: config.SymbolPaths, Cache: config.Cache, MaxDecompressed: config.MaxDecompressed, Progress: config.Progress, Identify: f.identify,
	})
	for _, place := range config.SymbolPaths {
		if info, err := os.Stat(place); err == nil && info.IsDir() {
			f.folders = append(f.folders, place)
		}
	}
	return f
}

// Config returns what the finder was made with.
func (f *Finder) Config() Config { return f.config }

// Folders returns the symbol paths that are folders, in order.
func (f *Finder) Folders() []string { return f.folders }

// Flush forgets what the symbol folders held.
func (f *Finder) Flush() error {
	f.catalog.forget()
	err := f.archives.Flush()
	if f.config.Server != nil {
		err = errors.Join(err, f.config.Server.Flush())
	}
	if f.config.SymbolServer != nil {
		err = errors.Join(err, f.config.SymbolServer.Flush())
	}
	return err
}

// Beside resolves a path that a file holds, such as that of its dwz file. A relative one counts from
// the file's true folder. From a file inside the root, it stays inside the root.
func (f *Finder) Beside(file, name string) (string, error) {
	if path.IsAbs(name) {
		return f.config.Root.Resolve(name)
	}
	if inside, ok := f.config.Root.inside(file); ok && f.config.Root != "" {
		return f.config.Root.Resolve(path.Dir(inside) + "/" + name)
	}
	if target, err := filepath.EvalSymlinks(file); err == nil {
		file = target
	}
	return filepath.Join(filepath.Dir(file), filepath.FromSlash(name)), nil
}

// Confine follows the links of a local path that lies in the root as the root's own machine would.
// It returns "" if they lead nowhere, and any other path as it is.
func (f *Finder) Confine(local string) string {
	inside, ok := f.config.Root.inside(local)
	if !ok || f.config.Root == "" {
		return local
	}
	if path, err := f.config.Root.Resolve(inside); err == nil {
		return path
	}
	return ""
}

// PerfCache returns the path that perf's ~/.debug has for a build ID, or "" if there can be none.
// It is a folder with files such as "elf" and "kallsyms" or, from old versions, the file itself.
func (f *Finder) PerfCache(id symbol.BuildID) string {
	if f.config.Home == "" || len(id) < 4 {
		return ""
	}
	return under(f.config.Home, ".debug/"+buildIDPath(id))
}

func buildIDPath(id symbol.BuildID) string {
	return ".build-id/" + string(id[:2]) + "/" + string(id[2:])
}
