package kernel

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/profsym/profsym/internal/locate"
	"github.com/profsym/profsym/symbol"
)

// A candidate is a place where a file may be.
type candidate struct {
	path        string
	err         error // why the path is good only to show
	noteAbsence bool  // the place is a usual one, so that finding nothing there is worth an attempt
	given       bool  // the user named it
	anyRelease  bool  // the kernel loads it although it was built for an earlier release
}

func inRoot(root locate.Root, name string) candidate {
	path, err := root.Resolve(name)
	return candidate{path: path, err: err}
}

func (c candidate) usual() candidate {
	c.noteAbsence = true
	return c
}

// present reports whether there is something to open at a candidate's place.
func (j *job) present(c candidate, role symbol.Role) bool {
	err := c.err
	if err == nil {
		var info fs.FileInfo
		if info, err = os.Stat(c.path); err == nil && info.IsDir() && !c.given {
			err = fs.ErrNotExist
		}
	}
	if err == nil {
		return true
	}
	if attempt := locate.Failure(c.path, role, err); c.noteAbsence || attempt.Outcome != symbol.FileNotFound {
		j.record(attempt)
	}
	return false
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
