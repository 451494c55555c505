//go:build !unix

package binaries

import "os"

// readStamp returns the stamp of the file at a path, or zero if there is none.
func readStamp(path string) stamp {
	info, err := os.Stat(path)
	if err != nil {
		return stamp{}
	}
	return stamp{size: info.Size(), modified: info.ModTime().UnixNano()}
}
