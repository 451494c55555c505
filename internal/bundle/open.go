package bundle

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/profsym/profsym/internal/base/mmap"
	"github.com/profsym/profsym/internal/base/owner"
	"github.com/profsym/profsym/symbol"
)

// Bundles are made as root and then given away. So a file is opened here only if no other user can
// have put a link in its place, which would copy any file of the machine into the bundle.

// openFile opens a file that symbolizing used in some role.
func openFile(path string, role symbol.Role) (*os.File, error) {
	if root, inside, ok := cutProcessRoot(path); ok {
		return openInRoot(root, inside)
	}
	if strings.HasPrefix(path, "/proc/") { // the kernel makes these links
		file, _, err := mmap.OpenRegular(path)
		return file, err
	}
	return openThrough(path, func(linkPath string, link, target fs.FileInfo) bool {
		// Nothing in a perf map shows that it is one, and runtimes write no links.
		return owner.MayFollow(link, target) && (role != symbol.RoleJIT || !inPublicFolder(linkPath))
	})
}

// openInputPart opens a file in a folder of perf record --threads. perf writes no links there, and
// the owner of one proves nothing: whoever unpacks a folder that was sent to them owns its links.
func openInputPart(path string) (*os.File, error) {
	return openThrough(path, func(string, fs.FileInfo, fs.FileInfo) bool { return false })
}

// openThrough opens a regular file if mayFollow allows each link at the end of its path.
// The links are read after the file is open, and must lead to that file, so that swapping one gains nothing.
func openThrough(path string, mayFollow func(linkPath string, link, target fs.FileInfo) bool) (*os.File, error) {
	file, _, err := mmap.OpenRegular(path)
	if err != nil {
		return nil, err
	}
	opened, err := file.Stat()
	if err == nil {
		err = checkLinks(path, opened, mayFollow)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

func checkLinks(path string, opened fs.FileInfo, mayFollow func(linkPath string, link, target fs.FileInfo) bool) error {
	const maxLinks = 40
	at := path
	for range maxLinks {
		info, err := os.Lstat(at)
		if err != nil {
			return err
		}
		if os.SameFile(info, opened) {
			return nil
		}
		next, err := os.Readlink(at)
		if err != nil || !mayFollow(at, info, opened) {
			break
		}
		if !filepath.IsAbs(next) {
			folder, _ := filepath.Split(at) // not cleaned, since a folder in it may be a link too
			next = folder + next
		}
		at = next
	}
	return &fs.PathError{Op: "open", Path: path, Err: owner.ErrPlanted}
}

func inPublicFolder(path string) bool {
	folder, _ := filepath.Split(path)
	info, err := os.Stat(folder + ".")
	return err != nil || info.Mode()&0o002 != 0
}

// cutProcessRoot splits /proc/PID/root/PATH, under which a container controls every link.
func cutProcessRoot(path string) (root, inside string, ok bool) {
	parts := strings.SplitN(path, "/", 5)
	if len(parts) < 5 || parts[0] != "" || parts[1] != "proc" || parts[3] != "root" {
		return "", "", false
	}
	return strings.Join(parts[:4], "/"), parts[4], true
}

func openInRoot(folder, inside string) (*os.File, error) {
	root, err := os.OpenRoot(folder)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	info, err := root.Stat(inside)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, &fs.PathError{Op: "open", Path: folder + "/" + inside, Err: mmap.ErrNotRegular}
	}
	return root.OpenFile(inside, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}
