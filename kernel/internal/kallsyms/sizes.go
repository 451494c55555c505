package kallsyms

import (
	"slices"
	"strings"

	"github.com/profsym/profsym/internal/base/spans"
	"github.com/profsym/profsym/internal/object"
)

// Sizes finds a file's functions by what the kernel prints of them: the name, and the distance to the next symbol.
// It refers to the file's memory.
type Sizes struct {
	symbols []codeSymbol     // by address
	last    map[string]int32 // by name: the index of the last such symbol, plus one
}

type codeSymbol struct {
	address, sectionEnd uint64
	name                string
	namesake            int32 // the index of the previous symbol of this name, plus one
	optional            bool  // some kernels leave it out of kallsyms
}

// NewSizes reads the symbols of a vmlinux, or of a module whose sections have been given addresses.
func NewSizes(file *object.File) *Sizes {
	symbols := make([]codeSymbol, 0, file.SymbolCount())
	for s := range file.SymbolsAndMarkers {
		if s.Kind != object.Data && !strings.HasPrefix(s.Name, "$") && !strings.HasPrefix(s.Name, ".L") {
			optional := s.Kind == object.Label || isGlue(s.Name)
			symbols = append(symbols, codeSymbol{address: s.Addr, sectionEnd: s.SectionEnd, name: plainName(s.Name), optional: optional})
		}
	}
	spans.SortBy(symbols, func(s *codeSymbol) uint64 { return s.address })
	last := make(map[string]int32, len(symbols))
	for i := range symbols {
		symbols[i].namesake = last[symbols[i].name]
		last[symbols[i].name] = int32(i + 1)
	}
	return &Sizes{symbols, last}
}

// plainName drops the suffix that ThinLTO gives a static function, which only some kernels print.
func plainName(name string) string {
	name, _, _ = strings.Cut(name, ".llvm.")
	return name
}

// isGlue reports whether a symbol names padding or a stub that the toolchain put between functions.
func isGlue(name string) bool {
	prefixes := []string{"__pfx_", "__cfi_", "__AArch64", "__ARMV", "__Thumb", "__CortexA53", "__kvm_nvhe_", "__pi_", "__efistub_"}
	hasPrefix := func(prefix string) bool { return strings.HasPrefix(name, prefix) }
	return strings.HasPrefix(name, "__") && (slices.ContainsFunc(prefixes, hasPrefix) || strings.HasSuffix(name, "_veneer"))
}

// Find returns the addresses of the functions with a name and size, and whether any has that name.
func (s *Sizes) Find(name string, size uint64) (addresses []uint64, named bool) {
	first := s.last[plainName(name)]
	for at := first; at != 0; at = s.symbols[at-1].namesake {
		address := s.symbols[at-1].address
		isRepeat := len(addresses) > 0 && addresses[len(addresses)-1] == address
		if !isRepeat && s.hasSize(int(at-1), size) {
			addresses = append(addresses, address)
		}
	}
	return addresses, first != 0
}

func (s *Sizes) hasSize(i int, size uint64) bool {
	own := s.symbols[i]
	for _, next := range s.symbols[i+1:] {
		distance := next.address - own.address
		switch {
		case next.address >= own.sectionEnd:
			return size >= own.sectionEnd-own.address
		case distance == size:
			return true
		case distance > size, distance > 0 && !next.optional:
			return false
		}
	}
	// What follows a section's last function is up to the loader: another section, or the end of a page.
	return size >= own.sectionEnd-own.address
}

// Size returns about how many bytes the table takes.
func (s *Sizes) Size() int64 { return 80 * int64(len(s.symbols)) }

// Close does nothing. With Size, it lets the table be an entry of the store.
func (s *Sizes) Close() error { return nil }
