//go:build unix

package owner

import (
	"io/fs"
	"syscall"
)

// Of returns the owner of a file, if the system tells.
func Of(file fs.FileInfo) (ID, bool) {
	stat, ok := file.Sys().(*syscall.Stat_t)
	if !ok {
		return ID{}, false
	}
	return ID{int(stat.Uid), int(stat.Gid)}, true
}
