package breakpad

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/profsym/profsym/internal/base/mmap"
	"github.com/profsym/profsym/internal/base/text"
	"github.com/profsym/profsym/internal/locate"
	"github.com/profsym/profsym/internal/object"
	"github.com/profsym/profsym/symbol"
)

const (
	guidSize   = 16
	headerSize = 4096 // holds the MODULE and INFO records
)

var errNoModule = errors.New("line 1 is not a Breakpad MODULE record")

// module is what the first lines of a file say.
type module struct {
	system, arch, name string
	id                 string // the GUID and then the age, in upper case
	codeID             symbol.BuildID
}

func readModule(r io.Reader) (module, error) {
	var m module
	for lines := text.Lines(io.LimitReader(r, headerSize)); lines.Scan(); {
		switch fields := strings.Fields(lines.Text()); {
		case len(fields) >= 5 && fields[0] == "MODULE" && m.id == "":
			m = module{system: fields[1], arch: fields[2], id: strings.ToUpper(fields[3]), name: strings.Join(fields[4:], " ")}
		case len(fields) > 0 && m.id == "":
			return m, errNoModule
		case len(fields) >= 3 && fields[0] == "INFO" && fields[1] == "CODE_ID":
			m.codeID = symbol.ParseBuildID(fields[2])
		}
	}
	if m.id == "" {
		return m, errNoModule
	}
	return m, nil
}

func (m *module) isApple() bool {
	return strings.EqualFold(m.system, "mac") || strings.EqualFold(m.system, "ios")
}

func (m *module) has(id symbol.BuildID) bool {
	if m.codeID != "" {
		return id.Matches(m.codeID) || m.codeID.Matches(id) // either may have been cut
	}
	return m.id == moduleID(id, m.isApple())
}

// moduleID spells a build ID as Breakpad does. That of an ELF file is read as a little-endian GUID.
func moduleID(id symbol.BuildID, isUUID bool) string {
	var guid [guidSize]byte
	raw, _ := hex.DecodeString(string(id))
	if copy(guid[:], raw); !isUUID {
		slices.Reverse(guid[0:4])
		slices.Reverse(guid[4:6])
		slices.Reverse(guid[6:8])
	}
	return strings.ToUpper(hex.EncodeToString(guid[:])) + "0"
}

// textID returns what Breakpad takes for the ID of an ELF file without one: its first page of code, folded.
func textID(file *object.File) symbol.BuildID {
	const page = 4096
	var id [guidSize]byte
	err := mmap.Guard(func() error {
		code, err := file.Section(".text").Data()
		for i, b := range code[:min(len(code), page)] {
			id[i%guidSize] ^= b
		}
		return err
	})
	if err != nil {
		return ""
	}
	return symbol.BuildIDOf(id[:])
}

// A search looks for the symbol file of one binary. Only files that exist become attempts.
type search struct {
	names    []string // the binary's base names
	id       symbol.BuildID
	verified bool // the ID tells one build from another

	tried    map[string]bool
	file     *symbolFile
	attempts []symbol.Attempt
}

func find(ctx context.Context, finder *locate.Finder, binary symbol.Binary, layout *object.File) (*symbolFile, []symbol.Attempt) {
	s := search{id: symbol.ParseBuildID(string(binary.BuildID)), tried: map[string]bool{}}
	s.addName(binary.Name)
	if layout != nil {
		s.addName(layout.Path)
		if s.id = layout.BuildID; s.id == "" && !layout.MachO {
			s.id = textID(layout)
		}
	}
	s.verified = locate.Telling(s.id) != ""
	s.inSymbolPaths(finder)
	if s.file == nil {
		s.inCatalog(ctx, finder)
	}
	return s.file, s.attempts
}

func (s *search) addName(path string) {
	if name := locate.BaseName(path); filepath.IsLocal(name) && !slices.Contains(s.names, name) {
		s.names = append(s.names, name)
	}
}

