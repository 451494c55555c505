// Package owner tells the user's files from those of others, also under sudo.
// On a system without numeric owners every file counts as the user's.
package owner

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
)

// An ID is the user and the group that a file belongs to.
type ID struct{ User, Group int }

// SudoCaller returns who ran this program through sudo, if anyone did.
func SudoCaller() (ID, bool) {
	user, userErr := strconv.Atoi(os.Getenv("SUDO_UID"))
	group, groupErr := strconv.Atoi(os.Getenv("SUDO_GID"))
	return ID{user, group}, os.Geteuid() == 0 && userErr == nil && groupErr == nil
}

// IsSudoCallers reports whether a path, or the nearest folder above it that exists, belongs to another user who called sudo.
func IsSudoCallers(path string) bool {
	caller, underSudo := SudoCaller()
	if !underSudo || caller.User == 0 {
		return false
	}
	info, err := os.Stat(path)
	if err != nil {
		return filepath.Dir(path) != path && IsSudoCallers(filepath.Dir(path))
	}
	id, known := Of(info)
	return known && id.User == caller.User
}

// Trusted reports whether a file belongs to the user, to the caller of sudo or to root.
func Trusted(file fs.FileInfo) bool {
	id, known := Of(file)
	caller, underSudo := SudoCaller()
	return !known || id.User == 0 || id.User == os.Geteuid() || underSudo && id.User == caller.User
}

// ErrPlanted refuses a link through which another user could make this one read or write a file.
var ErrPlanted = errors.New("a link that another user could have planted")

// MayFollow reports whether a link is safe to follow: it is trusted, or leads to a file of its own owner.
// The target is nil if it does not exist.
func MayFollow(link, target fs.FileInfo) bool {
	if Trusted(link) {
		return true
	}
	if target == nil {
		return false
	}
	linkID, _ := Of(link)
	targetID, _ := Of(target)
	return linkID.User == targetID.User
}

// Private is the mode of a file that is for its owner alone.
const Private fs.FileMode = 0o600

// NoWiderThan returns the widest mode that lets nobody read or write a new file who may not do so with source.
// What comes from a pipe or a device is private.
func NoWiderThan(source fs.FileInfo) fs.FileMode {
	if !source.Mode().IsRegular() && !source.IsDir() {
		return Private
	}
	mode := source.Mode().Perm()
	group := os.Getegid()
	if caller, underSudo := SudoCaller(); underSudo {
		group = caller.Group
	}
	if id, known := Of(source); known && id.Group != group { // the new file's group then has only the rights of others
		mode &= 0o707 | mode&0o007<<3
	}
	return Private | mode&0o066
}
