// Package mmap maps files and large buffers outside the garbage-collected heap.
package mmap

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime/debug"
)

// ErrNotRegular refuses a FIFO, device, socket or folder where a file was named.
var ErrNotRegular = errors.New("not a regular file")

// ErrShrunk reports that a mapped file was cut short, or its disk failed, while it was read.
var ErrShrunk = errors.New("the file changed or became unreadable while it was in use")

// OpenRegular opens a file for reading only if it is a regular one. Paths from an input go through
// here, since merely opening a FIFO blocks and opening a device may act on it.
func OpenRegular(path string) (*os.File, fs.FileInfo, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, nil, &fs.PathError{Op: "open", Path: path, Err: ErrNotRegular}
	}
	file, err := os.OpenFile(path, os.O_RDONLY|nonBlocking, 0)
	return file, info, err
}

// A Region is mapped memory. Its bytes are valid until Close.
type Region struct {
	Data []byte
}

// Open maps a whole regular file, read-only. Read it under [Guard].
func Open(path string) (*Region, fs.FileInfo, error) {
	file, info, err := OpenRegular(path)
	if err != nil {
		return nil, nil, err
	}
	defer file.Close()
	region, err := Map(file, info.Size())
	return region, info, err
}

// Map maps the first size bytes of a file, which may be closed afterwards.
func Map(file *os.File, size int64) (*Region, error) {
	if size == 0 {
		return &Region{}, nil
	}
	if int64(int(size)) != size {
		return nil, fmt.Errorf("%s: too large to map on this machine", file.Name())
	}
	data, err := mapFile(file, int(size))
	if err != nil {
		return nil, &fs.PathError{Op: "map", Path: file.Name(), Err: err}
	}
	return &Region{data}, nil
}

// Allocate returns zeroed, writable memory that costs nothing until it is touched.
func Allocate(size uint64) (*Region, error) {
	if size == 0 {
		return &Region{}, nil
	}
	if int(size) < 0 || uint64(int(size)) != size {
		return nil, fmt.Errorf("cannot allocate %d bytes", size)
	}
	data, err := allocate(int(size))
	if err != nil {
		return nil, fmt.Errorf("cannot allocate %d bytes: %w", size, err)
	}
	return &Region{data}, nil
}

// Close unmaps the region.
func (r *Region) Close() error {
	data := r.Data
	if r.Data = nil; data == nil {
		return nil
	}
	return unmap(data)
}

// Guard runs read, turning a fault in mapped memory into [ErrShrunk].
// It covers the calling goroutine only.
func Guard(read func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			if _, fault := cause.(interface{ Addr() uintptr }); !fault {
				panic(cause)
			}
			err = ErrShrunk
		}
	}()
	return read()
}
