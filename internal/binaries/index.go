package binaries

import (
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"slices"
	"sync"

	"github.com/profsym/profsym/internal/locate"
	"github.com/profsym/profsym/internal/locate/cache"
	"github.com/profsym/profsym/internal/locate/host"
	"github.com/profsym/profsym/internal/object"
	"github.com/profsym/profsym/internal/source/index"
	"github.com/profsym/profsym/symbol"
)

// IgnoreIndexes makes a store that has not been used yet neither read nor build any.
func (s *Store) IgnoreIndexes() { s.cache = cache.Cache{} }

func (s *Store) hasIndexFile(id symbol.BuildID) bool {
	_, exists := s.cache.Age(id.Key(), cache.Index)
	return exists && id != ""
}

func (s *Store) isIndexed(id symbol.BuildID) bool {
	found := s.openIndex(id, nil)
	defer found.Close()
	return found != nil
}

// openIndex returns the index of a build, or nil. A build ID can be forged or reused, so it must have been
// made from the same DWARF as the richest file has or, if that has none, for the same code.
func (s *Store) openIndex(id symbol.BuildID, richest *object.File) *index.File {
	if !s.hasIndexFile(id) {
		return nil
	}
	found, err := index.Open(s.cache.Path(id.Key(), cache.Index))
	if err != nil {
		return nil
	}
	if !id.Matches(found.Layout.BuildID) || !s.isOrigin(found.Origin, richest) {
		found.Close()
		return nil
	}
	cache.Touch(found.Layout.Path)
	return found
}

func (s *Store) isOrigin(origin index.Origin, file *object.File) bool {
	switch {
	case file.HasDWARF():
		return origin.Stamp == s.stampOf(file) || origin.Hash == s.hashOf(file, file.HashDebugInfo)
	case file == nil || file.DebugOnly || origin.CodeHash == "":
		return true
	}
	own := s.hashOf(file, file.HashCode)
	return own == "" || own == origin.CodeHash
}

// hashOf returns a file's hash, which the cache remembers by the file's stamp.
func (s *Store) hashOf(file *object.File, compute func() string) string {
	path := s.cache.Path(cache.HashKey(file.Path, string(file.BuildID), s.stampOf(file)), cache.Hash)
	if known := object.ReadHead(path, make([]byte, 128)); len(known) > 0 {
		return string(known)
	}
	hash := compute()
	_ = s.cache.Write(path, func(w io.Writer) error { // a cache that cannot be written only costs speed
		_, err := io.WriteString(w, hash)
		return err
	})
	return hash
}

// Index writes the binary's index into the cache, unless it is there, and returns its path.
// From then on the store lends the binary with its index.
func (b *Binary) Index(ctx context.Context) (string, error) {
	s, debug := b.lease.store, b.files.Debug
	path := s.cache.Path(b.id.Key(), cache.Index)
	s.indexing.building.Lock()
	defer s.indexing.building.Unlock()
	existing := s.openIndex(b.id, debug)
	defer existing.Close()
	switch {
	case s.cache.Dir == "":
		return "", errors.New("there is no cache folder")
	case existing != nil && existing.Check() == nil:
		return path, nil
	case !debug.HasDWARF():
		return "", errors.New("no DWARF was found for it")
	case b.id == "" || debug.Type == object.Relocatable:
		return "", errors.New("it is not a linked program")
	}
	s.Finder.Config().Progress("indexing " + locate.BaseName(b.object.Path) + " for later runs")
	origin := index.Origin{Stamp: s.stampOf(debug), Hash: debug.HashDebugInfo(), CodeHash: b.files.Code.HashCode()}
	header := index.Header{BuildID: b.id, Origin: origin, Layout: b.object, Shift: b.shift}
	err := s.cache.Write(path, func(w io.Writer) error { return b.native.WriteIndex(ctx, w, header) })
	if err == nil {
		s.drop(func(e *entry) bool { return e == s.files[debug] }) // which also frees its decompressed sections
	}
	return path, err
}

