package locate

import (
	"path"
	"strings"

	"github.com/profsym/profsym/internal/locate/host"
)

// BaseName returns the file name in a recorded path, without what the kernel or an archive added to it.
func BaseName(recorded string) string {
	name := strings.TrimSuffix(recorded, host.DeletedMark)
	return name[strings.LastIndexAny(name, `/\!`)+1:]
}

// IsWindowsName reports whether a file's extension is that of a Windows image or a PDB.
func IsWindowsName(name string) bool {
	switch strings.ToLower(path.Ext(name)) {
	case ".exe", ".dll", ".sys", ".pdb", ".pyd", ".ocx", ".cpl", ".drv", ".efi":
		return true
	}
	return false
}

// foldName returns a base name as the catalog knows it. Windows ignores case, so a recording may have any.
func foldName(name string) string {
	if IsWindowsName(name) {
		return strings.ToLower(name)
	}
	return name
}

// IsVDSO reports whether a recorded path is the kernel's or the loader's name for the vdso.
func IsVDSO(recorded string) bool {
	base := BaseName(recorded)
	return base == "[vdso]" || base == "linux-vdso.so.1"
}
