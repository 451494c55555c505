package locate

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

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

// byName reports whether a file that merely has the right name could still be of use.
func (s *search) byName() bool {
	return !s.complete() && s.recordedPath() != "" && (s.id != "" || s.files.Debug == nil)
}

func (s *search) byNameInSymbolPaths() {
	name, base := s.recordedPath(), BaseName(s.query.Name)
	for _, place := range s.config.SymbolPaths {
		if !slices.Contains(s.folders, place) {
			if given := filepath.Base(place); s.byName() && (given == base || given == base+".debug") {
				s.try(place)
			}
			continue
		}
		// A library mapped from an archive, dir/base.apk!lib.so, is unpacked as dir/lib.so.
		for _, candidate := range []string{name, path.Join(path.Dir(name), base), base, base + ".debug"} {
			if s.byName() {
				s.tryUnlessFolder(under(place, candidate))
			}
		}
	}
}

// tryUnlessFolder passes over a folder that is named after the binary, as in a build tree or a Breakpad store.
func (s *search) tryUnlessFolder(path string) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		s.try(path)
	}
}

func (s *search) byNameInCatalog() {
	if base := BaseName(s.query.Name); s.byName() {
		for _, path := range s.Named(s.ctx, base, base+".debug") {
			if s.files.Debug == nil {
				s.try(path)
			}
		}
	}
}

func (s *search) roots() []Root { return append(slices.Clone(s.query.Roots), s.config.Root) }

func (s *search) byNameInRoots() {
	for _, root := range s.roots() {
		if s.byName() && !s.refusesAsReplaced(root) {
			s.tryIn(root, s.recordedPath())
		}
	}
}

// refusesAsReplaced records it if the file at the recorded path is known to have taken the recorded one's place.
func (s *search) refusesAsReplaced(root Root) bool {
	if s.id != "" || s.query.Replaced == nil {
		return false
	}
	path, err := root.Resolve(s.recordedPath())
	info, statErr := os.Stat(path)
	if err != nil || statErr != nil {
		return false
	}
	if err = s.query.Replaced(info.ModTime()); err != nil {
		s.attempts = append(s.attempts, symbol.Attempt{
			Path: path, Role: s.role(), Outcome: symbol.BuildIDMismatch, Detail: err.Error(),
			Remedy: "give the recorded build with --symbol-path, also if it is this file; perf record --buildid-mmap tells builds apart",
		})
	}
	return err != nil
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
		if path, err := s.config.Root.Resolve(folder + name); err == nil && s.files.Binary == nil {
			s.tryIfThere(path)
		}
	}
}

const debugRoot = "/usr/lib/debug/"

func (s *search) byBuildID() {
	if len(s.id) < 4 || s.complete() {
		return
	}
	name := buildIDPath(s.id)
	for _, place := range s.config.SymbolPaths {
		if !slices.Contains(s.folders, place) {
			if !s.tried[place] && !s.complete() && slices.ContainsFunc(object.Identify(place, make([]byte, object.HeadSize)), s.id.Matches) {
				s.try(place)
			}
			continue
		}
		s.try(under(place, name+".debug"))
		s.tryIfThere(under(place, name))
		s.tryIfThere(under(place, debugRoot+name+".debug"))
	}
	for _, root := range s.roots() {
		s.tryIn(root, debugRoot+name+".debug")
	}
}

// tryIfThere tries a place so unusual that its absence is not worth a line of the report.
func (s *search) tryIfThere(path string) {
	if s.complete() {
		return
	}
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
		s.try(path)
	}
}

func (s *search) byDebugLink() {
	name := BaseName(s.linkName)
	if s.hasLines() || name == "" {
		return
	}
	binary := s.files.Layout().Path
	for _, near := range []string{name, ".debug/" + name} {
		if path, err := s.Beside(binary, near); err == nil {
			s.try(path)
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
		s.tryUnlessFolder(under(folder, name))
		for _, dir := range dirs {
			s.tryIfThere(under(folder, dir+"/"+name))
			s.tryIfThere(under(folder, debugRoot+dir+"/"+name))
		}
	}
	for _, root := range s.roots() {
		for _, dir := range dirs {
			s.tryIn(root, debugRoot+dir+"/"+name)
		}
	}
}

// inDSYMs looks in the hinted bundles, then in those beside a Mach-O binary or the app around it.
func (s *search) inDSYMs() {
	if s.hasLines() || s.id == "" {
		return
	}
	var bundles []string
	for _, hint := range s.query.DSYMHints {
		bundles = append(bundles, hint, hint+".dSYM")
		for _, entry := range readDir(hint) {
			if strings.HasSuffix(entry, ".dSYM") {
				bundles = append(bundles, entry)
			}
		}
	}
	if binary := s.files.Binary; binary != nil && binary.MachO {
		bundles = append(bundles, binary.Path+".dSYM")
		for dir := filepath.Dir(binary.Path); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			if filepath.Ext(dir) != "" {
				bundles = append(bundles, dir+".dSYM")
			}
		}
	}
	for _, bundle := range bundles {
		s.tryIfThere(s.Confine(bundle))
		for _, path := range readDir(s.Confine(filepath.Join(bundle, "Contents", "Resources", "DWARF"))) {
			s.tryIfThere(s.Confine(path))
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
	if entry := s.PerfCache(s.id); entry != "" {
		for _, name := range []string{"debug", "elf", "vdso", ""} {
			s.tryIfThere(filepath.Join(entry, name))
		}
	}
}

// inCatalog is the costly search, through every file under the symbol paths.
func (s *search) inCatalog() {
	if s.complete() || s.hasLines() && !s.lacksCode() || len(s.config.SymbolPaths) == 0 {
		return
	}
	if s.id == "" {
		if s.linkName != "" {
			for _, path := range s.Named(s.ctx, BaseName(s.linkName)) {
				s.try(path)
			}
		}
		return
	}
	paths := s.WithBuildID(s.ctx, s.id)
	for _, path := range paths {
		s.try(path)
	}
	if len(paths) == 0 {
		for _, place := range s.config.SymbolPaths {
			s.attempts = append(s.attempts, symbol.Attempt{Path: place, Role: s.role(), Outcome: symbol.NotInIndex})
		}
	}
}

func (s *search) onServer() {
	if s.config.Server == nil || s.id == "" {
		return
	}
	fetch := func(artifact string) {
		name := s.query.Name
		if name == "" && s.files.Debug != nil {
			name = s.files.Layout().Path
		}
		path, failures := s.config.Server.Fetch(s.ctx, s.id, artifact, BaseName(name))
		if s.attempts = append(s.attempts, failures...); path != "" {
			s.try(path)
		}
	}
	switch {
	case s.complete() || s.hasLines():
	case s.query.Thorough || s.query.Indexed == nil || !s.query.Indexed(s.id):
		fetch("debuginfo")
	default: // the file still has the variables, which an index lacks
		s.tryIfThere(s.config.Server.Kept(s.id, "debuginfo"))
	}
	if !s.complete() && s.lacksCode() {
		fetch("executable")
	}
}
