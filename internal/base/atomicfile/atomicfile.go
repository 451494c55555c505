// Package atomicfile writes a file so that it is either whole and new, or as it was.
package atomicfile

import (
	"bufio"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/profsym/profsym/internal/base/owner"
)

// ErrStream refuses to replace a device, a FIFO or an open descriptor such as /dev/stderr.
var ErrStream = errors.New("not a file that can be replaced")

// Options says who gets a file, and whether a link leads to it.
type Options struct {
	// Mode is the widest that the file gets. The umask narrows it, and so does the mode of a file that it replaces.
	Mode fs.FileMode
	// KeepMode lets a trusted file that is replaced keep its mode and owner instead.
	KeepMode bool
	// ForCaller gives the file to the caller of sudo.
	ForCaller bool
	// NoFollow replaces a link, or another user's FIFO, and does not write through it.
	NoFollow bool
}

// Write is [Options.Write] for an ordinary file: a link is followed, and an existing file's permissions are kept.
func Write(path string, write func(io.Writer) error) error {
	return Options{Mode: 0o666, KeepMode: true}.Write(path, write)
}

// Write calls write with a buffered temporary file beside path, and renames that once it is complete.
func (o Options) Write(path string, write func(io.Writer) error) error {
	target, old, err := o.locate(path)
	if err != nil {
		return err
	}
	folder, _ := filepath.Split(target)
	temporary := folder + ".profsym-" + rand.Text()[:12] + ".tmp"
	err = o.replace(target, temporary, old, write)
	if err != nil {
		_ = os.Remove(temporary) // it may never have been made
	}
	if failed, ok := errors.AsType[*fs.PathError](err); ok && failed.Path == temporary {
		failed.Path = path
	}
	return err
}

// locate returns the path to rename to, and the file that is there, if any.
func (o Options) locate(path string) (target string, old fs.FileInfo, err error) {
	stat := os.Stat
	if o.NoFollow {
		stat = os.Lstat
	}
	old, err = stat(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", nil, err
	}
	target, err = path, nil
	if !o.NoFollow {
		target, err = follow(path, old)
	}
	switch {
	case err != nil, old == nil, old.Mode().IsRegular():
	case old.Mode()&fs.ModeSymlink != 0, o.NoFollow && !owner.Trusted(old):
		old = nil
	default:
		err = ErrStream
	}
	if err != nil {
		return "", nil, &fs.PathError{Op: "write", Path: path, Err: err}
	}
	return target, old, nil
}

// follow returns where the links at the end of a path lead, even if nothing is there yet and old is nil.
// The folders are left to the system: /proc/PID/root does not lead where it says.
func follow(path string, old fs.FileInfo) (string, error) {
	const maxLinks = 40
	for range maxLinks {
		folder, _ := filepath.Split(path)
		clean := filepath.Clean(folder)
		if clean == "/dev/fd" || strings.HasPrefix(clean, "/proc/") && filepath.Base(clean) == "fd" {
			return "", ErrStream
		}
		link, err := os.Lstat(path)
		if err != nil || link.Mode()&fs.ModeSymlink == 0 {
			break
		}
		// In a user namespace, /dev/stderr belongs to nobody.
		if clean != "/dev" && !owner.MayFollow(link, old) {
			return "", owner.ErrPlanted
		}
		path, err = os.Readlink(path)
		if err != nil {
			return "", err
		}
		if !filepath.IsAbs(path) {
			path = folder + path
		}
	}
	return path, nil
}

// create makes the temporary file with its final mode and owner. Not every file system has either, so failing to set them is no error.
func (o Options) create(temporary string, old fs.FileInfo) (*os.File, error) {
	keep := o.KeepMode && old != nil && owner.Trusted(old)
	mode := o.Mode
	switch {
	case keep:
		mode = owner.Private
	case old != nil:
		mode &= old.Mode().Perm() | owner.Private
	}
	file, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return nil, err
	}
	if keep {
		if id, known := owner.Of(old); known {
			_ = file.Chown(id.User, id.Group)
		}
		_ = file.Chmod(old.Mode().Perm())
	} else if caller, underSudo := owner.SudoCaller(); underSudo && o.ForCaller {
		_ = file.Chown(caller.User, caller.Group)
	}
	return file, nil
}

func (o Options) replace(target, temporary string, old fs.FileInfo, write func(io.Writer) error) error {
	file, err := o.create(temporary, old)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := Buffered(file, write); err != nil {
		return err
	}
	if old != nil { // a crash must not trade the old file for one that never reached the disk
		if err := file.Sync(); err != nil {
			return err
		}
	}
	if err := file.Close(); err != nil {
		return err
	}
	return os.Rename(temporary, target)
}

// Buffered calls write with a buffer in front of a stream that cannot be replaced.
func Buffered(file io.Writer, write func(io.Writer) error) error {
	w := bufio.NewWriterSize(file, 256<<10)
	if err := write(w); err != nil {
		return err
	}
	return w.Flush()
}
