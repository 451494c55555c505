package binaries

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"

	"github.com/profsym/profsym/internal/base/text"
	"github.com/profsym/profsym/internal/locate"
	"github.com/profsym/profsym/internal/object"
	"github.com/profsym/profsym/internal/source"
	"github.com/profsym/profsym/internal/source/breakpad"
	"github.com/profsym/profsym/internal/source/gsym"
	"github.com/profsym/profsym/internal/source/pdb"
	"github.com/profsym/profsym/symbol"
)

// symbolFormats lists the symbol files that are sought, in this order, for a binary without DWARF.
func symbolFormats() []source.Format {
	return []source.Format{
		pdb.Format(),
		gsym.Format(),
		breakpad.Format(),
	}
}

func identifySymbolFile(path string, head []byte) []symbol.BuildID {
	for _, format := range symbolFormats() {
		if ids := format.Identify(path, head); len(ids) > 0 {
			return ids
		}
	}
	return nil
}

// symbolFileQuery says where a build's file of one format may be.
func (s *Store) symbolFileQuery(b *build, format source.Format) locate.SymbolFileQuery {
	query := locate.SymbolFileQuery{Role: format.Role, ID: b.id, OnServer: format.OnSymbolServers}
	names := []string{b.query.Name}
	var recorded string
	if b.object == nil {
		query.Given = b.query.Paths
		names = append(names, b.query.Paths...)
	} else {
		query.ID = format.IDOf(b.object)
		names = append(names, b.object.Path)
	}
	if b.object != nil && format.Recorded != nil {
		recorded = format.Recorded(b.object)
	}
	if recorded != "" { // it need not be named after the binary
		names = []string{recorded}
	}
	for _, name := range names {
		query.Paths = append(query.Paths, format.Paths(locate.BaseName(name), query.ID)...)
	}
	if b.object == nil || !format.Beside {
		return query
	}
	near := slices.Concat(format.Paths(locate.BaseName(recorded), ""), format.Paths(locate.BaseName(b.object.Path), ""))
	if path.IsAbs(recorded) { // from a linker that ran on Unix
		near = append(near, recorded)
	}
	for _, name := range near {
		if local, err := s.Finder.Beside(b.object.Path, name); err == nil {
			query.Near = append(query.Near, local)
		}
	}
	return query
}

// addSymbolFiles searches for the files of one format, and reports whether it found one with lines.
func (s *Store) addSymbolFiles(ctx context.Context, parts *Lease, b *build, format source.Format) (hasLines bool) {
	query := s.symbolFileQuery(b, format)
	var found []*table
	refused := false
	attempts := s.Finder.FindSymbolFile(ctx, query, func(attempt *symbol.Attempt, named bool) (enough bool, err error) {
		path := attempt.Path
		stamp := parts.watch(path)
		ids := format.Identify(path, object.ReadHead(path, make([]byte, object.HeadSize)))
		// Either may be the one that was cut.
		matches := slices.ContainsFunc(ids, func(own symbol.BuildID) bool { return query.ID.Matches(own) || own.Matches(query.ID) })
		if query.ID == "" && b.object == nil { // the user may have named this file in place of a binary
			matches = slices.Contains(query.Given, path) && (named || len(ids) > 0)
			named = matches
		}
		switch {
		case !matches && (!named || refused): // one line is enough of a tree that holds every other version
			return false, locate.ErrUnrelated
		case !matches && len(ids) > 0:
			refused = true
			return false, locate.Mismatchf("its ID is %s", text.Printable(string(ids[0])))
		}
		key := Key{Kind: string(format.Role), Name: fmt.Sprint(path, stamp), Files: [2]*object.File{b.files.Debug}}
		t, err := Borrow(ctx, parts, key, func(ctx context.Context, _ *Lease) (*table, error) {
			file, err := format.Open(ctx, path, b.files.Debug) // also to learn what is wrong with a file without an ID
			return &table{Table: file}, err
		})
		if err != nil || !matches {
			return false, cmp.Or(err, locate.Mismatchf("it has no ID"))
		}
		file := t.Table.(source.File)
		isPart := format.IsPart != nil && format.IsPart(path)
		switch {
		case file.HasLines():
			hasLines = true
			found = slices.Insert(found, 0, t)
		case len(found) > 0 && !isPart:
			return false, locate.ErrUnrelated
		default: // a stripped PDB has the ID of the whole one, which may yet turn up
			attempt.Outcome = symbol.NoDebugInfo
			found = append(found, t)
		}
		if b.layout == nil {
			b.layout = file
		}
		return file.HasLines() && !isPart, nil
	})
	b.attempts = append(b.attempts, attempts...)
	if format.AskedFirst {
		b.tables = slices.Concat(found, b.tables)
	} else {
		b.tables = append(b.tables, found...)
	}
	return hasLines
}
