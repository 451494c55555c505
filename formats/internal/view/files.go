package view

import (
	"path"
	"slices"
	"strings"
)

// ShortPaths returns for each path the fewest of its last parts that tell it from the others.
// Paths that differ only in spelling, such as a/../b.h and b.h, get the same.
func ShortPaths(paths []string) map[string]string {
	type entry struct {
		path  string
		parts []string // the last first
	}
	short := map[string]string{}
	var entries []entry
	for _, p := range paths {
		if _, known := short[p]; !known {
			short[p] = ""
			parts := strings.Split(cleanPath(p), "/")
			slices.Reverse(parts)
			entries = append(entries, entry{p, parts})
		}
	}
	// Sorting puts next to a path those that share most of its end.
	slices.SortFunc(entries, func(a, b entry) int { return slices.Compare(a.parts, b.parts) })
	for start, end := 0, 0; start < len(entries); start = end {
		parts := entries[start].parts
		for end < len(entries) && slices.Equal(entries[end].parts, parts) {
			end++
		}
		shared := 0
		if start > 0 {
			shared = sharedLength(parts, entries[start-1].parts)
		}
		if end < len(entries) {
			shared = max(shared, sharedLength(parts, entries[end].parts))
		}
		kept := slices.Clone(parts[:min(shared+1, len(parts))])
		slices.Reverse(kept)
		for _, e := range entries[start:end] {
			short[e.path] = strings.Join(kept, "/")
		}
	}
	return short
}

func sharedLength(a, b []string) int {
	n := 0
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}

// cleanPath gives one spelling to the paths by which compilation units reach a file.
func cleanPath(file string) string {
	if file == "" {
		return ""
	}
	// With -ffile-prefix-map=ROOT=. as Debian builds, a path from the root looks relative, and so
	// gets each unit's own DW_AT_comp_dir put before it: ./obj/osd/./src/log.h and ./obj/msg/./src/log.h.
	_, fromRoot, found := strings.Cut(file, "/./")
	if found && strings.HasPrefix(file, "./") && strings.Contains(fromRoot, "/") && !strings.HasPrefix(fromRoot, "../") {
		file = fromRoot
	}
	return path.Clean(strings.ReplaceAll(file, `\`, "/"))
}

// isCompilationUnit reports whether a file is named like one that a C compiler is given, not one that is included.
func isCompilationUnit(file string) bool {
	switch strings.ToLower(path.Ext(file)) {
	case ".c", ".cc", ".cpp", ".cxx", ".c++", ".m", ".mm":
		return true
	}
	return false
}