// indexing is the store's list of binaries that may be due an index.
type indexing struct {
	deferred    bool
	memoryLimit int64
	building    sync.Mutex // one index takes every processor
	background  context.Context
	stop        context.CancelFunc // ends background

	mu      sync.Mutex
	used    map[symbol.BuildID]Query
	running chan struct{} // closed when the background work ends; nil without any
}

func (x *indexing) wait() {
	x.mu.Lock()
	running := x.running
	x.mu.Unlock()
	if running != nil {
		<-running
	}
}

// NoteUse tells the store that the binary has served a request. A costly one is indexed after its second use,
// in this process or another. Where indexing is deferred, all uses until then count as one.
func (b *Binary) NoteUse() {
	s := b.lease.store
	if s.cache.Dir == "" || b.id == "" || costOf(b.files.Debug) < costly || b.files.Debug.Type == object.Relocatable ||
		b.Indexed() || b.native.Incomplete() != nil {
		return
	}
	x := &s.indexing
	uses := b.tables[0].uses.Add(1)
	due := uses == 2 || uses == 1 && (x.deferred || s.cache.Meet(b.id))
	if !due {
		return
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.used == nil {
		x.used = map[symbol.BuildID]Query{}
	}
	x.used[b.id] = b.query
	if !x.deferred && x.running == nil {
		x.running = make(chan struct{})
		go s.BuildIndexes(x.background)
	}
}

// StopIndexing ends the indexing in the background for good. It leaves no mark, so another process may do the work.
func (s *Store) StopIndexing() { s.indexing.stop() }

// BuildIndexes builds the indexes that are due. Nothing that fails here matters to a caller.
func (s *Store) BuildIndexes(ctx context.Context) {
	for id, query, ok := s.indexing.next(); ok; id, query, ok = s.indexing.next() {
		if ctx.Err() != nil {
			continue
		}
		due := !s.indexing.deferred || s.cache.Meet(id)
		if due && !s.cache.Marked(id.Key(), cache.Failed) {
			s.buildIndex(ctx, id, query)
		}
	}
}

// next takes a binary off the list. When that is empty, the background work has ended.
func (x *indexing) next() (symbol.BuildID, Query, bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if len(x.used) == 0 {
		if x.running != nil {
			close(x.running)
			x.running = nil
		}
		return "", Query{}, false
	}
	id := slices.Min(slices.Collect(maps.Keys(x.used)))
	query := x.used[id]
	delete(x.used, id)
	return id, query, true
}

func (s *Store) buildIndex(ctx context.Context, id symbol.BuildID, query Query) {
	b, err := s.Open(ctx, query)
	if err != nil {
		return
	}
	defer b.Close()
	if b.id != id || !b.files.Debug.HasDWARF() || !s.hasRoomToIndex(b.files.Debug) {
		return
	}
	// The mark outlives a process that dies of the work, and keeps others from repeating it meanwhile.
	if s.cache.Mark(id.Key(), cache.Failed) != nil {
		return
	}
	if _, err := b.Index(ctx); err == nil || ctx.Err() != nil {
		_ = os.Remove(s.cache.Path(id.Key(), cache.Failed))
	}
}

// hasRoomToIndex reports whether indexing surely fits in memory. Go cannot recover from running out of it.
func (s *Store) hasRoomToIndex(debug *object.File) bool {
	// An estimate for the tables of names and the rows of the units under way, which grow with the line programs.
	const perLineByte, margin = 10, 2
	need := perLineByte * int64(debug.Section(".debug_line").Len())
	for _, name := range []string{".debug_info", ".debug_line", ".debug_str"} {
		if section := debug.Section(name); section.Compressed() && !section.Ready(section.Len()) {
			need += int64(section.Len())
		}
	}
	if limit := s.indexing.memoryLimit; limit > 0 && !s.indexing.deferred && need > limit-s.Size() {
		return false
	}
	return margin*need <= host.FreeMemory()
}
