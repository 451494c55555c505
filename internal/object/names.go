package object

import (
	"path"
	"strings"
)

// IsWindowsName reports whether a file's extension is that of a Windows image or a PDB.
func IsWindowsName(name string) bool {
	switch strings.ToLower(path.Ext(name)) {
	case ".exe", ".dll", ".sys", ".pdb", ".pyd", ".ocx", ".cpl", ".drv", ".efi":
		return true
	}
	return false
}

// FoldName returns a base name in the form in which it is compared. Windows ignores case, so a recording may have any.
func FoldName(name string) string {
	if IsWindowsName(name) {
		return strings.ToLower(name)
	}
	return name
}
