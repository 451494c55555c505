package object

import (
	"debug/elf"
	"strings"

	"github.com/profsym/profsym/internal/base/binread"
)

// elfSymbol mirrors Elf64_Sym.
type elfSymbol struct {
	name        uint32
	info        uint8
	section     uint32
	value, size uint64
}

// symbolTable is .symtab or .dynsym with the sections that belong to it.
type symbolTable struct {
	file                     *File
	entries, names, sections []byte
}

func (f *File) symbolTable(index uint32) symbolTable {
	table := symbolTable{file: f}
	if int64(index) >= int64(len(f.Sections)) {
		return table
	}
	s := f.Sections[index]
	table.entries, _ = s.Data() // a table that cannot be read is an empty one
	if int64(s.link) < int64(len(f.Sections)) {
		table.names, _ = f.Sections[s.link].Data()
	}
	if len(f.Sections) >= int(elf.SHN_LORESERVE) {
		for _, other := range f.Sections {
			if elf.SectionType(other.kind) == elf.SHT_SYMTAB_SHNDX && other.link == index {
				table.sections = other.raw
			}
		}
	}
	return table
}

// symbolSize returns the size of Elf32_Sym or Elf64_Sym.
func (f *File) symbolSize() int { return 8 + 2*f.AddrSize }

func (t *symbolTable) len() int { return len(t.entries) / t.file.symbolSize() }

// at returns an entry, or zeros if there is none. A section of 0 means that the symbol lies in none.
func (t *symbolTable) at(index uint64) (s elfSymbol) {
	c := binread.At(t.entries, index*uint64(t.file.symbolSize()), t.file.BigEndian)
	t.read(&c, index, &s)
	return s
}

func (t *symbolTable) read(c *binread.Cursor, index uint64, s *elfSymbol) {
	s.name = c.U32()
	if t.file.AddrSize == 4 {
		s.value = uint64(c.U32())
		s.size = uint64(c.U32())
	}
	s.info = c.U8()
	c.U8() // st_other
	s.section = uint32(c.U16())
	if t.file.AddrSize == 8 {
		s.value = c.U64()
		s.size = c.U64()
	}
	if s.section == uint32(elf.SHN_XINDEX) {
		large := binread.At(t.sections, 4*index, t.file.BigEndian)
		s.section = large.U32()
	} else if s.section >= uint32(elf.SHN_LORESERVE) {
		s.section = 0
	}
	if t.file.noSectionHeaders && s.section != 0 {
		s.section = t.file.segmentSection(s.value)
	}
	if int64(s.section) >= int64(len(t.file.Sections)) {
		s.section = 0
	}
}

func (t *symbolTable) name(offset uint32) string {
	return binread.View(binread.StringAt(t.names, uint64(offset)))
}

func (f *File) elfSymbols(yield func(Symbol) bool) {
	for s := range f.SymbolsAndMarkers {
		if !isMarker(&s) && !yield(s) {
			return
		}
	}
}

// isMarker reports whether a symbol names no function or object. $x, $d and $t mark kinds of content on Arm and RISC-V;
// .L and .annobin labels are the compiler's own.
func isMarker(s *Symbol) bool {
	return s.Kind <= Label && s.Size == 0 && (strings.HasPrefix(s.Name, "$") || strings.HasPrefix(s.Name, "."))
}

// SymbolsAndMarkers yields the symbols of an ELF file, with the labels that Symbols leaves out. The kernel lists some of them.
func (f *File) SymbolsAndMarkers(yield func(Symbol) bool) {
	seen := map[elf.SectionType]bool{}
	for index, section := range f.Sections {
		kind := elf.SectionType(section.kind)
		if kind != elf.SHT_SYMTAB && kind != elf.SHT_DYNSYM || seen[kind] {
			continue
		}
		seen[kind] = true
		table := f.symbolTable(uint32(index))
		var entry elfSymbol
		c := f.cursor(table.entries)
		s := Symbol{Exported: kind == elf.SHT_DYNSYM}
		for i := range uint64(table.len()) {
			table.read(&c, i, &entry)
			if elf.ST_TYPE(entry.info) == elf.STT_FILE {
				s.Source = table.name(entry.name)
			} else if elf.ST_BIND(entry.info) != elf.STB_LOCAL { // these follow all local ones
				s.Source = ""
			}
			defined := table.convert(&entry, &s)
			if defined && !yield(s) {
				return
			}
		}
	}
}

