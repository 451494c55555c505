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
)

// ErrStream refuses to replace a device, a FIFO or an open descriptor such as /dev/stderr.
var ErrStream = errors.New("not a file that can be replaced")

// Write calls write with a buffered temporary file beside path, and renames that once it is complete.
// A link is followed and an existing file's permissions are kept.
func Write(path string, write func(io.Writer) error) error {
	old, err := os.Stat(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	target, isDescriptor := follow(path)
	if isDescriptor || old != nil && !old.Mode().IsRegular() {
		return &fs.PathError{Op: "write", Path: path, Err: ErrStream}
	}
	folder, _ := filepath.Split(target)
	temporary := folder + ".profsym-" + rand.Text()[:12] + ".tmp"
	if err = replace(target, temporary, old, write); err != nil {
		_ = os.Remove(temporary) // it may never have been made
	}
	if failed, ok := errors.AsType[*fs.PathError](err); ok && failed.Path == temporary {
		failed.Path = path
	}
	return err
}

// follow returns where the links at the end of a path lead, even if nothing is there yet.
// The folders are left to the system: /proc/PID/root does not lead where it says.
func follow(path string) (target string, isDescriptor bool) {
	const maxLinks = 40
	for range maxLinks {
		folder, _ := filepath.Split(path)
		if clean := filepath.Clean(folder); clean == "/dev/fd" || strings.HasPrefix(clean, "/proc/") && filepath.Base(clean) == "fd" {
			return path, true
		}
		next, err := os.Readlink(path)
		if err != nil {
			break
		}
		if path = next; !filepath.IsAbs(next) {
			path = folder + next
		}
	}
	return path, false
}

func replace(target, temporary string, old fs.FileInfo, write func(io.Writer) error) error {
	file, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	defer file.Close()
	if old != nil {
		_ = file.Chmod(old.Mode().Perm()) // not every file system has permissions
	}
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
