//go:build unix && !linux

package mmap

func preferHugePages([]byte) {}
