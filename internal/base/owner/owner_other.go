//go:build !unix

package owner

import "io/fs"

// Of returns the owner of a file, if the system tells.
func Of(fs.FileInfo) (ID, bool) { return ID{}, false }