// convert fills in a symbol from an entry, and reports whether that defines code or data.
func (t *symbolTable) convert(entry *elfSymbol, s *Symbol) bool {
	section := t.file.Sections[entry.section]
	if entry.section == 0 || !section.Allocated {
		return false
	}
	s.Addr = entry.value
	s.Size = entry.size
	s.SectionEnd = section.Addr + section.Size
	if t.file.Type == Relocatable {
		s.Addr += section.Addr
	}
	switch kind := elf.ST_TYPE(entry.info); {
	case kind != elf.STT_FUNC && kind != elf.STT_GNU_IFUNC && kind != elf.STT_NOTYPE && kind != elf.STT_OBJECT:
		return false
	case !section.Executable:
		s.Kind = Data
	case kind == elf.STT_FUNC:
		s.Kind = Function
	case kind == elf.STT_GNU_IFUNC:
		s.Kind = Resolver
	default:
		s.Kind = Label
	}
	s.Descriptor = s.Kind == Data && elf.ST_TYPE(entry.info) == elf.STT_FUNC && t.file.Arch == "ppc64"
	if s.Kind >= Resolver && t.file.Arch == "arm" {
		s.Addr &^= 1 // the bit only says that the code is Thumb
	}
	switch elf.ST_BIND(entry.info) {
	case elf.STB_LOCAL:
		s.Binding = Local
	case elf.STB_WEAK:
		s.Binding = Weak
	default:
		s.Binding = Global
	}
	s.Name = t.name(entry.name)
	return s.Name != ""
}

// EntryPoint returns the code that a function descriptor leads to, and its section, or nil if the file
// does not hold the descriptor. In ppc64's ELFv1 ABI a function's symbol names one in .opd.
func (f *File) EntryPoint(descriptor uint64) (uint64, *Section) {
	c := f.cursor(f.Loaded(descriptor))
	address := c.U64()
	if c.Failed() {
		return 0, nil
	}
	for _, s := range f.Sections {
		if s.Executable && address-s.Addr < s.Size {
			return address, s
		}
	}
	return 0, nil
}

// elfRelocation mirrors Elf64_Rela.
type elfRelocation struct {
	offset, symbol uint64
	kind           uint32
	addend         uint64
}

// relocations yields the entries of a section of type REL or RELA.
func (f *File) relocations(s *Section) func(yield func(elfRelocation) bool) {
	return func(yield func(elfRelocation) bool) {
		data, _ := s.Data()
		for c := f.cursor(data); c.Len() > 0; {
			r := elfRelocation{offset: c.Uint(f.AddrSize)}
			info := c.Uint(f.AddrSize)
			if f.AddrSize == 8 { // ELF64_R_SYM and ELF64_R_TYPE
				r.symbol, r.kind = info>>32, uint32(info)
			} else {
				r.symbol, r.kind = info>>8, uint32(info&0xff)
			}
			if elf.SectionType(s.kind) == elf.SHT_RELA {
				r.addend = c.Uint(f.AddrSize)
			}
			if c.Failed() || !yield(r) {
				return
			}
		}
	}
}

// SymbolCount estimates how many symbols Symbols yields, for sizing a list.
func (f *File) SymbolCount() int {
	size := 0
	for _, name := range []string{".symtab", ".dynsym"} {
		if s := f.Section(name); s != nil {
			size += len(s.raw)
		}
	}
	return size / f.symbolSize()
}
