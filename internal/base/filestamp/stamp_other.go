//go:build !unix

package filestamp

import "os"

// Read returns the stamp of the file at a path, or zero if there is none.
func Read(path string) Stamp {
	info, err := os.Stat(path)
	if err != nil {
		return Stamp{}
	}
	return Stamp{Size: info.Size(), Modified: info.ModTime().UnixNano()}
}
