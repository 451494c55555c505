package object

import (
	"slices"
	"strings"

	"github.com/profsym/profsym/internal/base/binread"
)

// The bits of a symbol, from <mach-o/nlist.h>.
const (
	machOStab           = 0xe0
	machOSymbolType     = 0x0e
	machOInSection      = 0x0e
	machOExternal       = 0x01
	machOWeakDefinition = 0x80
)

// machOSymbols is the content of LC_SYMTAB and LC_FUNCTION_STARTS.
type machOSymbols struct {
	file                   *File
	entries, names, starts []byte
}

func (t *machOSymbols) entrySize() uint64 { return 8 + uint64(t.file.AddrSize) }

// defined yields the entries that name code or data, without their sizes.
func (t *machOSymbols) defined(yield func(Symbol) bool) {
	for c := t.file.cursor(t.entries); c.Len() > 0; {
		nameAt := c.U32()                  // n_strx
		kind := c.U8()                     // n_type
		number := int(c.U8())              // n_sect
		flags := c.U16()                   // n_desc
		address := c.Uint(t.file.AddrSize) // n_value
		if kind&machOStab != 0 || kind&machOSymbolType != machOInSection || number >= len(t.file.Sections) {
			continue
		}
		// __mh_execute_header and its like claim the first section, but lie before it.
		section := t.file.Sections[number]
		if !section.Allocated || address-section.Addr >= section.Size {
			continue
		}
		name := binread.View(binread.StringAt(t.names, uint64(nameAt)))
		s := Symbol{Name: strings.TrimPrefix(name, "_"), Addr: address, SectionEnd: section.Addr + section.Size}
		if s.Name == "" || name == "<redacted>" || strings.HasPrefix(name, "ltmp") { // the assembler's mark for a section
			continue
		}
		if section.Executable {
			s.Kind = Function
		}
		switch {
		case kind&machOExternal == 0:
			s.Binding = Local
		case flags&machOWeakDefinition != 0:
			s.Binding = Weak
		default:
			s.Binding = Global
		}
		if !yield(s) {
			return
		}
	}
}

func (t *machOSymbols) hasLocal() bool {
	for s := range t.defined {
		if s.Binding == Local {
			return true
		}
	}
	return false
}

// all yields the symbols. A function ends where the next one starts, whether that has a name or not.
func (t *machOSymbols) all(yield func(Symbol) bool) {
	starts := t.functionStarts()
	for s := range t.defined {
		s.Exported = !t.file.HasSymtab
		if next, _ := slices.BinarySearch(starts, s.Addr+1); s.Kind == Function && next > 0 {
			s.Size = s.SectionEnd - s.Addr
			if next < len(starts) {
				s.Size = min(s.Size, starts[next]-s.Addr)
			}
		}
		if !yield(s) {
			return
		}
	}
}

// functionStarts decodes the distances from the file's base to the first function, and on to each next.
func (t *machOSymbols) functionStarts() []uint64 {
	var starts []uint64
	var thumb uint64
	if t.file.Arch == "arm" {
		thumb = 1
	}
	address := t.file.Base()
	for c := t.file.cursor(t.starts); ; {
		distance := c.ULEB()
		if address+distance <= address {
			return starts
		}
		address += distance
		starts = append(starts, address&^thumb)
	}
}
