package kernel

import (
	"context"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/profsym/profsym/internal/base/compression"
	"github.com/profsym/profsym/internal/binaries"
	"github.com/profsym/profsym/internal/locate"
	"github.com/profsym/profsym/kernel/internal/ko"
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
		name, _ := compression.TrimEnding(filepath.Base(path))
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

func (listing) Size() int64  { return 0 }
func (listing) Close() error { return nil }

// sharedListing returns a listing that requests share for a while. It is empty if the context ends.
func (j *job) sharedListing(name string, paths func(context.Context) []string) listing {
	key := binaries.Key{Kind: "kernel files", Name: name}
	l, _ := binaries.Borrow(j.ctx, j.lease, key, func(ctx context.Context, parts *binaries.Lease) (listing, error) {
		parts.ExpireIn(locate.MissLifetime)
		return newListing(paths(ctx)), nil
	})
	return l
}

// inSymbolPaths lists the symbol paths, by local paths.
func (j *job) inSymbolPaths() listing {
	return j.sharedListing("", j.finder.All)
}

// installed lists the release's module trees, by paths inside the root.
func (j *job) installed() listing {
	if j.release == "" {
		return listing{}
	}
	return j.sharedListing(j.release, func(ctx context.Context) []string {
		var paths []string
		seen := map[string]bool{}
		for _, parent := range []string{"/usr/lib/debug/lib/modules/", "/usr/lib/debug/usr/lib/modules/", "/lib/modules/", "/usr/lib/modules/"} {
			top, err := j.finder.Config().Root.Resolve(parent + j.release)
			if err == nil {
				top, err = filepath.EvalSymlinks(top)
			}
			if err == nil && !seen[top] {
				seen[top] = true
				paths = append(paths, filesUnder(ctx, top, parent+j.release)...)
			}
		}
		return paths
	})
}

// filesUnder lists a module tree under another name for its top, without the kernel's sources.
func filesUnder(ctx context.Context, top, as string) []string {
	var files []string
	_ = filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		switch inside := filepath.ToSlash(path[len(top):]); {
		case err != nil: // what cannot be read is passed over
		case !entry.IsDir():
			files = append(files, as+inside)
		case inside == "/build", inside == "/source":
			return fs.SkipDir
		}
		return ctx.Err()
	})
	return files
}
