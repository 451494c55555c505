// Package filestamp tells the versions of a file apart without reading it.
package filestamp

// A Stamp changes when a file is written or replaced.
type Stamp struct {
	Device, Inode           uint64
	Size, Modified, Changed int64
}
