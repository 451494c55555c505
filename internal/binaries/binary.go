package binaries

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/profsym/profsym/internal/base/mmap"
	"github.com/profsym/profsym/internal/base/spans"
	"github.com/profsym/profsym/internal/locate"
	"github.com/profsym/profsym/internal/object"
	"github.com/profsym/profsym/internal/source"
	"github.com/profsym/profsym/internal/source/index"
	"github.com/profsym/profsym/internal/source/native"
	"github.com/profsym/profsym/symbol"
)

// A Binary is one caller's hold on all that was found for a query. Its addresses are link-time ones.
// It is safe for concurrent use until it is closed.
type Binary struct {
	*build
	lease  *Lease
	own    []*table // asked last, and not shared
	shrunk atomic.Bool
	// unplaced is set where no address of a request could be turned into one of the symbol file.
	unplaced bool
}

// Open returns the binary of a query, also if nothing was found for it.
func (s *Store) Open(ctx context.Context, query Query) (*Binary, error) {
	lease := s.Lease()
	found, err := Borrow(ctx, lease, query.key("build"), func(ctx context.Context, parts *Lease) (*build, error) {
		return s.loadBuild(ctx, parts, query)
	})
	if err != nil {
		return nil, err
	}
	return &Binary{build: found, lease: lease}, nil
}

// Close gives the binary back, which ends its views. A nil binary is already closed.
func (b *Binary) Close() {
	if b != nil {
		b.lease.Close()
	}
}

// Files returns the binary's object files. Nobody may change them.
func (b *Binary) Files() locate.Files { return b.files }

// Object returns the file that says where the code lies, or nil. An index may stand in for it.
func (b *Binary) Object() *object.File { return b.object }

// LinkAddress implements [source.Layout].
func (b *Binary) LinkAddress(m *symbol.Mapping, value uint64) (uint64, bool) {
	if b.layout == nil {
		return 0, false
	}
	return b.layout.LinkAddress(m, value)
}

// Searched returns what the search for the binary's files tried.
func (b *Binary) Searched() []symbol.Attempt { return slices.Clone(b.attempts) }

// Troubles returns the further files that lookups have tried so far, and the damage that they met.
func (b *Binary) Troubles() (attempts []symbol.Attempt) {
	for _, t := range b.allTables() {
		attempts = append(attempts, t.Attempts()...)
	}
	if b.shrunk.Load() {
		used := slices.IndexFunc(b.attempts, symbol.Attempt.Used)
		attempts = append(attempts, locate.Failure(b.attempts[used].Path, b.attempts[used].Role, mmap.ErrShrunk))
	}
	return attempts
}

// Attempts returns all that has been tried for the binary.
func (b *Binary) Attempts() []symbol.Attempt { return append(b.Searched(), b.Troubles()...) }

func (b *Binary) allTables() []*table { return append(slices.Clip(b.tables), b.own...) }

// Indexed reports whether an index answers the binary's lookups.
func (b *Binary) Indexed() bool { return b.native != nil && b.native.Index() != nil }

// Demangle is [symbol.Demangle], but takes what it can from the binary's index.
func (b *Binary) Demangle(name string, style symbol.DemangleStyle) string {
	if style == index.SpelledStyle && b.Indexed() {
		if demangled := b.native.Index().Spelling(name); demangled != "" {
			return demangled
		}
	}
	return symbol.Demangle(name, style)
}

// Variable returns the first answer of a table that knows variables.
func (b *Binary) Variable(ctx context.Context, address uint64) (variable symbol.Variable, err error) {
	for _, t := range b.allTables() {
		if variables, ok := t.Table.(source.Variables); ok && variable.Name == "" && err == nil {
			variable, err = variables.Variable(ctx, address+b.shift)
		}
	}
	if variable.Name != "" {
		variable.Start -= b.shift
	}
	return variable, err
}

// Frames returns the frames of each address, innermost first. They are the caller's to keep.
func (b *Binary) Frames(ctx context.Context, addresses []uint64) ([][]symbol.Frame, error) {
	answers, err := b.lookup(ctx, addresses, true)
	if err != nil {
		return nil, err
	}
	frames := make([][]symbol.Frame, len(addresses))
	for i, place := range answers.places {
		frames[i] = answers.merged[place]
	}
	return frames, nil
}

