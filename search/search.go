// Package search says where the files with symbols are looked for. One [Finder] serves the kernel
// and the userspace symbolizer, so that a large folder is read once.
package search

import (
	"os"

	"github.com/profsym/profsym/internal/locate"
)

// Options lists the places to search. The zero value is this machine's own files, with no network and no cache.
type Options struct {
	// SymbolPaths are searched first, in order. Each is a file, or a folder that is searched by
	// recorded path, base name and build ID.
	SymbolPaths []string
	// Sysroot is the recording machine's root. With it, this machine's own files are not used.
	Sysroot string
	// CacheDir holds indexes and downloads. Nothing is kept if it is empty.
	CacheDir string
	// MaxDecompressed bounds what one compressed file or section may grow to; 0 means 16 GiB.
	MaxDecompressed int64
}

// A Finder is a set of places, to be handed to kernel.New and userspace.New. It is safe for concurrent use.
type Finder locate.Finder

// New returns a finder. It reads no folder until a search needs to.
func New(options Options) *Finder {
	home, _ := os.UserHomeDir() // without one there is no ~/.debug to search
	return (*Finder)(locate.New(locate.Config{
		SymbolPaths:     options.SymbolPaths,
		Root:            locate.Root(options.Sysroot),
		Home:            home,
		CacheDir:        options.CacheDir,
		MaxDecompressed: options.MaxDecompressed,
	}))
}

// Flush forgets what the folders held, so that the next search sees new files.
func (f *Finder) Flush() error { return (*locate.Finder)(f).Flush() }
