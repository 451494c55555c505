package locate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"time"

	"github.com/profsym/profsym/internal/base/mmap"
	"github.com/profsym/profsym/internal/object"
	"github.com/profsym/profsym/symbol"
)

// A Query describes the binary whose files are wanted.
type Query struct {
	Name    string // its recorded path; may be empty
	BuildID symbol.BuildID
	Arch    string // chooses among the slices of a universal file

	Paths     []string // local files to try before any other
	Roots     []Root   // further roots that may hold Name, tried before the finder's
	DSYMHints []string
	Avoid     string // a file that is known to be damaged

	// Fits may refuse, with the reason, a file that no build ID vouches for.
	Fits func(*object.File) error
	// Replaced, if set, may refuse such a file at its recorded path, by when it was last written.
	Replaced func(modified time.Time) error
	// NeedsCode says whether, given its debug file, the binary itself is worth a costly search.
	NeedsCode func(debug *object.File) bool
	// Thorough makes the binary worth that search in any case.
	Thorough bool
	// Indexed, if set, says whether the caller has a build's lines from elsewhere, which spares downloading them.
	Indexed func(symbol.BuildID) bool
	// Supplement is set for a file that a debug file refers to: the first with the ID will do.
	Supplement bool
}

// Files are what was found for a query. The two may be one file, and Binary or both may be nil.
type Files struct {
	Binary *object.File // the richest that has the code
	Debug  *object.File // the richest in names and lines
}

// Layout returns the file that best knows where the code lies, or nil if there is none.
func (f Files) Layout() *object.File { return cmp.Or(f.Binary, f.Debug) }

// List returns the distinct files, the richer first.
func (f Files) List() []*object.File {
	switch {
	case f.Debug == nil:
		return nil
	case f.Binary == nil || f.Binary == f.Debug:
		return []*object.File{f.Debug}
	}
	return []*object.File{f.Debug, f.Binary}
}

// Close closes the files.
func (f Files) Close() error {
	var errs []error
	for _, file := range f.List() {
		errs = append(errs, file.Close())
	}
	return errors.Join(errs...)
}

// Find returns the files of a binary, which the caller closes, and all that it tried.
func (f *Finder) Find(ctx context.Context, query Query) (Files, []symbol.Attempt) {
	s := &search{Finder: f, ctx: ctx, query: query, id: Telling(query.BuildID), tried: map[string]bool{}}
	if query.Avoid != "" {
		s.tried[query.Avoid] = true
	}
	s.run()
	return s.files, s.attempts
}

// A search is one run of Find. It has an identity to check files against once the query or the
// first file found by name has given one.
type search struct {
	*Finder
	ctx      context.Context
	query    Query
	id       symbol.BuildID
	files    Files
	attempts []symbol.Attempt
	tried    map[string]bool

	unverified bool // the identity comes from a file that was found by name
	linkName   string
	linkCRC    uint32
}

func (s *search) run() {
	for _, path := range s.query.Paths {
		s.try(path)
	}
	if s.id == "" && s.files.Debug == nil && s.query.Name != "" {
		s.unverified = true
		s.byNameInSymbolPaths()
		s.byNameInCatalog()
		s.byNameInRoots()
		if s.files.Debug == nil {
			return
		}
	}
	s.byNameInSymbolPaths()
	s.byBuildID()
	s.byNameInRoots()
	s.inLibraryFolders()
	s.byDebugLink()
	s.inDSYMs()
	s.inPerfCache()
	s.inCatalog()
	s.onServer()
}

func (s *search) hasLines() bool { return s.files.Debug != nil && s.files.Debug.HasDWARF() }

// complete reports whether nothing could be added to what was found.
func (s *search) complete() bool {
	return s.ctx.Err() != nil || s.query.Supplement && s.files.Debug != nil || s.hasLines() && s.files.Binary != nil
}

