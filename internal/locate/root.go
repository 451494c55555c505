package locate

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// A Root is a folder that stands for the root of another file system. The empty Root is this machine's.
type Root string

// NoRoot is a root without files. No folder has this name.
const NoRoot Root = "\x00"

// maxLinks is how many links Linux follows in one path.
const maxLinks = 40

// Resolve returns the local path of a path inside the root. Neither ".." nor a link leads out:
// they mean what they would to a process confined there. After an error the path is good only to show.
func (r Root) Resolve(name string) (string, error) {
	if r == "" {
		return filepath.FromSlash(name), nil
	}
	if r == NoRoot {
		return name, fs.ErrNotExist
	}
	inside, rest := "/", name
	for links := 0; rest != ""; {
		var part string
		part, rest, _ = strings.Cut(rest, "/")
		next := path.Join(inside, part)
		if part == "" || part == "." || part == ".." {
			inside = next
			continue
		}
		if !filepath.IsLocal(part) || filepath.Base(part) != part { // Windows has more separators
			return under(string(r), name), fs.ErrNotExist
		}
		info, err := os.Lstat(under(string(r), next))
		if err != nil {
			return under(string(r), name), err
		}
		if info.Mode()&fs.ModeSymlink == 0 {
			inside = next
			continue
		}
		links++
		if links > maxLinks {
			return under(string(r), name), errors.New("too many levels of symbolic links")
		}
		target, err := os.Readlink(under(string(r), next))
		if err != nil {
			return under(string(r), name), err
		}
		target = filepath.ToSlash(target)
		if path.IsAbs(target) {
			inside = "/"
		}
		rest = target + "/" + rest
	}
	return under(string(r), inside), nil
}

// Candidate returns the place of a path inside the root.
func (r Root) Candidate(name string) Candidate {
	path, err := r.Resolve(name)
	return Candidate{Path: path, Err: err}
}

// Usual is Candidate for a place where a file is expected.
func (r Root) Usual(name string) Candidate {
	c := r.Candidate(name)
	c.Usual = true
	return c
}

// inside returns the path by which the root knows a local file, if the file lies in it.
func (r Root) inside(local string) (string, bool) {
	local, err := filepath.Abs(local)
	if err != nil || r == "" {
		return filepath.ToSlash(local), err == nil
	}
	root, _ := filepath.Abs(string(r))
	relative, err := filepath.Rel(root, local)
	return "/" + filepath.ToSlash(relative), err == nil && filepath.IsLocal(relative)
}

// under joins a folder and a path from an input, which cannot climb out of it.
func under(folder, name string) string {
	return filepath.Join(folder, filepath.FromSlash(path.Clean("/"+strings.ReplaceAll(name, `\`, "/"))))
}
