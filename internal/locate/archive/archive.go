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
	"path"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/profsym/profsym/internal/base/filestamp"
	"github.com/profsym/profsym/internal/base/mmap"
	"github.com/profsym/profsym/internal/locate/cache"
	"github.com/profsym/profsym/symbol"
)

// listingVersion is part of each cache key. Raise it when listings change, or another format of symbol file is identified.
const listingVersion = "1"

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
	s.mu.Unlock()
	for _, a := range archives {
		a.close()
	}
	return s.scratch.flush()
}

// An Archive is one version of a file. It is safe for concurrent use.
type Archive struct {
	set    *Set
	path   string
	stamp  filestamp.Stamp
	given  bool
	key    string
	listed atomic.Bool

	busy    chan struct{} // a lock that a context can give up on; it guards the rest
	listing *Listing
	cursor  *cursor // of a stream that cannot seek, once a member has been unpacked from it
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

// A Listing is what is known of an archive. It does not change.
type Listing struct {
	Members []Member // those that may be symbol files, in the archive's order
	Damage  string   // why the archive could not be read to its end
	// Abandoned is set for a tar archive in a folder that was not read on, since it starts with no symbol file.
	Abandoned bool
	Declared  []symbol.BuildID // from the Build-Ids field of a Debian package
	Complete  bool             // if not, only Declared has been read
	Payload   extent           // the stream that the members lie in, unless each is compressed by itself

	byName map[string]int
	byBase map[string][]int // by base name, and by "*" and the extension
	byID   map[string][]int
}

// A Member is a file in an archive.
type Member struct {
	Name   string // cleaned, with slashes, and without one in front
	IDs    []symbol.BuildID
	Size   int64  // unknownSize for the content of a single compressed file
	CRC    uint32 // of the content, if its size is known
	Offset int64  // in the payload
	Own    extent // where it lies in a file without a payload
}

const unknownSize = -1

func (l *Listing) index() {
	l.byName = map[string]int{}
	l.byBase = map[string][]int{}
	l.byID = map[string][]int{}
	for i, m := range l.Members {
		l.byName[m.Name] = i
		for _, name := range []string{path.Base(m.Name), "*" + path.Ext(m.Name)} {
			l.byBase[name] = append(l.byBase[name], i)
		}
		for _, id := range m.IDs {
			l.byID[id.Key()] = append(l.byID[id.Key()], i)
		}
	}
}

// WithID returns the members that may have an ID.
func (l *Listing) WithID(id symbol.BuildID) []Member { return l.at(l.byID[id.Key()]) }

// Named returns the members with a base name. "*.dwp" stands for any name with that extension.
func (l *Listing) Named(name string) []Member { return l.at(l.byBase[name]) }

func (l *Listing) at(indexes []int) (members []Member) {
	for _, i := range indexes {
		members = append(members, l.Members[i])
	}
	return members
}

// Err returns the damage, or nil.
func (l *Listing) Err() error {
	if l.Damage == "" {
		return nil
	}
	return errors.New(l.Damage)
}

// MappedAt returns the member whose bytes lie at an offset of a zip archive as they are, and the offset of its start.
func (l *Listing) MappedAt(offset uint64) (member Member, start uint64, ok bool) {
	for _, m := range l.Members {
		start := uint64(m.Own.Offset)
		if m.Own.Method == "" && offset-start < uint64(m.Own.Size) {
			return m, start, true
		}
	}
	return Member{}, 0, false
}

// List returns the archive's listing, which is made once and kept in the cache. It is empty if the context ends.
func (a *Archive) List(ctx context.Context) *Listing {
	listing := a.load(ctx, true)
	if listing.Complete {
		a.listed.Store(true)
	}
	return listing
}

// IsListed reports whether List has answered.
func (a *Archive) IsListed() bool { return a.listed.Load() }

// Declared returns the build IDs that a package says it holds, which is cheap to learn. A dwz file's is not among them.
func (a *Archive) Declared(ctx context.Context) []symbol.BuildID {
	if !isDebianName(a.path) {
		return nil
	}
	return a.load(ctx, false).Declared
}

func (a *Archive) load(ctx context.Context, complete bool) *Listing {
	if a.lock(ctx) != nil {
		return &Listing{}
	}
	defer a.unlock()
	if a.listing == nil {
		a.listing = a.cachedListing()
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
	var system *fs.PathError
	// A failure of the system may pass, and a single file's head is as quick to read as its listing.
	if !errors.As(err, &system) && (listing.Payload.Size > 0 || len(listing.Members) > 0 || a.stamp.Size > 1<<16) {
		c := a.set.options.Cache
		_ = c.Write(c.Path(a.key, cache.Listing), func(w io.Writer) error { return json.NewEncoder(w).Encode(listing) }) // it only saves time
	}
	return listing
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
	if json.NewDecoder(file).Decode(listing) != nil {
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
