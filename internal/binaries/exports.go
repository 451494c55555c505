package binaries

import (
	"fmt"
	"slices"
	"strings"

	"github.com/profsym/profsym/internal/base/mmap"
	"github.com/profsym/profsym/internal/base/text"
	"github.com/profsym/profsym/internal/object"
	"github.com/profsym/profsym/internal/source"
	"github.com/profsym/profsym/symbol"
)

// exports is the layout for the space symbol.SymbolOffset: the link-time addresses of exported symbols.
// A name has several where a library keeps old versions of a function.
type exports map[string][]uint64

// objectsOf returns the files whose symbols have the addresses of a layout.
func objectsOf(layout source.Layout) []*object.File {
	switch layout := layout.(type) {
	case *object.File:
		return []*object.File{layout}
	case *Binary:
		if layout.shift == 0 {
			return []*object.File{layout.files.Code, layout.files.Debug}
		}
		return []*object.File{layout.object}
	}
	return nil
}

// findExports looks up all the symbols of mappings in one pass over the first file that has any symbols.
// It returns nil if there is no such file, or nothing to look up.
func findExports(mappings []symbol.Mapping, files ...*object.File) exports {
	var found exports
	for i := range mappings {
		if mappings[i].Space != symbol.SymbolOffset {
			continue
		}
		if found == nil {
			found = exports{}
		}
		found[mappings[i].Symbol] = nil
	}
	for _, file := range files {
		if found != nil && file != nil && found.fill(file) {
			return found
		}
	}
	return nil
}

// fill reads .dynsym or, in a debug file, the global symbols of .symtab. It reports whether the file has either.
func (e exports) fill(file *object.File) (hasSymbols bool) {
	err := mmap.Guard(func() error {
		inDynsym := false
		for s := range file.Symbols() {
			if inDynsym && !s.Exported {
				break
			}
			inDynsym = s.Exported
			hasSymbols = true
			name, _, _ := strings.Cut(s.Name, "@") // .symtab appends the version
			known, wanted := e[name]
			if wanted && s.Binding != object.Local && !slices.Contains(known, s.Addr) {
				e[strings.Clone(name)] = append(known, s.Addr)
			}
		}
		return nil
	})
	return hasSymbols && err == nil
}

// matching returns the addresses that a mapping's symbol may have. Loading moves a file by whole pages.
func (e exports) matching(m *symbol.Mapping) (addresses []uint64) {
	const pageSize = 4096
	for _, address := range e[m.Symbol] {
		if m.Start == 0 || (m.Start-address)%pageSize == 0 {
			addresses = append(addresses, address)
		}
	}
	return addresses
}

// LinkAddress implements [source.Layout].
func (e exports) LinkAddress(m *symbol.Mapping, value uint64) (uint64, bool) {
	addresses := e.matching(m)
	if len(addresses) != 1 {
		return 0, false
	}
	return addresses[0] + value, true
}

// wrongExports returns why the symbols that a request counts from show a file to be of another build, or "".
func wrongExports(file *object.File, request symbol.Request) string {
	found := findExports(request.Mappings, file)
	if found == nil {
		return ""
	}
	for i := range request.Mappings {
		m := &request.Mappings[i]
		switch {
		case m.Space != symbol.SymbolOffset:
		case len(found[m.Symbol]) == 0:
			return "it does not export " + text.Printable(m.Symbol)
		case len(found.matching(m)) == 0:
			return fmt.Sprintf("it has %s at %#x, and in the log its address ends in %03x", text.Printable(m.Symbol), found[m.Symbol][0], m.Start&0xfff)
		}
	}
	return ""
}
