package locate

import (
	"strings"

	"github.com/profsym/profsym/internal/locate/host"
)

// BaseName returns the file name in a recorded path, without what the kernel or an archive added to it.
func BaseName(recorded string) string {
	name := strings.TrimSuffix(recorded, host.DeletedMark)
	return name[strings.LastIndexAny(name, `/\!`)+1:]
}

// IsVDSO reports whether a recorded path is the kernel's or the loader's name for the vdso.
func IsVDSO(recorded string) bool {
	base := BaseName(recorded)
	return base == "[vdso]" || base == "linux-vdso.so.1"
}
