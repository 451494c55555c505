package kernel

import (
	"cmp"
	"iter"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/profsym/profsym/internal/base/compression"
)

// moduleCandidates yields where a module's file may be, the likeliest first. Without a build ID
// the first that fits decides the build, so the recorded path goes before its namesakes, and a file
// that tells its release before a debug file that cannot.
func (j *job) moduleCandidates(m wantedModule) iter.Seq[candidate] {
	return func(yield func(candidate) bool) {
		for _, places := range []func(wantedModule) []candidate{j.moduleInSymbolPaths, j.moduleAsRecorded, j.moduleAsInstalled} {
			for _, c := range places(m) {
				if !yield(c) {
					return
				}
			}
		}
	}
}

func (j *job) moduleInSymbolPaths(m wantedModule) (candidates []candidate) {
	for _, path := range j.likeliestFirst(j.inSymbolPaths().modules[m.name]) {
		candidates = append(candidates, at(path))
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int {
		return cmp.Compare(sharedFolders(b.Path, m.recorded), sharedFolders(a.Path, m.recorded))
	})
	return candidates
}

func (j *job) moduleAsRecorded(m wantedModule) []candidate {
	if !path.IsAbs(m.recorded) {
		return nil
	}
	root := j.finder.Config().Root
	plain, _ := compression.TrimEnding(m.recorded)
	recorded := inRoot(root, m.recorded).usual()
	recorded.anyRelease = strings.Contains(plain, "/weak-updates/") && j.namesRelease(plain)
	return []candidate{inRoot(root, "/usr/lib/debug"+plain).usual(), recorded}
}

func (j *job) moduleAsInstalled(m wantedModule) (candidates []candidate) {
	root, hasPath := j.finder.Config().Root, path.IsAbs(m.recorded)
	for _, name := range j.likeliestFirst(j.installed().modules[m.name]) {
		// A namesake in another folder is the module that this one replaced.
		if !hasPath || m.id != "" || sharedFolders(name, m.recorded) > 0 {
			candidates = append(candidates, inRoot(root, name))
		}
	}
	if !hasPath && len(candidates) == 0 {
		return []candidate{absent(m.name + ".ko")}
	}
	return candidates
}

func (j *job) likeliestFirst(namesakes []string) []string {
	rank := func(path string) (rank int) {
		for _, worse := range []bool{
			!j.namesRelease(path),
			strings.HasSuffix(path, ".debug"),
			!strings.Contains(filepath.ToSlash(path), "/updates/"), // modprobe prefers these
		} {
			if rank *= 2; worse {
				rank++
			}
		}
		return rank
	}
	return slices.SortedStableFunc(slices.Values(namesakes), func(a, b string) int { return cmp.Compare(rank(a), rank(b)) })
}

// sharedFolders counts the folders, from the innermost outward, that two paths have in common.
func sharedFolders(local, recorded string) int {
	a, b := strings.Split(filepath.ToSlash(local), "/"), strings.Split(recorded, "/")
	n := 0
	for n+2 <= min(len(a), len(b)) && a[len(a)-2-n] == b[len(b)-2-n] {
		n++
	}
	return n
}
