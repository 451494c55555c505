// Package archive reads symbol files out of packages, tar and zip archives, and compressed files.
//
// A member goes by a label, ARCHIVE!/NAME, wherever a file goes by its path. [Set.WithFile] is the one place
// where a label becomes a local file, and that file's name never comes from the archive.
package archive

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/profsym/profsym/internal/base/filestamp"
	"github.com/profsym/profsym/internal/base/mmap"
	"github.com/profsym/profsym/internal/locate/cache"
	"github.com/profsym/profsym/symbol"
)

// listingVersion is part of each cache key. Raise it when listings change, or another format of symbol file is identified.
const listingVersion = "2"

// smallFile is the size up to which a file without members is read as quickly as its listing would be.
const smallFile = 64 << 10

// Options configures a [Set].
type Options struct {
	Given           []string // the paths that the user named; an archive among them is always read to its end
	Cache           cache.Cache
	MaxDecompressed int64
	Progress        func(status string)
	// Identify returns the IDs of a symbol file that begins with head. With an empty path, only the head is there to judge by.
	Identify func(path string, head []byte) []symbol.BuildID
}

// A Set has the archives that were met, and owns what was unpacked outside the cache. It is safe for concurrent use.
type Set struct {
	options Options
	scratch scratch

	mu       sync.Mutex
	archives map[string]*Archive // by cleaned path
	waiting  []*Archive          // those with a cursor, the least recently used first
}

// NewSet returns an empty set.
func NewSet(options Options) *Set {
	return &Set{options: options, archives: map[string]*Archive{}}
}

// At returns the archive at a path, without reading it. A file that is no archive has no members.
func (s *Set) At(path string) *Archive {
	path = filepath.Clean(path)
	stamp := filestamp.Read(path)
	s.mu.Lock()
	known := s.archives[path]
	if known != nil && known.stamp == stamp {
		s.mu.Unlock()
		return known
	}
	given := slices.ContainsFunc(s.options.Given, func(given string) bool { return filepath.Clean(given) == path })
	a := &Archive{set: s, path: path, stamp: stamp, given: given, busy: make(chan struct{}, 1)}
	a.key = cache.HashKey(listingVersion, filepath.Base(path), fmt.Sprint(stamp, given, s.options.MaxDecompressed))
	s.archives[path] = a
	s.mu.Unlock()
	if known != nil {
		known.close()
	}
	return a
}

// Flush forgets all archives, and removes what was unpacked outside the cache once no call uses it.
func (s *Set) Flush() error {
	s.mu.Lock()
	archives := s.archives
	s.archives = map[string]*Archive{}
	s.waiting = nil
	s.mu.Unlock()
	for _, a := range archives {
		a.close()
	}
	return s.scratch.flush()
}

// An Archive is one version of a file. It is safe for concurrent use.
type Archive struct {
	set   *Set
	path  string
	stamp filestamp.Stamp
	given bool
	key   string

	busy    chan struct{} // a lock that a context can give up on; it guards the rest
	listing *Listing
	retryAt time.Time // set if the system failed while the listing was made
	cursor  *cursor   // of a stream that cannot seek, once a member has been unpacked from it
}

func (a *Archive) lock(ctx context.Context) error {
	select {
	case a.busy <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (a *Archive) unlock() { <-a.busy }

// close releases the cursor. That of an archive in use is left to the garbage collector, which closes its files.
func (a *Archive) close() {
	select {
	case a.busy <- struct{}{}:
		a.cursor.close()
		a.cursor = nil
		a.unlock()
	default:
	}
}

// List returns the archive's listing, which is made once and kept in the cache. It is empty if the context ends.
func (a *Archive) List(ctx context.Context) *Listing {
	return a.load(ctx, true)
}

// Declared returns the build IDs that a package says it holds, which is cheap to learn. A dwz file's is not among them.
func (a *Archive) Declared(ctx context.Context) []symbol.BuildID {
	if !isPackageName(a.path) {
		return nil
	}
	return a.load(ctx, false).Declared
}

func (a *Archive) load(ctx context.Context, complete bool) *Listing {
	if a.lock(ctx) != nil {
		return &Listing{}
	}
	defer a.unlock()
	if a.listing == nil || !a.retryAt.IsZero() && time.Now().After(a.retryAt) {
		a.listing = a.cachedListing()
		a.retryAt = time.Time{}
	}
	if a.listing != nil && (a.listing.Complete || !complete) {
		return a.listing
	}
	listing, err := a.scan(ctx, complete)
	if ctx.Err() != nil {
		return &Listing{}
	}
	listing.index()
	a.listing = listing
	switch {
	case isSystemFailure(err):
		a.retryAt = time.Now().Add(time.Minute)
	case listing.Payload.Size > 0 || len(listing.Members) > 0 || a.stamp.Size > smallFile:
		c := a.set.options.Cache
		_ = c.Write(c.Path(a.key, cache.Listing), func(w io.Writer) error { return json.NewEncoder(w).Encode(listing) }) // it only saves time
	}
	return listing
}

// isSystemFailure tells an error that may pass, such as a full disk, from damage to an archive.
func isSystemFailure(err error) bool {
	return errors.As(err, new(*fs.PathError)) || errors.As(err, new(*os.LinkError))
}

// cachedListing returns nil unless the cache has a sound one.
func (a *Archive) cachedListing() *Listing {
	c := a.set.options.Cache
	if c.Dir == "" {
		return nil
	}
	path := c.Path(a.key, cache.Listing)
	file, _, err := mmap.OpenRegular(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	listing := &Listing{}
	if json.NewDecoder(file).Decode(listing) != nil || !listing.isSound() {
		return nil
	}
	cache.Touch(path)
	listing.index()
	return listing
}

// open opens the archive's file, if it still is the one that was met.
func (a *Archive) open() (*os.File, error) {
	file, _, err := mmap.OpenRegular(a.path)
	if err == nil && filestamp.Read(a.path) != a.stamp {
		return nil, errors.Join(mmap.ErrShrunk, file.Close())
	}
	return file, err
}
