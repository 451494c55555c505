package binaries

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/profsym/profsym/internal/locate"
	"github.com/profsym/profsym/internal/object"
	"github.com/profsym/profsym/internal/source"
	"github.com/profsym/profsym/internal/source/index"
	"github.com/profsym/profsym/internal/source/native"
	"github.com/profsym/profsym/symbol"
)

// A Query says which binary to open.
type Query struct {
	locate.Query
	// Place gives the sections of a relocatable file their addresses, the same way for every query.
	// If it is nil, an address is an offset into .text.
	Place func(*object.File)
}

func (q Query) key(kind string) Key {
	parts := slices.Concat(
		[]string{q.Name, string(q.BuildID), q.Arch, q.Avoid, strconv.FormatBool(q.NeedsCode), strconv.FormatBool(q.Place != nil)},
		q.Paths, []string{"\x00"}, q.DSYMHints, []string{"\x00"})
	for _, root := range q.Roots {
		parts = append(parts, string(root))
	}
	return Key{Kind: kind, Name: strings.Join(parts, "\x00")}
}

// A build is the result of one search: files, and their tables in the order in which they are asked. It does not change.
type build struct {
	query    Query
	files    locate.Files
	attempts []symbol.Attempt
	tables   []*table
	native   *native.Table // that of one of the tables; nil if neither a file nor an index was found
	id       symbol.BuildID

	object *object.File  // where the code lies; an index may stand in for it; nil if neither was found
	layout source.Layout // the object, or else a symbol file; nil if nothing was found
	shift  uint64        // from the layout's addresses to the tables'
}

// Size leaves out files and tables, which are entries of their own, and is 0 for a miss.
// The rest counts, since one binary may be asked for under any number of names.
func (b *build) Size() int64 {
	if b.layout == nil {
		return 0
	}
	return searchSize(b.query.Name, b.attempts)
}

// searchSize estimates the memory of an entry that records a search.
func searchSize(name string, attempts []symbol.Attempt) int64 {
	const perEntry, perAttempt = 1024, 256
	size := perEntry + 2*len(name)
	for _, a := range attempts {
		size += perAttempt + 2*len(a.Path)
	}
	return int64(size)
}

func (b *build) Close() error { return nil }

// loadBuild searches for the files of a query, and borrows their tables.
func (s *Store) loadBuild(ctx context.Context, parts *Lease, query Query) (*build, error) {
	b := &build{query: query, id: query.BuildID.Unique()}
	b.files, b.attempts = s.Finder.Find(ctx, parts.Open, query.Query)
	b.object = b.files.Layout()
	if b.object != nil {
		b.id = append(b.object.IDs(), "")[0]
		b.shift = b.object.ShiftTo(b.files.Debug)
	}
	if err := s.addNative(ctx, parts, b); err != nil {
		return nil, err
	}
	if b.object != nil {
		b.layout = b.object
	}
	if err := s.addCode(ctx, parts, b); err != nil {
		return nil, err
	}
	parts.ExpireIn(locate.MissLifetime)
	if b.hasDWARF() && b.object.PDBPath == "" { // beside a PDB, MinGW's C runtime brings DWARF of its own
		parts.forgetAbsent()
		return b, nil
	}
	for _, format := range symbolFormats() {
		if s.addSymbolFiles(ctx, parts, b, format) {
			break
		}
	}
	return b, nil
}

func (b *build) hasDWARF() bool {
	return b.native != nil && (b.native.DWARF() != nil || b.native.Index() != nil)
}

// addNative adds the table of DWARF and symbols.
func (s *Store) addNative(ctx context.Context, parts *Lease, b *build) error {
	debug, code := b.files.Debug, b.files.Code
	indexed := s.hasIndexFile(b.id)
	if debug == nil && !indexed {
		return nil
	}
	// Large debug info is open once, whichever copy of the binary it was found for.
	if code == debug || b.shift != 0 || debug.HasSymtab && costOf(debug) >= costly {
		code = nil
	}
	key := Key{Kind: "native", Name: fmt.Sprint(b.id, indexed, b.query.Place != nil), Files: [2]*object.File{debug, code}}
	t, err := Borrow(ctx, parts, key, func(ctx context.Context, parts *Lease) (*table, error) {
		return s.loadNative(ctx, parts, key.Files, b.id, b.query.Place)
	})
	if err != nil {
		return err
	}
	found := t.Table.(*native.Table)
	if index := found.Index(); index != nil && found.DWARF() == nil {
		b.attempts = append(b.attempts, symbol.Attempt{Path: index.Layout.Path, Role: symbol.RoleIndex, Outcome: symbol.OK})
		b.object = cmp.Or(b.object, index.Layout)
		b.shift = b.object.ShiftTo(index.Layout)
	}
	if b.object != nil {
		b.native, b.tables = found, append(b.tables, t)
	}
	return nil
}

func (s *Store) loadNative(ctx context.Context, parts *Lease, shared [2]*object.File, id symbol.BuildID, place func(*object.File)) (*table, error) {
	t := &table{}
	files := slices.DeleteFunc(shared[:], func(file *object.File) bool { return file == nil })
	var found *index.File
	if len(files) > 0 && files[0].Type == object.Relocatable {
		var err error
		t.placed, err = files[0].Clone()
		if err != nil {
			return nil, err
		}
		t.failure = relocate(ctx, t.placed, place)
		files = []*object.File{t.placed}
	} else {
		found = s.openIndex(id, shared[0])
	}
	// A dwz or .dwo file that is missing may turn up, but reading all the rest again is dear.
	const retry = 5 * time.Minute
	t.Table = native.New(ctx, s.Finder, parts.Open, files, found, func() { parts.ExpireIn(retry) })
	if cost := costOf(shared[0]); found == nil && cost >= costly {
		t.gates = append(t.gates, make(chan struct{}, 1))
		if cost >= large {
			t.gates = append(t.gates, s.large)
		} else {
			t.gates = append(t.gates, s.costly)
		}
	}
	return t, nil
}

// relocate gives the sections of a file that is not linked their addresses, and returns what went wrong.
func relocate(ctx context.Context, file *object.File, place func(*object.File)) []symbol.Attempt {
	var err error
	if place == nil {
		err = file.PlaceText(ctx)
	} else {
		place(file)
		err = file.Relocate(ctx)
	}
	if err == nil {
		return nil
	}
	return []symbol.Attempt{{
		Path: file.Path, Role: symbol.RoleObject, Outcome: symbol.ParseError,
		Detail: "its debug info cannot be relocated, so it gives names only: " + err.Error(),
	}}
}

// The costs of a lookup without an index, in bytes of plain DWARF.
const (
	costly = 16 << 20  // worth an index, and worth waiting for another caller's lookup
	large  = 128 << 20 // takes hundreds of megabytes
)

func costOf(debug *object.File) uint64 {
	const inflating = 4
	info := debug.Section(".debug_info")
	if info.Compressed() {
		return inflating * info.Len()
	}
	return info.Len()
}

// addCode adds the table of PLT stubs and Go's own tables.
func (s *Store) addCode(ctx context.Context, parts *Lease, b *build) error {
	code, debug := b.files.Code, b.files.Debug
	if code == nil || code.Type == object.Relocatable {
		return nil
	}
	t, err := Borrow(ctx, parts, Key{Kind: "code", Files: [2]*object.File{code, debug}}, func(context.Context, *Lease) (*table, error) {
		return &table{Table: native.NewCode(code, debug)}, nil
	})
	b.tables = append(b.tables, t)
	return err
}
