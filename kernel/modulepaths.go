package kernel

import (
	"cmp"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/profsym/profsym/kernel/internal/unpack"
)

// moduleCandidates returns where a module's file may be, the likeliest first. Without a build ID
// the first that fits decides the build, so the recorded path goes before its namesakes, and a file
// that tells its release before a debug file that cannot.
func (j *job) moduleCandidates(m wantedModule) []candidate {
	var candidates []candidate
	for _, path := range j.likeliestFirst(j.inSymbolPaths().modules[m.name]) {
		candidates = append(candidates, candidate{path: path})
	}
	root, installed := j.finder.Config().Root, j.likeliestFirst(j.installed().modules[m.name])
	if plain, _ := unpack.TrimSuffix(m.recorded); path.IsAbs(plain) {
		slices.SortStableFunc(candidates, func(a, b candidate) int {
			return cmp.Compare(sharedFolders(b.path, plain), sharedFolders(a.path, plain))
		})
		recorded := inRoot(root, m.recorded).usual()
		recorded.anyRelease = strings.Contains(plain, "/weak-updates/") && j.namesRelease(plain)
		candidates = append(candidates, inRoot(root, "/usr/lib/debug"+plain).usual(), recorded)
		// A namesake in another folder is the module that this one replaced.
		installed = slices.DeleteFunc(installed, func(name string) bool { return m.id == "" && sharedFolders(name, plain) == 0 })
	} else if j.release != "" && len(installed) == 0 {
		candidates = append(candidates, inRoot(root, "/usr/lib/debug/lib/modules/"+j.release+"/"+m.name+".ko").usual())
	}
	for _, name := range installed {
		candidates = append(candidates, inRoot(root, name))
	}
	if len(candidates) == 0 {
		candidates = append(candidates, candidate{path: m.name + ".ko", err: fs.ErrNotExist, noteAbsence: true})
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
