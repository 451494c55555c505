//go:build !unix

package cache

import (
	"io/fs"
	"os"
	"time"
)

// Windows passes a folder's access rights on by itself.
func inherit(*os.File, fs.FileInfo, fs.FileMode) {}
func inheritFolder(string, fs.FileInfo)          {}

// Touch marks a file as just used.
func Touch(path string) { _ = os.Chtimes(path, time.Time{}, time.Now()) }