// Answers is a batch that has been looked up. It is safe for concurrent use until its binary is closed.
type Answers struct {
	places []uint32      // for each address as given, its index among the sorted and distinct ones
	views  source.Rows   // what the first table says, unless that is in merged
	merged source.Frames // nil, or nil for an address, where views have the answer
}

// Lookup answers addresses in any order, with views.
func (b *Binary) Lookup(ctx context.Context, addresses []uint64) (*Answers, error) {
	// For a larger batch, copying would cost as much as looking up. A smaller one is answered as fast from its units' tables.
	const mostRemembered = 1024
	again := len(b.tables) > 0 && b.tables[0].lookups.Load() > 0
	return b.lookup(ctx, addresses, again && len(addresses) > native.FewAddresses && len(addresses) <= mostRemembered)
}

func (b *Binary) lookup(ctx context.Context, addresses []uint64, copied bool) (*Answers, error) {
	if b.shift != 0 {
		addresses = slices.Clone(addresses)
		for i := range addresses {
			addresses[i] += b.shift
		}
	}
	sorted, places := spans.Distinct(addresses)
	answers := &Answers{places: places, views: source.Frames(nil)}
	err := mmap.Guard(func() error { return b.merge(ctx, answers, sorted, copied) })
	if errors.Is(err, mmap.ErrShrunk) {
		b.shrunk.Store(true)
		return &Answers{places: places, views: source.Frames(nil), merged: make(source.Frames, len(sorted))}, nil
	}
	return answers, cmp.Or(err, ctx.Err())
}

// merge asks each table for the addresses that still lack lines. A bare name stands unless a later table has lines.
func (b *Binary) merge(ctx context.Context, answers *Answers, sorted []uint64, copied bool) (err error) {
	tables, remember := b.allTables(), b.lease.store.keeps()
	switch {
	case len(tables) == 0 || len(sorted) == 0:
		answers.merged = make(source.Frames, len(sorted))
		return nil
	case copied:
		answers.merged, err = tables[0].copies(ctx, sorted, remember)
	default:
		answers.views, err = tables[0].views(ctx, sorted)
	}
	if err != nil {
		return err
	}
	for _, t := range tables[1:] {
		var pending []int
		for i := range sorted {
			if !answers.views.HasLines(i) && !answers.merged.HasLines(i) {
				pending = append(pending, i)
			}
		}
		if len(pending) == 0 {
			break
		}
		offers, err := t.copies(ctx, pick(sorted, pending), remember)
		if err != nil {
			return err
		}
		if answers.merged == nil {
			answers.merged = make(source.Frames, len(sorted))
		}
		for i, at := range pending {
			if len(offers[i]) > 0 {
				answers.merged[at] = symbol.Better(answers.appendFrames(nil, at), offers[i])
			}
		}
	}
	return nil
}

func (a *Answers) appendFrames(frames []symbol.Frame, place int) []symbol.Frame {
	if a.merged != nil && !a.views.HasLines(place) && a.merged[place] != nil { // in the order that spares a cache miss
		return append(frames, a.merged[place]...)
	}
	return a.views.AppendFrames(frames, place)
}

// Visit calls visit with the frames of the addresses whose indexes lie in [from, to), until it returns false.
// The slice is reused for the next address.
func (a *Answers) Visit(from, to int, visit func(index int, frames []symbol.Frame) bool) error {
	prefetcher, prefetches := a.views.(source.Prefetcher)
	return mmap.Guard(func() error {
		frames := make([]symbol.Frame, 0, min(4*(to-from), 32))
		for i := from; i < to; i++ {
			if prefetches && (i-from)%source.PrefetchSize == 0 {
				prefetcher.Prefetch(a.places[i:min(i+source.PrefetchSize, to)])
			}
			frames = a.appendFrames(frames[:0], int(a.places[i]))
			if !visit(i, frames) {
				break
			}
		}
		return nil
	})
}
