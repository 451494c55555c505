package kernel

import (
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/profsym/profsym/internal/locate"
)

// A candidate is a place where a file may be.
type candidate struct {
	locate.Candidate
	given      bool // the user named it
	anyRelease bool // the kernel loads it although it was built for an earlier release
}

func at(path string) candidate { return candidate{Candidate: locate.Candidate{Path: path}} }

func inRoot(root locate.Root, name string) candidate {
	return candidate{Candidate: root.Candidate(name)}
}

// absent stands for a file that has no place to be looked for.
func absent(name string) candidate {
	return candidate{Candidate: locate.Candidate{Path: name, Err: fs.ErrNotExist, Usual: true}}
}

func (c candidate) usual() candidate {
	c.Usual = true
	return c
}

// namesRelease reports whether a folder or file in a path is named after the recorded release.
func (j *job) namesRelease(path string) bool {
	if j.release == "" {
		return false
	}
	for part := range strings.SplitSeq(filepath.ToSlash(path), "/") {
		if part = strings.TrimSuffix(part, ".debug"); part == j.release || strings.HasSuffix(part, "-"+j.release) {
			return true
		}
	}
	return false
}
