package kernel

import (
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/profsym/profsym/internal/base/compression"
	"github.com/profsym/profsym/internal/binaries"
	"github.com/profsym/profsym/internal/locate"
	"github.com/profsym/profsym/internal/object"
	"github.com/profsym/profsym/symbol"
)

// wanted describes a vmlinux or a module. Unlike a program, either says which release it is of.
type wanted struct {
	label      string // a pseudo-name to show progress under
	id         symbol.BuildID
	candidates iter.Seq[candidate]
	place      func(*object.File) // for a module: see binaries.Query

	// inspect returns the release that a file tells, if any, or why it is not this sort of file.
	inspect func(*object.File) (release string, err error)
	// fits may refuse a file that no build ID vouches for.
	fits func(*object.File) error
	// admitted, if set, sees each file that is of the right build.
	admitted func(*object.File)
}

// A fileSearch is one run of findFile.
type fileSearch struct {
	*job
	wanted
	trial locate.Trial
	doubt string // why the identity is unverified
	best  *object.File
}

// findFile returns the richest file of the wanted build as an open binary, or nil.
// Without a build ID, the first candidate that fits decides the build.
func (j *job) findFile(w wanted) *binaries.Binary {
	s := &fileSearch{job: j, wanted: w, trial: locate.Trial{Role: symbol.RoleObject}}
	var compressed []candidate
	for c := range w.candidates {
		// Once there is an ID to search by, decompressing is the last resort.
		if _, is := compression.TrimEnding(c.Path); is && s.id != "" && !c.given {
			compressed = append(compressed, c)
		} else {
			s.try(c)
		}
		if s.done() || s.best != nil && s.id == "" {
			break
		}
	}
	b := s.open()
	for _, c := range compressed {
		if !s.done() && s.try(c) {
			b = s.open()
		}
	}
	for _, attempt := range s.trial.Attempts {
		j.record(attempt)
	}
	return b
}

func (s *fileSearch) done() bool { return s.ctx.Err() != nil || s.best.HasDWARF() }

// try reports whether a candidate is of the right build, and better than what there was.
func (s *fileSearch) try(c candidate) bool {
	return s.trial.Try(c.Candidate, func(attempt *symbol.Attempt) error {
		file, err := s.lease.Open(s.ctx, c.Path, "", "")
		if errors.Is(err, object.ErrNotObject) && c.given {
			return errors.New("it is not an ELF file; a boot image such as vmlinuz or bzImage has no symbols")
		}
		if err != nil {
			return err
		}
		if err := s.admit(file, c); err != nil {
			return locate.Mismatchf("%v", err)
		}
		return s.keep(file, attempt)
	})
}

// admit returns why a file is not of the wanted build, or else learns its identity.
func (s *fileSearch) admit(file *object.File, c candidate) error {
	if s.id.Matches(file.BuildID) && file.Type != object.Relocatable {
		return nil // spares the search for a banner
	}
	release, err := s.inspect(file)
	switch {
	case err != nil:
		return err
	case s.id.Matches(file.BuildID):
	case release != "" && s.release != "" && release != s.release && !c.anyRelease:
		return fmt.Errorf("it is of Linux %s, but the recording is of Linux %s", release, s.release)
	case s.id != "" && file.BuildID == "":
		return fmt.Errorf("it has no build ID, and the recorded one is %s", s.id)
	case s.id != "":
		return fmt.Errorf("it is of another build: its build ID is %s, not %s", file.BuildID, s.id)
	case release == "" && s.release != "" && !c.given && !s.namesRelease(c.Path) && !slices.Contains(s.finder.Config().SymbolPaths, c.Path):
		return fmt.Errorf("neither it nor its path says that it is of Linux %s, and the recording has no build ID for it", s.release)
	default:
		if err := s.fits(file); err != nil {
			return err
		}
		s.id, s.doubt = file.BuildID, "matched by name: the recording has no build ID for it"
		if release != "" && release == s.release {
			s.doubt = "matched by its release: the recording has no build ID for it"
		}
	}
	if s.admitted != nil {
		s.admitted(file)
	}
	return nil
}

// keep makes a file of the right build the best, unless it adds nothing.
func (s *fileSearch) keep(file *object.File, attempt *symbol.Attempt) error {
	if s.best != nil && !file.HasDWARF() && (s.best.HasSymtab || !file.HasSymtab) {
		return locate.ErrUnrelated
	}
	s.best = file
	attempt.Unverified, attempt.Detail = s.doubt != "", s.doubt
	if !file.HasDWARF() {
		attempt.Outcome = symbol.NoDebugInfo
	}
	return nil
}

// open borrows the best file as a binary. For a better one, the store searches by build ID
// and debug link in every place where any binary is looked for.
func (s *fileSearch) open() *binaries.Binary {
	query := locate.Query{Name: s.label, BuildID: s.id}
	if s.best != nil {
		query.Paths = []string{s.best.Path}
	} else if s.id == "" {
		return nil
	}
	b, err := s.store.Open(s.ctx, binaries.Query{Query: query, Place: s.place})
	if err != nil { // only the context's, which ends the request
		return nil
	}
	s.opened = append(s.opened, b)
	debug, searched := b.Files().Debug, !s.done()
	for _, attempt := range b.Searched() {
		switch {
		case !searched:
		case !attempt.Used():
			s.trial.Record(attempt)
		case debug != nil && attempt.Path == debug.Path && s.keep(debug, &attempt) == nil:
			s.trial.Record(attempt)
		}
	}
	if debug == nil {
		return nil
	}
	return b
}