// lacksCode reports whether the binary is missing and worth a costly search.
func (s *search) lacksCode() bool {
	return s.files.Binary == nil && (s.query.Thorough || s.query.NeedsCode != nil && (s.files.Debug == nil || s.query.NeedsCode(s.files.Debug)))
}

func (s *search) role() symbol.Role {
	if s.query.Supplement {
		return symbol.RoleSupplement
	}
	return symbol.RoleObject
}

func (s *search) tryIn(root Root, name string) {
	if s.complete() {
		return
	}
	path, err := root.Resolve(name)
	if err == nil {
		s.try(path)
	} else if !s.tried[path] {
		s.tried[path] = true
		s.attempts = append(s.attempts, Failure(path, s.role(), err))
	}
}

// try opens one candidate and keeps it if it is of the right build and better than what there is.
func (s *search) try(path string) {
	if s.complete() || s.tried[path] {
		return
	}
	s.tried[path] = true
	file, err := s.Open(path, s.query.Arch, s.id)
	if err != nil {
		s.attempts = append(s.attempts, Failure(path, s.role(), err))
		return
	}
	attempt := symbol.Attempt{Path: path, Role: s.role(), Outcome: symbol.OK}
	if err := mmap.Guard(func() error { return s.admit(file) }); err != nil {
		attempt.Outcome, attempt.Detail = symbol.BuildIDMismatch, err.Error()
		s.attempts = append(s.attempts, attempt)
		file.Close()
		return
	}
	if !s.query.Supplement && !hasLines(file) {
		attempt.Outcome = symbol.NoDebugInfo
	}
	if attempt.Unverified = s.unverified; s.unverified && s.files.Debug == nil {
		attempt.Detail = "matched by name: the profile has no build ID for it"
	}
	if s.keep(file) {
		s.attempts = append(s.attempts, attempt)
	}
}

// admit returns why a file is not of the wanted build, or else learns from it what it can.
func (s *search) admit(file *object.File) error {
	switch {
	case s.id != "" && s.id.Matches(file.BuildID):
		s.id = file.BuildID // in full
	case s.id != "" && file.BuildID != "":
		return fmt.Errorf("its build ID is %s", file.BuildID)
	case s.linkName != "":
		if crc32.ChecksumIEEE(file.Bytes()) != s.linkCRC {
			return errors.New("its checksum is not the one in the binary's debug link")
		}
	case s.id != "":
		return errors.New("it has no build ID")
	case s.files.Debug != nil:
		return errors.New("nothing shows that it is of the same build as " + s.files.Debug.Path)
	case s.query.BuildID != "" && !s.query.BuildID.Matches(file.BuildID):
		return fmt.Errorf("its build ID is %s", cmp.Or(file.BuildID, "missing"))
	default:
		if s.query.Fits != nil {
			if err := s.query.Fits(file); err != nil {
				return err
			}
		}
		s.id = Telling(file.BuildID)
	}
	if s.linkName == "" {
		s.linkName, s.linkCRC = file.DebugLink()
	}
	return nil
}

// keep puts a file of the right build in the places where it is the best, and closes what is left over.
func (s *search) keep(file *object.File) (kept bool) {
	before := s.files.List()
	if s.files.Debug == nil || richness(file) > richness(s.files.Debug) {
		s.files.Debug = file
	}
	if !file.DebugOnly && (s.files.Binary == nil || richness(file) > richness(s.files.Binary)) {
		s.files.Binary = file
	}
	for _, old := range append(before, file) {
		if old != s.files.Binary && old != s.files.Debug {
			old.Close()
		}
	}
	return file == s.files.Binary || file == s.files.Debug
}

func richness(file *object.File) int {
	switch {
	case file.HasDWARF():
		return 2
	case file.HasSymtab:
		return 1
	}
	return 0
}

// hasLines reports whether a file has DWARF or the tables of a Go program.
func hasLines(file *object.File) bool {
	return file.HasDWARF() || file.Section(".go.buildinfo") != nil && !file.DebugOnly
}
