//go:build unix

package cache

import (
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// inherit gives a new file its mode, and its folder's owner and group as far as this user may.
// Errors are ignored, since not every file system has them.
func inherit(file *os.File, folder fs.FileInfo, mode fs.FileMode) {
	if owner, ok := folder.Sys().(*syscall.Stat_t); ok {
		_ = file.Chown(-1, int(owner.Gid))
		defer func() { _ = file.Chown(int(owner.Uid), -1) }() // so that sudo does not lock a user out of their cache
	}
	_ = file.Chmod(mode)
}

// inheritFolder makes a new folder like its parent.
func inheritFolder(path string, parent fs.FileInfo) {
	folder, err := os.OpenFile(path, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
	if err != nil {
		return
	}
	defer folder.Close()
	inherit(folder, parent, parent.Mode())
}

// Touch marks a file as just used.
func Touch(path string) {
	_ = unix.Utimes(path, nil) // unlike a given time, "now" can be set on another user's file
}
