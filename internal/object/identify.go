package object

import (
	"bytes"
	"io"
	"os"
	"syscall"

	"github.com/profsym/profsym/symbol"
)

// HeadSize is the scratch memory that [Identify] needs.
const HeadSize = 4096

// Identify returns the build IDs of a file, one for each slice, and none if it is no object file.
// Most files tell within their first bytes, and are not mapped.
func Identify(path string, head []byte) []symbol.BuildID {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	return IdentifyRegular(path, head)
}

// IdentifyRegular is [Identify] for a file that its folder has just listed as a regular one.
func IdentifyRegular(path string, head []byte) []symbol.BuildID {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	n, _ := io.ReadFull(file, head) // a short file is judged by what it has
	file.Close()
	f := File{data: head[:n]}
	if isMachO(f.data) {
		return machOBuildIDs(path)
	}
	if !bytes.HasPrefix(f.data, []byte(elfMagic)) {
		return nil
	}
	if header, err := f.parseELFHeader(); err == nil && f.parseProgramHeaders(header) == nil && f.BuildID != "" {
		return []symbol.BuildID{f.BuildID}
	}
	whole, err := Open(path, Options{})
	if err != nil {
		return nil
	}
	defer whole.Close()
	if whole.BuildID == "" {
		return nil
	}
	return []symbol.BuildID{whole.BuildID}
}
