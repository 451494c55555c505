package locate

import (
	"context"
	"slices"

	"github.com/profsym/profsym/internal/object"
	"github.com/profsym/profsym/symbol"
)

// A Namesake is a file that has a binary's name, and may be of any build.
type Namesake struct {
	*object.File
	Origin Origin
}

// Origin is where a namesake was found.
type Origin int

// The origins, the most trusted first.
const (
	Given         Origin = iota // in the query's paths
	Mirrored                    // at the recorded path in a root that stands for the recording machine's
	InSymbolPath                // at any depth
	OnThisMachine               // at the recorded path
)

// Namesakes returns the files that a binary without a build ID could be, and the attempts that failed.
// A binary without a name could be any file that was given as a symbol path.
func (f *Finder) Namesakes(ctx context.Context, open Opener, query Query) ([]Namesake, []symbol.Attempt) {
	s := f.newSearch(ctx, open, query)
	var found []Namesake
	try := func(origin Origin, c Candidate) {
		s.Try(c, func(*symbol.Attempt) error {
			file, err := open(ctx, c.Path, query.Arch, "")
			if err != nil {
				return err
			}
			found = append(found, Namesake{file, origin})
			return ErrUnrelated // it is recorded once it has been judged
		})
	}
	for _, path := range query.Paths {
		try(Given, Candidate{Path: path, Usual: true})
	}
	recorded := s.atRecordedPath()
	for i, c := range recorded {
		if i < len(query.Roots) || f.config.Root != "" {
			try(Mirrored, c)
		}
	}
	for _, c := range s.byName() {
		try(InSymbolPath, c)
	}
	if base := BaseName(s.recordedPath()); base != "" {
		for _, path := range f.Named(ctx, base, base+".debug") {
			try(InSymbolPath, Candidate{Path: path})
		}
	}
	for _, path := range f.config.SymbolPaths {
		if query.Name == "" && !slices.Contains(f.folders, path) {
			for _, content := range f.contentsOf(ctx, path) {
				try(InSymbolPath, Candidate{Path: content})
			}
		}
	}
	for _, c := range recorded {
		try(OnThisMachine, c)
	}
	if len(found) == 0 {
		s.recordUnread()
	}
	return found, s.Attempts
}
