package pdb

import (
	"encoding/binary"
	"sort"
	"strings"

	"github.com/profsym/profsym/internal/base/binread"
)

// With link-time code generation, MSVC refers to a function that it inlined from another module by way of that
// module's name and the index that the function had there.

// An importList is an entry of DEBUG_S_CROSSSCOPEIMPORTS.
type importList struct {
	moduleName uint32 // an offset into /names
	localIDs   []byte // of four bytes each
}

const (
	importFlag = 1 << 31
	importBits = 20 // of the index within a list; the list's own lies above
	maxImports = importFlag >> importBits
)

func (m *module) readImports(c binread.Cursor) {
	for c.Len() > 0 && len(m.imports) < maxImports {
		m.imports = append(m.imports, importList{moduleName: c.U32(), localIDs: c.Bytes(4 * uint64(c.U32()))})
	}
}

// globalID returns the index in the IPI stream that a module means by one, or 0.
func (f *file) globalID(m *module, id uint32) uint32 {
	if id&importFlag == 0 {
		return id
	}
	list := int(id &^ importFlag >> importBits)
	if list >= len(m.imports) {
		return 0
	}
	c := binread.At(m.imports[list].localIDs, 4*uint64(id%(1<<importBits)), false)
	localID := c.U32()
	index, found := f.modulesByName()[strings.ToLower(f.name(m.imports[list].moduleName))]
	if c.Failed() || !found || index == severalModules {
		return 0
	}
	const entrySize = 8 // DEBUG_S_CROSSSCOPEEXPORTS has pairs of a local and a global index, sorted
	exports := f.module(index).exports
	at := sort.Search(len(exports)/entrySize, func(i int) bool { return binary.LittleEndian.Uint32(exports[i*entrySize:]) >= localID })
	entry := binread.New(exports[at*entrySize:], false)
	if entry.U32() != localID {
		return 0
	}
	return entry.U32()
}

const severalModules = -1

// indexModules returns the index of each module by its name in lower case.
func (f *file) indexModules() map[string]int {
	byName := make(map[string]int, len(f.modules))
	for i := range f.modules {
		name := strings.ToLower(f.modules[i].name)
		if _, known := byName[name]; known {
			byName[name] = severalModules
		} else {
			byName[name] = i
		}
	}
	return byName
}
