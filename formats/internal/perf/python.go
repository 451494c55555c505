package perf

import (
	"strings"

	"github.com/profsym/profsym/internal/unwind"
)

// maxUnnamedArenas is how often the code of a process may turn out to have no name before no more is asked.
const maxUnnamedArenas = 4

// arenas tells which of a process's anonymous regions Python has filled with trampolines. Those keep no
// frame pointer, and only their names show what they are. Each question reads the map, so few are asked.
type arenas struct {
	byStart map[uint64]unwind.Code
	unnamed int // regions without a name; at maxUnnamedArenas the process counts as no Python
}

// codeOf returns what a region holds, or false if that must be asked first.
func (a *arenas) codeOf(r *region) (code unwind.Code, known bool) {
	if code, known := a.byStart[r.start]; known {
		return code, true
	}
	return unwind.Generated, a.unnamed >= maxUnnamedArenas
}

// examine judges a region by the name of one address in it.
func (a *arenas) examine(r *region, address uint64, f *finder) {
	if _, known := a.codeOf(r); known {
		return
	}
	code := unwind.Generated
	switch name := f.nameOf(r.mapping, address); {
	case strings.HasPrefix(name, "py::"):
		code = unwind.Trampoline
	case name == "":
		a.unnamed++
	default:
		a.unnamed = maxUnnamedArenas
	}
	if a.byStart == nil {
		a.byStart = map[uint64]unwind.Code{}
	}
	a.byStart[r.start] = code
}
