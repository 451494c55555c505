package mmap

import "golang.org/x/sys/unix"

// preferHugePages spares a large buffer most of its page faults.
func preferHugePages(data []byte) {
	if len(data) >= 4<<20 {
		_ = unix.Madvise(data, unix.MADV_HUGEPAGE) // only advice
	}
}

// Populate has the system provide the pages of a part of what [Allocate] gave, which begins at a page.
func Populate(part []byte) {
	_ = unix.Madvise(part, unix.MADV_POPULATE_WRITE) // only advice
}
