// Package ko reads what a kernel module's file says of itself, and lays out its code as the kernel does.
package ko

import (
	"bytes"
	"slices"
	"strings"

	"github.com/profsym/profsym/internal/base/compression"
	"github.com/profsym/profsym/internal/locate"
	"github.com/profsym/profsym/internal/object"
)

// Name returns the kernel's name for a module, given the path of any of its files or "[name]".
func Name(path string) string {
	name, _ := cutEndings(locate.BaseName(path))
	return strings.ReplaceAll(strings.Trim(name, "[]"), "-", "_")
}

// IsFileName reports whether a path is named like a module or its debug file.
func IsFileName(path string) bool {
	_, ok := cutEndings(path)
	return ok
}

func cutEndings(path string) (string, bool) {
	path, _ = compression.TrimEnding(strings.TrimSuffix(path, ".debug"))
	return strings.CutSuffix(strings.TrimSuffix(path, ".debug"), ".ko")
}

// Info is what .modinfo says. A separate debug file says nothing.
type Info struct {
	Name      string
	Release   string // of the kernel that it was built for
	Permanent bool   // that kernel cannot unload modules
}

// ReadInfo reads a module's .modinfo.
func ReadInfo(file *object.File) Info {
	var info Info
	data, _ := file.Section(".modinfo").Data() // one that cannot be read says nothing
	for entry := range bytes.SplitSeq(data, []byte{0}) {
		if name, ok := bytes.CutPrefix(entry, []byte("name=")); ok {
			info.Name = string(name)
		} else if magic, ok := bytes.CutPrefix(entry, []byte("vermagic=")); ok {
			release, options, _ := strings.Cut(string(magic), " ")
			info.Release, info.Permanent = release, !slices.Contains(strings.Fields(options), "mod_unload")
		}
	}
	return info
}

// IsExit reports whether the function at an address is the module's exit function, which is short.
func IsExit(address uint64, functions map[string]uint64) bool {
	return functions["cleanup_module"] == address
}
