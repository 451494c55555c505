package kernel

import (
	"io/fs"
	"path/filepath"
	"strings"
	"sync"

	"github.com/profsym/profsym/kernel/internal/ko"
	"github.com/profsym/profsym/kernel/internal/unpack"
)

// A listing has the files of some folders that are named like a kernel's. It does not change.
type listing struct {
	kernels, lists []string
	// By module name. A file's name may have dashes where the module's has underscores, so it cannot be guessed.
	modules map[string][]string
}

func newListing(paths []string) listing {
	l := listing{modules: map[string][]string{}}
	for _, path := range paths {
		name, _ := unpack.TrimSuffix(filepath.Base(path))
		name = strings.TrimSuffix(strings.TrimSuffix(name, ".debug"), ".unstripped")
		switch folder := filepath.Base(filepath.Dir(path)); {
		case folder == "scripts" && name == "kallsyms", name == "vmlinux-gdb.py": // a build tree's tools
		case folder == savedFolder, name == "kallsyms", name == "kallsyms.txt", name == "System.map", strings.HasPrefix(name, "System.map-"):
			l.lists = append(l.lists, path)
		case name == "vmlinux", strings.HasPrefix(name, "vmlinux-"):
			l.kernels = append(l.kernels, path)
		case ko.IsFileName(path):
			l.modules[ko.Name(path)] = append(l.modules[ko.Name(path)], path)
		}
	}
	return l
}

// A sharedListing is made by the first request that needs it and is not cancelled.
type sharedListing struct {
	mu sync.Mutex
	listing
}

func (j *job) sharedListing(key string, paths func() []string) listing {
	shared := j.listings.share(key, &sharedListing{})
	shared.mu.Lock()
	defer shared.mu.Unlock()
	if shared.modules == nil {
		if all := paths(); j.ctx.Err() == nil {
			shared.listing = newListing(all)
		}
	}
	return shared.listing
}

// inSymbolPaths lists the symbol paths, by local paths.
func (j *job) inSymbolPaths() listing {
	return j.sharedListing("", func() []string { return j.finder.All(j.ctx) })
}

// installed lists the release's module trees, by paths inside the root.
func (j *job) installed() listing {
	if j.release == "" {
		return listing{}
	}
	return j.sharedListing(j.release, func() []string {
		var paths []string
		seen := map[string]bool{}
		for _, parent := range []string{"/usr/lib/debug/lib/modules/", "/usr/lib/debug/usr/lib/modules/", "/lib/modules/", "/usr/lib/modules/"} {
			top, err := j.finder.Config().Root.Resolve(parent + j.release)
			if err == nil {
				top, err = filepath.EvalSymlinks(top)
			}
			if err == nil && !seen[top] {
				seen[top] = true
				paths = append(paths, j.filesUnder(top, parent+j.release)...)
			}
		}
		return paths
	})
}

// filesUnder lists a module tree under another name for its top, without the kernel's sources.
func (j *job) filesUnder(top, as string) []string {
	var files []string
	_ = filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		switch inside := filepath.ToSlash(path[len(top):]); {
		case err != nil: // what cannot be read is passed over
		case !entry.IsDir():
			files = append(files, as+inside)
		case inside == "/build", inside == "/source":
			return fs.SkipDir
		}
		return j.ctx.Err()
	})
	return files
}
