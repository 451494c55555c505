//go:build !unix

package mmap

import (
	"io"
	"os"
)

const nonBlocking = 0

func mapFile(file *os.File, size int) ([]byte, error) {
	data := make([]byte, size)
	_, err := io.ReadFull(io.NewSectionReader(file, 0, int64(size)), data)
	return data, err
}

func allocate(size int) ([]byte, error) { return make([]byte, size), nil }

func unmap([]byte) error { return nil }

// Release does nothing where files are read, not mapped.
func Release([]byte) {}
