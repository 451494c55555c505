//go:build unix

package mmap

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

const nonBlocking = unix.O_NONBLOCK

func mapFile(file *os.File, size int) ([]byte, error) {
	return unix.Mmap(int(file.Fd()), 0, size, unix.PROT_READ, unix.MAP_PRIVATE)
}

func allocate(size int) ([]byte, error) {
	data, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err == nil {
		preferHugePages(data)
	}
	return data, err
}

func unmap(data []byte) error { return unix.Munmap(data) }

// Release takes the whole pages within part, a piece of a mapped file, out of this process's
// resident memory. They are read again if they are touched again.
func Release(part []byte) {
	page := os.Getpagesize()
	skip := int(-uintptr(unsafe.Pointer(unsafe.SliceData(part))) & uintptr(page-1))
	if size := (len(part) - skip) &^ (page - 1); size > 0 {
		_ = unix.Madvise(part[skip:skip+size], unix.MADV_DONTNEED) // only advice
	}
}
