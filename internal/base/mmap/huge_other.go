//go:build !linux

package mmap

func preferHugePages([]byte) {}

// Populate does nothing here.
func Populate([]byte) {}