// moduleIDs returns the names that the binary's folder may have in a tree of symbol files.
func (s *search) moduleIDs() []string {
	switch len(s.id) {
	case 0:
		return nil
	case 2 * guidSize:
		return []string{moduleID(s.id, false), moduleID(s.id, true)}
	}
	return []string{moduleID(s.id, false)}
}

// fileNames returns what the file may be called outside such a tree. Chrome's tools name it by the
// module ID. Perfetto's use the hex of the trace's bytes, which from Chrome are that ID's characters.
func (s *search) fileNames() []string {
	var names []string
	for _, id := range s.moduleIDs() {
		for _, stem := range [...]string{string(s.id), id, hex.EncodeToString([]byte(id))} {
			names = append(names, strings.ToLower(stem)+".breakpad", strings.ToUpper(stem)+".breakpad")
		}
	}
	for _, name := range s.names {
		names = append(names, name+".sym", name+".breakpad")
	}
	return names
}

func (s *search) inSymbolPaths(finder *locate.Finder) {
	ids, fileNames := s.moduleIDs(), s.fileNames()
	for _, place := range finder.Config().SymbolPaths {
		if !slices.Contains(finder.Folders(), place) {
			s.try(place)
			continue
		}
		for _, name := range s.names {
			for _, id := range ids {
				s.try(filepath.Join(place, name, id, name+".sym"))
			}
		}
		for _, name := range fileNames {
			s.try(filepath.Join(place, name))
		}
	}
}

// inCatalog looks at any depth, and in the trees of other names: a module is called by its SONAME.
func (s *search) inCatalog(ctx context.Context, finder *locate.Finder) {
	for _, path := range finder.Named(ctx, s.fileNames()...) {
		s.try(path)
	}
	if s.file != nil || !s.verified {
		return
	}
	ids := s.moduleIDs()
	for _, path := range finder.All(ctx) {
		if strings.HasSuffix(path, ".sym") && slices.ContainsFunc(ids, func(id string) bool { return strings.Contains(path, id) }) {
			s.try(path)
		}
	}
}

func (s *search) try(path string) {
	if s.file != nil || s.tried[path] {
		return
	}
	s.tried[path] = true
	file, info, err := mmap.OpenRegular(path)
	if err != nil {
		s.failed(path, err)
		return
	}
	defer file.Close()
	m, err := readModule(file)
	if err != nil {
		s.failed(path, err)
		return
	}
	sameName := slices.Contains(s.names, m.name) || s.isNamedFor(path)
	if s.id != "" && !m.has(s.id) || !s.verified && !sameName {
		// One line is enough of a tree that holds every other version.
		if sameName && !slices.ContainsFunc(s.attempts, func(a symbol.Attempt) bool { return a.Outcome == symbol.BuildIDMismatch }) {
			s.attempts = append(s.attempts, symbol.Attempt{
				Path: path, Role: symbol.RoleBreakpad, Outcome: symbol.BuildIDMismatch,
				Detail: "its ID is " + text.Printable(cmp.Or(string(m.codeID), m.id)),
			})
		}
		return
	}
	if s.file, err = load(file, info.Size(), m); err != nil {
		s.attempts = append(s.attempts, locate.Failure(path, symbol.RoleBreakpad, err))
		return
	}
	attempt := symbol.Attempt{Path: path, Role: symbol.RoleBreakpad, Outcome: symbol.OK, Unverified: !s.verified}
	if attempt.Unverified {
		attempt.Detail = "matched by name: the profile has no build ID for it"
	}
	s.attempts = append(s.attempts, attempt)
}

func (s *search) isNamedFor(path string) bool {
	return slices.Contains(s.fileNames(), filepath.Base(path))
}

// failed records a file that is there and was meant for this binary.
func (s *search) failed(path string, err error) {
	if attempt := locate.Failure(path, symbol.RoleBreakpad, err); attempt.Outcome != symbol.FileNotFound && s.isNamedFor(path) {
		s.attempts = append(s.attempts, attempt)
	}
}
