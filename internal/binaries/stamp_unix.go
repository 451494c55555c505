//go:build unix

package binaries

import "golang.org/x/sys/unix"

// readStamp returns the stamp of the file at a path, or zero if there is none.
// It has the inode's change time, which not even cp -p can keep.
func readStamp(path string) stamp {
	var stat unix.Stat_t
	if unix.Stat(path, &stat) != nil {
		return stamp{}
	}
	device := uint64(stat.Dev) //nolint:unconvert // it is narrower on macOS
	return stamp{device: device, inode: stat.Ino, size: stat.Size, modified: stat.Mtim.Nano(), changed: stat.Ctim.Nano()}
}
