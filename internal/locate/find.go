package locate

import (
	"cmp"
	"context"
	"errors"
	"hash/crc32"
	"path/filepath"
	"slices"
	"strings"

	"github.com/profsym/profsym/internal/object"
	"github.com/profsym/profsym/symbol"
)

// A Query describes the binary whose files are wanted. Its build is that of BuildID or else of the first of Paths.
type Query struct {
	Name    string // its recorded path; may be empty
	BuildID symbol.BuildID
	Arch    string // chooses among the slices of a universal file

	Paths     []string // local files to try before any other
	Roots     []Root   // further roots that may hold Name, tried before the finder's
	DSYMHints []string
	Avoid     string // a file that is known to be damaged

	// NeedsCode makes the binary itself worth a costly search, although its debug file was found.
	NeedsCode bool
	// Supplement is set for a file that a debug file refers to: the first with the ID will do.
	Supplement bool
}

// An Opener opens object files and owns them. Arch and id choose among a universal file's slices.
type Opener func(ctx context.Context, path, arch string, id symbol.BuildID) (*object.File, error)

// Files are what was found for a query. Any may be nil or the same as another.
type Files struct {
	Ran   *object.File // the first with code among the query's paths, or else at the recorded path
	Code  *object.File // the richest that has the code
	Debug *object.File // the richest in names and lines
}

// Layout returns the file that best knows how run-time addresses become link-time ones, or nil.
func (f Files) Layout() *object.File { return cmp.Or(f.Ran, f.Code, f.Debug) }

// hasOwnLayout reports whether the file that ran was changed after linking, unlike the richest copy.
func (f Files) hasOwnLayout() bool {
	return f.Ran != nil && !slices.Equal(f.Ran.Segments, f.Code.Segments)
}

// Find returns the files of a binary, and all that it tried.
func (f *Finder) Find(ctx context.Context, open Opener, query Query) (Files, []symbol.Attempt) {
	s := f.newSearch(ctx, open, query)
	s.Skip(query.Avoid)
	for _, path := range query.Paths {
		s.try(Candidate{Path: path, Usual: true})
	}
	if s.id == "" && s.files.Debug == nil {
		return s.files, s.Attempts
	}
	s.try(s.byName()...)
	s.byBuildID()
	s.inRoots()
	s.inLibraryFolders()
	s.byDebugLink()
	s.inDSYMs()
	s.inPerfCache()
	s.inCatalog()
	s.onServer()
	if s.needsDebugFileOfHash() {
		query.BuildID, query.Paths = "", slices.Concat([]string{s.files.Debug.Path}, query.Paths)
		return f.Find(ctx, open, query)
	}
	at := slices.IndexFunc(s.Attempts, func(a symbol.Attempt) bool { return s.files.hasOwnLayout() && a.Path == s.files.Ran.Path })
	if at > 0 { // a bundle takes the first file for the one that ran
		s.Attempts = slices.Concat(s.Attempts[at:at+1], s.Attempts[:at], s.Attempts[at+1:])
	}
	return s.files, s.Attempts
}

// A search is one run of Find or Namesakes.
type search struct {
	*Finder
	Trial
	ctx   context.Context
	open  Opener
	query Query

	id       symbol.BuildID // that of the query, until a file gives it in full
	files    Files
	linkName string // from .gnu_debuglink
	linkCRC  uint32
}

func (f *Finder) newSearch(ctx context.Context, open Opener, query Query) *search {
	s := &search{Finder: f, Trial: Trial{Role: symbol.RoleObject}, ctx: ctx, open: open, query: query, id: query.BuildID.Unique()}
	if query.Supplement {
		s.Role = symbol.RoleSupplement
	}
	return s
}

// needsDebugFileOfHash reports whether an htlhash has led to a stripped file. Only that file tells which debug file
// is its own, so the places that came before it are worth another search.
func (s *search) needsDebugFileOfHash() bool {
	return s.query.BuildID.Unique() != "" && s.id == "" && s.files.Debug != nil && !s.complete()
}

// complete reports whether no other file could add to what was found.
func (s *search) complete() bool {
	hasPDB := s.files.Code != nil && s.files.Code.PDBPath != "" && s.linkName == "" // which is sought as a symbol file
	return s.ctx.Err() != nil || s.query.Supplement && s.files.Debug != nil || s.files.Debug.HasDWARF() && s.files.Code != nil || hasPDB
}

func (s *search) lacksCode() bool { return s.query.NeedsCode && s.files.Code == nil }

func (s *search) try(candidates ...Candidate) {
	for _, c := range candidates {
		if !s.complete() {
			s.Try(c, s.use)
		}
	}
}

// use keeps a file of the right build in the places where it is the best.
func (s *search) use(attempt *symbol.Attempt) error {
	file, err := s.open(s.ctx, attempt.Path, s.query.Arch, s.id)
	if errors.Is(err, object.ErrNotObject) && s.isSymbolFile(attempt.Path) {
		return ErrUnrelated
	}
	if err != nil {
		return err
	}
	linked := s.linkName != ""
	if err := s.admit(file); err != nil {
		return err
	}
	before := s.files
	if s.id == "" && !linked && before.Debug != nil && file.DebugOnly {
		attempt.Unverified, attempt.Detail = true, "matched by the sizes of its sections: the binary has neither a build ID nor a debug link"
	}
	if s.files.Debug == nil || richness(file) > richness(s.files.Debug) {
		s.files.Debug = file
	}
	if !file.DebugOnly && (s.files.Code == nil || richness(file) > richness(s.files.Code)) {
		s.files.Code = file
	}
	isRecorded := func(c Candidate) bool { return c.Path == file.Path }
	if !file.DebugOnly && s.files.Ran == nil && (slices.Contains(s.query.Paths, file.Path) || slices.ContainsFunc(s.atRecordedPath(), isRecorded)) {
		s.files.Ran = file
	}
	// A copy that only confirms the layout is no part of the answer.
	if s.files.Debug == before.Debug && s.files.Code == before.Code && (s.files.Ran != file || !s.files.hasOwnLayout()) {
		return ErrUnrelated
	}
	if !s.query.Supplement && !hasLines(file) {
		attempt.Outcome = symbol.NoDebugInfo
	}
	return nil
}

// isSymbolFile reports whether a file is one for [Finder.FindSymbolFile]. Chrome names a module after its PDB.
func (s *search) isSymbolFile(path string) bool {
	extension := strings.ToLower(filepath.Ext(path))
	return extension == ".pdb" || extension == ".gsym" || len(s.identify(path, object.ReadHead(path, make([]byte, object.HeadSize)))) > 0
}

// admit returns why a file is not of the wanted build, or else learns from it what it can.
func (s *search) admit(file *object.File) error {
	first := s.files.Debug
	switch {
	case s.id != "" && slices.ContainsFunc(file.IDs(), s.id.Matches), s.id == "" && first == nil:
		s.id = file.ID()
	case s.id != "" && file.ID() != "":
		return Mismatchf("its build ID is %s", file.ID())
	case s.linkName != "" && crc32.ChecksumIEEE(file.Bytes()) == s.linkCRC:
	case s.id == "" && file.ID() == "" && first.SameCode(file) && (s.linkName == "" || !file.DebugOnly):
	case s.linkName != "":
		return Mismatchf("its checksum is not the one in the binary's debug link")
	case s.id != "":
		return Mismatchf("it has no build ID")
	default:
		return Mismatchf("it is not of the same build as %s", first.Path)
	}
	if s.linkName == "" {
		s.linkName, s.linkCRC = file.DebugLink()
	}
	return nil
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
