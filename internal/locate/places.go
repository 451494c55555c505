package locate

import (
	"cmp"
	"errors"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/profsym/profsym/internal/locate/archive"
	"github.com/profsym/profsym/internal/locate/host"
	"github.com/profsym/profsym/internal/object"
	"github.com/profsym/profsym/symbol"
)

// This file lists where a search looks. docs/finding-symbols.md tells users the same.

// recordedPath returns the query's path without the kernel's mark, or "" if it is a pseudo-name.
func (s *search) recordedPath() string {
	name := strings.TrimSuffix(s.query.Name, host.DeletedMark)
	if strings.HasPrefix(BaseName(name), "[") && strings.HasSuffix(name, "]") {
		return ""
	}
	return name
}

// byName returns the places in the symbol paths where a file with the binary's name is expected.
func (s *search) byName() (candidates []Candidate) {
	name := s.recordedPath()
	base := BaseName(name)
	if base == "" || archive.IsAPK(base) { // its libraries are found by their IDs
		return nil
	}
	for _, place := range s.config.SymbolPaths {
		if !slices.Contains(s.folders, place) {
			if strings.TrimSuffix(filepath.Base(place), ".debug") == strings.TrimSuffix(base, ".debug") {
				candidates = append(candidates, Candidate{Path: place, Usual: true})
			}
			continue
		}
		// A library mapped from an archive, dir/base.apk!lib.so, is unpacked as dir/lib.so.
		for _, relative := range []string{name, path.Join(path.Dir(name), base), base, base + ".debug"} {
			candidates = append(candidates, usualUnlessFolder(under(place, relative)))
		}
	}
	return candidates
}

// usualUnlessFolder passes over a folder that is named after the binary, as in a build tree or a Breakpad store.
func usualUnlessFolder(path string) Candidate {
	info, err := os.Stat(path)
	return Candidate{Path: path, Usual: err != nil || !info.IsDir()}
}

// inEachRoot returns the place of a path in each root, the finder's last.
func (s *search) inEachRoot(name string) (candidates []Candidate) {
	for _, root := range append(slices.Clone(s.query.Roots), s.config.Root) {
		candidates = append(candidates, root.Usual(name))
	}
	return candidates
}

// atRecordedPath returns one candidate for each root, the finder's last.
func (s *search) atRecordedPath() (candidates []Candidate) {
	if s.recordedPath() == "" {
		return nil
	}
	for _, root := range append(slices.Clone(s.query.Roots), s.config.Root) {
		c, inAPK := s.inRecordedAPK(root)
		if !inAPK {
			c = root.Usual(s.recordedPath())
		}
		candidates = append(candidates, c)
	}
	return candidates
}

// inRoots looks for the file that ran even if the search is complete, since a copy may have another layout.
func (s *search) inRoots() {
	for _, c := range s.atRecordedPath() {
		switch {
		case !s.complete():
			s.Try(c, s.use)
		case s.files.Ran == nil && !s.query.Supplement:
			c.Usual = false
			s.Try(c, func(attempt *symbol.Attempt) error {
				if s.use(attempt) != nil {
					return ErrUnrelated
				}
				return nil
			})
		}
	}
}

// inLibraryFolders looks for a library of which the input gives only the base name, as TSan and Chrome do.
// It takes a build ID to tell that the one found there is the same.
func (s *search) inLibraryFolders() {
	name := strings.TrimPrefix(s.recordedPath(), "/")
	if s.id == "" || !strings.Contains(name, ".so") || strings.Contains(name, "/") {
		return
	}
	for _, folder := range []string{
		"/usr/lib/x86_64-linux-gnu/", "/usr/lib/aarch64-linux-gnu/", "/lib/x86_64-linux-gnu/", "/lib/aarch64-linux-gnu/",
		"/usr/lib64/", "/lib64/", "/usr/lib/", "/lib/", "/usr/local/lib/",
	} {
		if s.files.Code == nil {
			s.try(s.config.Root.Candidate(folder + name))
		}
	}
}

const debugRoot = "/usr/lib/debug/"

func (s *search) byBuildID() {
	for i, id := range Unpadded(s.id) {
		if s.complete() {
			return
		}
		name := buildIDPath(id)
		for _, place := range s.config.SymbolPaths {
			if slices.Contains(s.folders, place) {
				s.try(Candidate{Path: under(place, name+".debug"), Usual: i == 0},
					Candidate{Path: under(place, name)}, Candidate{Path: under(place, debugRoot+name+".debug")})
			} else if slices.ContainsFunc(object.Identify(place, make([]byte, object.HeadSize)), id.Matches) {
				s.try(Candidate{Path: place})
			}
		}
		for _, c := range s.inEachRoot(debugRoot + name + ".debug") {
			c.Usual = i == 0
			s.try(c)
		}
	}
}

func (s *search) byDebugLink() {
	name := BaseName(s.linkName)
	if s.files.Debug.HasDWARF() || name == "" {
		return
	}
	binary := cmp.Or(s.files.Code, s.files.Debug).Path
	for _, near := range []string{name, ".debug/" + name} {
		if path, err := s.Beside(binary, near); err == nil {
			s.try(Candidate{Path: path, Usual: true})
		}
	}
	var dirs []string
	if recorded := s.recordedPath(); recorded != "" {
		dirs = append(dirs, path.Dir(recorded))
	}
	if inside, ok := s.config.Root.inside(binary); ok {
		dirs = append(dirs, path.Dir(inside))
	}
	for _, folder := range s.folders {
		s.try(usualUnlessFolder(under(folder, name)))
		for _, dir := range dirs {
			s.try(Candidate{Path: under(folder, dir+"/"+name)}, Candidate{Path: under(folder, debugRoot+dir+"/"+name)})
		}
	}
	for _, dir := range dirs {
		s.try(s.inEachRoot(debugRoot + dir + "/" + name)...)
	}
}

