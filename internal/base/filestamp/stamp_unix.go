//go:build unix

package filestamp

import "golang.org/x/sys/unix"

// Read returns the stamp of the file at a path, or zero if there is none.
// It has the inode's change time, which not even cp -p can keep.
func Read(path string) Stamp {
	var stat unix.Stat_t
	if unix.Stat(path, &stat) != nil {
		return Stamp{}
	}
	device := uint64(stat.Dev) //nolint:unconvert // it is narrower on macOS
	return Stamp{Device: device, Inode: stat.Ino, Size: stat.Size, Modified: stat.Mtim.Nano(), Changed: stat.Ctim.Nano()}
}
