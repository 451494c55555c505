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

// Write calls write with a buffered temporary file beside path, and renames that once it is complete.
// A link is followed and an existing file's permissions are kept. A device or FIFO is written in place.
func Write(path string, write func(io.Writer) error) error {
	old, err := os.Stat(path)
	if err == nil && (!old.Mode().IsRegular() || strings.HasPrefix(path, "/dev/fd/") || strings.HasPrefix(path, "/proc/")) {
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
		if err != nil {
			return err
		}
		return errors.Join(Buffered(file, write), file.Close())
	}
	target := path
	if linked, err := filepath.EvalSymlinks(path); err == nil {
		target = linked
	}
	temporary := filepath.Join(filepath.Dir(target), ".profsym-"+rand.Text()[:12]+".tmp")
	if err = replace(target, temporary, old, write); err != nil {
		_ = os.Remove(temporary) // it may never have been made
	}
	if failed, ok := errors.AsType[*fs.PathError](err); ok && failed.Path == temporary {
		failed.Path = path
	}
	return err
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
