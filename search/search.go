// Package search says where the files with symbols are looked for. One [Finder] serves the kernel
// and the userspace symbolizer, so that a large folder is read once.
package search

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/profsym/profsym/internal/binaries"
	"github.com/profsym/profsym/internal/locate"
	"github.com/profsym/profsym/internal/locate/cache"
	"github.com/profsym/profsym/internal/locate/debuginfod"
	"github.com/profsym/profsym/internal/locate/fetch"
	"github.com/profsym/profsym/internal/locate/symstore"
	"github.com/profsym/profsym/internal/source/pdb"
)

// Options lists the places to search. The zero value is this machine's own files, with no network and no cache.
// The functions are called concurrently.
type Options struct {
	// SymbolPaths are searched first, in order. Each is a file, or a folder or archive that is searched by
	// recorded path, base name and build ID.
	SymbolPaths []string
	// Sysroot is the recording machine's root. With it, this machine's own files are not used.
	Sysroot string
	// Confined keeps every search to the places named here, for profiles that are not trusted: neither this
	// machine's own files nor the caches of perf and elfutils are used. A Sysroot of "/" allows the former.
	Confined bool
	// DebuginfodURLs are servers to ask last.
	DebuginfodURLs []string
	// SymbolServerURLs are symbol stores to ask last for PDB files. Without a URL of either kind there is no network traffic.
	SymbolServerURLs []string

	// CacheDir holds indexes and downloads. Nothing is kept if it is empty.
	CacheDir string
	// CacheSize is the size in bytes above which the cache evicts files; 0 means 10 GiB.
	CacheSize int64
	// MaxDecompressed bounds what one compressed file or section may grow to; 0 means 16 GiB.
	MaxDecompressed int64

	// MemoryLimit is how many bytes the binaries may take that stay open between calls, vmlinux too.
	// With 0, a binary is closed as soon as no call uses it.
	MemoryLimit int64
	// DeferIndexing makes indexes wait for BuildIndexes. Otherwise they are built in the background.
	DeferIndexing bool

	// Progress, if set, is told what long work is under way, in words that the next call replaces.
	Progress func(status string)
	// Notify, if set, is told what a user should know at once, such as which server is being asked.
	Notify func(message string)
}

// A Finder is a set of places and the binaries that are open from them, to be handed to kernel.New and userspace.New.
// It is safe for concurrent use.
type Finder binaries.Store

// New returns a finder. It reads no folder and asks no server until a search needs to.
func New(options Options) *Finder {
	home, _ := os.UserHomeDir() // without one there is no ~/.debug to search
	root, getenv := locate.Root(options.Sysroot), os.Getenv
	if options.Confined {
		home, root, getenv = "", cmp.Or(root, locate.NoRoot), getenvWithoutHome
	}
	config := locate.Config{
		SymbolPaths:     options.SymbolPaths,
		Root:            root,
		Home:            home,
		Cache:           cache.Cache{Dir: options.CacheDir, MaxSize: cmp.Or(options.CacheSize, cache.DefaultSize)},
		Progress:        options.Progress,
		MaxDecompressed: options.MaxDecompressed,
	}
	if len(options.DebuginfodURLs) > 0 {
		config.Server = debuginfod.New(debuginfod.Options{
			URLs: options.DebuginfodURLs, CacheDir: options.CacheDir, CacheSize: options.CacheSize, Getenv: getenv,
			Notify: options.Notify, Progress: options.showDownload,
		})
	}
	if len(options.SymbolServerURLs) > 0 {
		config.SymbolServer = symstore.New(symstore.Options{
			Options: fetch.Options{URLs: options.SymbolServerURLs, Cache: config.Cache, Announce: options.announceSymbolServer, Progress: options.showDownload},
			Getenv:  os.Getenv, ReadID: pdb.ReadID,
		})
	}
	return (*Finder)(binaries.New(binaries.Options{Config: config, MemoryLimit: options.MemoryLimit, DeferIndexing: options.DeferIndexing}))
}

func (o Options) showDownload(name string, done, total int64) {
	switch {
	case o.Progress == nil:
	case total > 0:
		o.Progress(fmt.Sprintf("downloading %s: %.1f of %.1f MB", name, float64(done)/1e6, float64(total)/1e6))
	default:
		o.Progress(fmt.Sprintf("downloading %s: %.1f MB", name, float64(done)/1e6))
	}
}

func (o Options) announceSymbolServer(server string) {
	if o.Notify != nil {
		o.Notify("asking the symbol server " + server + " for missing PDB files")
	}
}

// getenvWithoutHome hides the variables from which elfutils' cache is found by default.
func getenvWithoutHome(name string) string {
	if name == "HOME" || name == "XDG_CACHE_HOME" {
		return ""
	}
	return os.Getenv(name)
}

// BuildIndexes builds the indexes that [Options.DeferIndexing] has put off. One that fails is no error, and is not tried again soon.
func (f *Finder) BuildIndexes(ctx context.Context) { (*binaries.Store)(f).BuildIndexes(ctx) }

// Flush closes the binaries that no call uses, forgets what the folders held, and removes the downloads
// that are not to be kept. It waits for an index that is being built.
func (f *Finder) Flush() error { return (*binaries.Store)(f).Flush() }
