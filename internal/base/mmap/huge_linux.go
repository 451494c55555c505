package mmap

import "golang.org/x/sys/unix"

// preferHugePages spares a large buffer most of its page faults.
func preferHugePages(data []byte) {
	if len(data) >= 4<<20 {
		_ = unix.Madvise(data, unix.MADV_HUGEPAGE) // only advice
	}
}