// inDSYMs looks in the hinted bundles, then in those beside a Mach-O binary or the app around it.
func (s *search) inDSYMs() {
	if s.files.Debug.HasDWARF() || s.id == "" {
		return
	}
	var bundles []string
	for _, hint := range s.query.DSYMHints {
		if s.inHintedArchive(hint) {
			continue
		}
		bundles = append(bundles, hint, hint+".dSYM")
		for _, entry := range readDir(hint) {
			if strings.HasSuffix(entry, ".dSYM") {
				bundles = append(bundles, entry)
			}
		}
	}
	if binary := s.files.Code; binary != nil && binary.MachO {
		bundles = append(bundles, binary.Path+".dSYM")
		for dir := filepath.Dir(binary.Path); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			if filepath.Ext(dir) != "" {
				bundles = append(bundles, dir+".dSYM")
			}
		}
	}
	for _, bundle := range bundles {
		s.try(Candidate{Path: s.Confine(bundle)})
		for _, path := range readDir(s.Confine(filepath.Join(bundle, "Contents", "Resources", "DWARF"))) {
			s.try(Candidate{Path: s.Confine(path)})
		}
	}
}

// readDir returns the paths in a folder, and none if it cannot be read.
func readDir(folder string) []string {
	if info, err := os.Stat(folder); err != nil || !info.IsDir() {
		return nil
	}
	entries, _ := os.ReadDir(folder)
	paths := make([]string, len(entries))
	for i, entry := range entries {
		paths[i] = filepath.Join(folder, entry.Name())
	}
	return paths
}

func (s *search) inPerfCache() {
	for _, id := range Unpadded(s.id) {
		for _, name := range []string{"debug", "elf", "vdso", ""} {
			if entry := s.PerfCache(id); entry != "" {
				s.try(Candidate{Path: filepath.Join(entry, name)})
			}
		}
	}
}

// hasEnough reports whether a costly search is not worth what it could add.
func (s *search) hasEnough() bool {
	return s.complete() || s.files.Debug.HasDWARF() && !s.lacksCode()
}

// inCatalog is the costly search, through every file under the symbol paths.
func (s *search) inCatalog() {
	if s.hasEnough() || len(s.config.SymbolPaths) == 0 {
		return
	}
	var paths []string
	if s.id != "" {
		paths = s.withBuildID(s.ctx, s.id)
	} else {
		base := BaseName(s.recordedPath())
		paths = s.Named(s.ctx, base, base+".debug")
		if s.linkName != "" { // by itself, or the binary as a plain file would keep archives from being read
			paths = append(s.Named(s.ctx, BaseName(s.linkName)), paths...)
		}
	}
	for _, path := range paths {
		if s.complete() {
			return
		}
		s.tryCatalogued(path)
	}
	inArchive := s.inArchives()
	if len(paths) == 0 && !inArchive && s.id != "" {
		for _, place := range s.config.SymbolPaths {
			s.Attempts = append(s.Attempts, symbol.Attempt{Path: place, Role: s.Role, Outcome: symbol.NotInIndex})
		}
	}
	if !s.complete() && !s.files.Debug.HasDWARF() {
		s.recordUnread()
	}
}

func (s *search) tryCatalogued(path string) {
	s.Try(Candidate{Path: path}, func(attempt *symbol.Attempt) error {
		err := s.use(attempt)
		if errors.Is(err, object.ErrNotObject) { // a symbol file, which its own source will find
			return ErrUnrelated
		}
		return err
	})
}

func (s *search) onServer() {
	if s.config.Server == nil || s.id == "" || strings.EqualFold(path.Ext(s.query.Name), ".pdb") {
		return
	}
	defer s.config.Server.Hold()()
	fetch := func(artifact string) {
		name := s.query.Name
		if name == "" && s.files.Debug != nil {
			name = s.files.Layout().Path
		}
		path, failures := s.config.Server.Fetch(s.ctx, s.id, artifact, BaseName(name))
		s.Attempts = append(s.Attempts, failures...)
		s.try(Candidate{Path: path, Usual: true})
	}
	switch {
	case s.complete() || s.files.Debug.HasDWARF():
	case !s.query.NeedsCode && s.config.Indexed != nil && s.config.Indexed(s.id): // a file that is at hand still has the variables, which an index lacks
		s.try(Candidate{Path: s.config.Server.Kept(s.id, "debuginfo")})
	default:
		fetch("debuginfo")
	}
	if !s.complete() && (s.lacksCode() || s.files.Debug == nil && !s.query.Supplement) {
		fetch("executable")
	}
}

// Unpadded returns the IDs that a recorded one may stand for in a path: itself and, since old versions
// of perf pad an ID to 20 bytes with zeros, the shorter sizes that linkers make.
func Unpadded(id symbol.BuildID) (ids []symbol.BuildID) {
	if len(id) >= 4 {
		ids = append(ids, id)
	}
	for _, digits := range []int{32, 16} {
		if len(id) > digits && strings.Trim(string(id[digits:]), "0") == "" {
			ids = append(ids, id[:digits])
		}
	}
	return ids
}
