package kernel

import (
	"cmp"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/profsym/profsym/kernel/internal/ko"
	"github.com/profsym/profsym/kernel/internal/unpack"
)

// moduleCandidates returns where a module's file may be, the likeliest first. Without a build ID
// the first that fits decides the build, so the recorded path goes before its namesakes, and a file
// that tells its release before a debug file that cannot.
func (j *job) moduleCandidates(m wantedModule) []candidate {
	index := j.modules.share(j.release, &moduleIndex{})
	index.mu.Lock()
	if index.inSymbolPaths == nil {
		j.indexModules(index)
	}
	inSymbolPaths, inTrees := index.inSymbolPaths[m.name], index.inRoot[m.name]
	index.mu.Unlock()

	var candidates []candidate
	for _, path := range inSymbolPaths {
		candidates = append(candidates, candidate{path: path})
	}
	root := j.finder.Config().Root
	plain, _ := unpack.TrimSuffix(m.recorded)
	if path.IsAbs(m.recorded) {
		slices.SortStableFunc(candidates, func(a, b candidate) int {
			return cmp.Compare(sharedFolders(b.path, plain), sharedFolders(a.path, plain))
		})
		candidates = append(candidates, inRoot(root, "/usr/lib/debug"+plain).usual(), inRoot(root, m.recorded).usual())
	} else if j.release != "" && len(inTrees) == 0 {
		candidates = append(candidates, inRoot(root, "/usr/lib/debug/lib/modules/"+j.release+"/"+m.name+".ko").usual())
	}
	for _, name := range inTrees {
		candidates = append(candidates, inRoot(root, name))
	}
	if len(candidates) == 0 {
		candidates = append(candidates, candidate{path: m.name + ".ko", err: fs.ErrNotExist, noteAbsence: true})
	}
	return candidates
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

// A moduleIndex has the module files that could be of one release, by module name.
// A file's name may have dashes where the module's has underscores, so it cannot be guessed.
type moduleIndex struct {
	mu            sync.Mutex
	inSymbolPaths map[string][]string // local paths
	inRoot        map[string][]string // paths inside the root
}

func (j *job) indexModules(index *moduleIndex) {
	var inTrees []string
	if j.release != "" {
		seen := map[string]bool{}
		for _, parent := range []string{"/usr/lib/debug/lib/modules/", "/usr/lib/debug/usr/lib/modules/", "/lib/modules/", "/usr/lib/modules/"} {
			top, err := j.finder.Config().Root.Resolve(parent + j.release)
			if err == nil {
				top, err = filepath.EvalSymlinks(top)
			}
			if err == nil && !seen[top] {
				seen[top] = true
				inTrees = append(inTrees, j.filesUnder(top, parent+j.release)...)
			}
		}
	}
	inSymbolPaths := j.finder.All(j.ctx)
	if j.ctx.Err() == nil {
		index.inSymbolPaths, index.inRoot = j.byModuleName(inSymbolPaths), j.byModuleName(inTrees)
	}
}

// filesUnder lists a tree under another name for its top. It follows no link: one leads to the kernel's sources.
func (j *job) filesUnder(top, as string) []string {
	var files []string
	_ = filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() { // what cannot be read is passed over
			files = append(files, as+filepath.ToSlash(path[len(top):]))
		}
		return j.ctx.Err()
	})
	return files
}

func (j *job) byModuleName(paths []string) map[string][]string {
	byName := map[string][]string{}
	for _, path := range paths {
		if ko.IsFileName(path) {
			byName[ko.Name(path)] = append(byName[ko.Name(path)], path)
		}
	}
	rank := func(path string) (rank int) {
		for _, worse := range []bool{
			j.release != "" && !j.namesRelease(path),
			strings.HasSuffix(path, ".debug"),
			!strings.Contains(filepath.ToSlash(path), "/updates/"), // modprobe prefers these
		} {
			if rank *= 2; worse {
				rank++
			}
		}
		return rank
	}
	for _, namesakes := range byName {
		slices.SortStableFunc(namesakes, func(a, b string) int { return cmp.Compare(rank(a), rank(b)) })
	}
	return byName
}
