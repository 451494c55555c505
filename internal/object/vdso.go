package object

import (
	"fmt"
	"io/fs"
	"os"
	"strings"
)

// OwnVDSO is the path under which [Open] gives the vdso of the running kernel.
const OwnVDSO = "[vdso]"

// ReadOwnVDSO returns a copy of that vdso.
func ReadOwnVDSO() ([]byte, error) {
	maps, err := os.ReadFile("/proc/self/maps")
	if err != nil {
		return nil, err
	}
	for line := range strings.Lines(string(maps)) {
		if !strings.HasSuffix(line, " [vdso]\n") {
			continue
		}
		var start, end int64
		if _, err := fmt.Sscanf(line, "%x-%x", &start, &end); err != nil {
			return nil, err
		}
		memory, err := os.Open("/proc/self/mem")
		if err != nil {
			return nil, err
		}
		image := make([]byte, end-start)
		_, err = memory.ReadAt(image, start)
		memory.Close()
		return image, err
	}
	return nil, fs.ErrNotExist
}
