// Package spool provides scratch files that do not outlive the process.
package spool

import "os"

// A File is a scratch file in the temporary folder.
type File struct {
	*os.File
	named bool
}

// Create makes an empty scratch file. Where the system allows, it loses its name at once,
// so that not even a killed process leaves it behind.
func Create() (*File, error) {
	file, err := os.CreateTemp("", "profsym-")
	if err != nil {
		return nil, err
	}
	return &File{File: file, named: os.Remove(file.Name()) != nil}, nil
}

// Close closes and removes the file.
func (f *File) Close() error {
	err := f.File.Close()
	if f.named {
		return os.Remove(f.Name())
	}
	return err
}
