package locate

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/profsym/profsym/internal/locate/archive"
	"github.com/profsym/profsym/symbol"
)

// A SymbolFileQuery describes a symbol file that is no object file. Its places are tried in the order of the fields.
type SymbolFileQuery struct {
	Role symbol.Role
	ID   symbol.BuildID // may be empty

	Given []string // local files, which need not be of this format
	Paths []string // within each symbol folder; later, their base names at any depth, and then any file with the ID
	Near  []string // local files, tried before the symbol folders are searched through
	// OnServer is set if symbol servers are asked, by the base names of Paths, where no local file is accepted.
	OnServer bool
}

// A SymbolServer fetches PDB files.
type SymbolServer interface {
	// Fetch returns the local path of the file with an ID and any of the names, or "". The attempts tell of failures only.
	Fetch(ctx context.Context, id symbol.BuildID, names []string) (string, []symbol.Attempt)
	// Hold and Flush are those of a [Server].
	Hold() (release func())
	Flush() error
}

// FindSymbolFile calls use for each candidate until it has enough. Named is false for a file that nothing but its ID
// could show to be the one. For a member of an archive, use sees the path of its local file.
func (f *Finder) FindSymbolFile(
	ctx context.Context, query SymbolFileQuery, use func(attempt *symbol.Attempt, named bool) (enough bool, err error),
) []symbol.Attempt {
	trial := Trial{Role: query.Role}
	var direct, names []string
	for _, path := range query.Paths {
		if !slices.Contains(names, BaseName(path)) && !isCabinetName(path) { // a store has every version under one name, and each would be unpacked
			names = append(names, BaseName(path))
		}
	}
	for _, folder := range f.folders {
		for _, path := range query.Paths {
			direct = append(direct, under(folder, path))
		}
	}
	try := func(named bool, candidates ...string) bool {
		return slices.ContainsFunc(candidates, func(path string) (enough bool) {
			trial.Try(Candidate{Path: path}, func(a *symbol.Attempt) error {
				defer func() { a.Path = path }()
				content, err := f.inCabinet(ctx, path)
				if err != nil {
					return err
				}
				path = content
				return f.WithFile(ctx, path, func(local string) (err error) {
					a.Path = local
					enough, err = use(a, named || slices.Contains(names, BaseName(path)))
					return err
				})
			})
			return enough
		})
	}
	if try(false, query.Given...) || try(true, direct...) || try(true, query.Near...) || try(true, f.Named(ctx, names...)...) ||
		query.ID == "" || try(false, f.withBuildID(ctx, query.ID)...) {
		return trial.Attempts
	}
	for label := range f.membersWithID(ctx, query.ID, mayHold(ctx, query.ID)) {
		if try(false, label) {
			break
		}
	}
	if server := f.config.SymbolServer; server != nil && query.OnServer && !slices.ContainsFunc(trial.Attempts, symbol.Attempt.Used) {
		defer server.Hold()()
		path, failures := server.Fetch(ctx, query.ID, names)
		trial.Attempts = append(trial.Attempts, failures...)
		try(true, path)
	}
	return trial.Attempts
}

func isCabinetName(path string) bool { return strings.EqualFold(filepath.Ext(path), ".pd_") }

// inCabinet returns the label of the PDB that a file NAME.pd_ holds, and any other path as it is.
func (f *Finder) inCabinet(ctx context.Context, path string) (string, error) {
	if !isCabinetName(path) {
		return path, nil
	}
	listing := f.archives.At(path).List(ctx)
	if len(listing.Members) == 0 {
		return path, listing.Err()
	}
	return archive.Label(path, listing.Members[0]), nil
}
