package object

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"strings"

	"github.com/profsym/profsym/internal/base/binread"
	"github.com/profsym/profsym/symbol"
)

const elfMagic = elf.ELFMAG

// elfHeader is the part of Elf64_Ehdr that leads to the two tables.
type elfHeader struct {
	programOffset, sectionOffset uint64
	programSize, programCount    uint64
	sectionSize, sectionCount    uint64
	nameSection                  uint64
}

func (f *File) cursor(data []byte) binread.Cursor { return binread.New(data, f.BigEndian) }

func (f *File) parseELF() error {
	header, err := f.parseELFHeader()
	if err != nil {
		return err
	}
	if err := f.parseProgramHeaders(header); err != nil {
		return err
	}
	if err := f.parseSectionHeaders(header); err != nil {
		return err
	}
	if len(f.Sections) <= 1 {
		f.sectionsFromSegments()
	}
	var hasCode, hasStrippedCode bool
	for _, section := range f.Sections {
		switch elf.SectionType(section.kind) {
		case elf.SHT_NOTE:
			f.readBuildIDs(section.raw, section.Align)
		case elf.SHT_SYMTAB:
			f.HasSymtab = len(section.raw) > 0
		case elf.SHT_NOBITS:
			hasStrippedCode = hasStrippedCode || section.Executable
		default:
			hasCode = hasCode || section.Executable
		}
	}
	if _, id, isSupplement := f.debugSup(); isSupplement && f.BuildID == "" {
		f.BuildID = id
	}
	f.DebugOnly = hasStrippedCode && !hasCode
	f.symbols = f.elfSymbols
	return nil
}

func (f *File) parseELFHeader() (elfHeader, error) {
	if len(f.data) < elf.EI_NIDENT {
		return elfHeader{}, errors.New("the ELF header is cut off")
	}
	class := elf.Class(f.data[elf.EI_CLASS])
	order := elf.Data(f.data[elf.EI_DATA])
	if class != elf.ELFCLASS32 && class != elf.ELFCLASS64 || order != elf.ELFDATA2LSB && order != elf.ELFDATA2MSB {
		return elfHeader{}, fmt.Errorf("unknown ELF class %d or byte order %d", class, order)
	}
	f.AddrSize = 4 * int(class) // ELFCLASS32 is 1, ELFCLASS64 is 2
	f.BigEndian = order == elf.ELFDATA2MSB
	c := f.cursor(f.data[elf.EI_NIDENT:])
	switch elf.Type(c.U16()) {
	case elf.ET_DYN:
		f.Type = Shared
	case elf.ET_REL:
		f.Type = Relocatable
	}
	f.Arch = elfArch(elf.Machine(c.U16()), f.AddrSize)
	c.Skip(4 + uint64(f.AddrSize)) // e_version, e_entry
	h := elfHeader{programOffset: c.Uint(f.AddrSize), sectionOffset: c.Uint(f.AddrSize)}
	c.Skip(4 + 2) // e_flags, e_ehsize
	h.programSize = uint64(c.U16())
	h.programCount = uint64(c.U16())
	h.sectionSize = uint64(c.U16())
	h.sectionCount = uint64(c.U16())
	h.nameSection = uint64(c.U16())
	if c.Failed() {
		return h, errors.New("the ELF header is cut off")
	}
	return h, nil
}

func elfArch(machine elf.Machine, addrSize int) string {
	switch machine {
	case elf.EM_386:
		return "i386"
	case elf.EM_RISCV:
		return fmt.Sprint("riscv", 8*addrSize)
	case elf.EM_S390:
		return "s390x"
	}
	return strings.ToLower(strings.TrimPrefix(machine.String(), "EM_"))
}

func (f *File) parseProgramHeaders(h elfHeader) error {
	table := f.cursor(f.slice(h.programOffset, h.programSize*h.programCount))
	for range h.programCount {
		c := table.Sub(h.programSize)
		kind := elf.ProgType(c.U32())
		var flags uint32 // the two classes have p_flags in different places
		if f.AddrSize == 8 {
			flags = c.U32()
		}
		s := Segment{Offset: c.Uint(f.AddrSize), Addr: c.Uint(f.AddrSize)}
		c.Skip(uint64(f.AddrSize)) // p_paddr
		s.FileSize = c.Uint(f.AddrSize)
		s.MemSize = c.Uint(f.AddrSize)
		if f.AddrSize == 4 {
			flags = c.U32()
		}
		s.Align = c.Uint(f.AddrSize)
		s.Executable = elf.ProgFlag(flags)&elf.PF_X != 0
		if c.Failed() {
			return errors.New("the program headers lie outside the file; it may be cut off")
		}
		switch kind {
		case elf.PT_LOAD:
			f.Segments = append(f.Segments, s)
		case elf.PT_DYNAMIC:
			f.dynamic = s
		case elf.PT_GNU_EH_FRAME:
			f.ehFrameHeader = s
		case elf.PT_NOTE:
			f.readBuildIDs(f.slice(s.Offset, s.FileSize), s.Align)
		}
	}
	return nil
}

func (f *File) parseSectionHeaders(h elfHeader) error {
	if h.sectionOffset == 0 {
		return nil
	}
	errCut := errors.New("the section headers lie outside the file; it may be cut off")
	table := binread.At(f.data, h.sectionOffset, f.BigEndian)
	var nameOffsets []uint32
	for index := uint64(0); index == 0 || index < h.sectionCount; index++ {
		c := table.Sub(h.sectionSize)
		nameOffsets = append(nameOffsets, c.U32())
		s := &Section{kind: c.U32()}
		flags := elf.SectionFlag(c.Uint(f.AddrSize))
		s.Allocated = flags&elf.SHF_ALLOC != 0
		s.Executable = flags&elf.SHF_EXECINSTR != 0
		s.Addr = c.Uint(f.AddrSize)
		offset := c.Uint(f.AddrSize)
		s.Size = c.Uint(f.AddrSize)
		s.link = c.U32()
		s.info = c.U32()
		s.Align = c.Uint(f.AddrSize)
		if c.Failed() {
			return errCut
		}
		f.Sections = append(f.Sections, s)
		if index == 0 { // it holds the numbers that are too large for the header
			if h.sectionCount == 0 {
				h.sectionCount = s.Size
			}
			if h.nameSection == uint64(elf.SHN_XINDEX) {
				h.nameSection = uint64(s.link)
			}
			s.Size = 0
			continue
		}
		if kind := elf.SectionType(s.kind); kind == elf.SHT_NOBITS || kind == elf.SHT_NULL || s.Size == 0 {
			continue
		}
		s.raw = f.slice(offset, s.Size)
		if s.raw == nil {
			return fmt.Errorf("section %d lies outside the file; it may be cut off", index)
		}
		if flags&elf.SHF_COMPRESSED != 0 {
			f.readCompressionHeader(s)
		}
	}
	if h.nameSection >= uint64(len(f.Sections)) {
		return errors.New("the table of section names is missing")
	}
	for i, s := range f.Sections {
		f.nameSection(s, binread.StringAt(f.Sections[h.nameSection].raw, uint64(nameOffsets[i])))
	}
	return nil
}

// readCompressionHeader reads Elf32_Chdr or Elf64_Chdr.
func (f *File) readCompressionHeader(s *Section) {
	c := f.cursor(s.raw)
	method := compression(c.U32())
	c.Skip(uint64(f.AddrSize) - 4) // reserved
	size := c.Uint(f.AddrSize)
	s.Align = c.Uint(f.AddrSize)
	s.setCompressed(method, size, c.Rest(), f.options.MaxDecompressed)
}

// nameSection names a section, and recognizes the older GNU compression, which renames it to .zdebug_*.
func (f *File) nameSection(s *Section, name []byte) {
	const maxName = 256 // what we look for is short, and copying long names for many sections is not
	s.Name = string(name[:min(len(name), maxName)])
	rest, old := strings.CutPrefix(s.Name, ".zdebug_")
	if !old {
		return
	}
	s.Name = ".debug_" + rest
	if compressed, ok := bytes.CutPrefix(s.raw, []byte("ZLIB")); ok {
		c := binread.New(compressed, true)
		size := c.U64()
		s.setCompressed(zlibCompression, size, c.Rest(), f.options.MaxDecompressed)
	}
}

// readBuildIDs takes the IDs that the file still lacks from a list of notes.
func (f *File) readBuildIDs(notes []byte, align uint64) {
	const gnuBuildID, goBuildID = 3, 4 // NT_GNU_BUILD_ID, and the type in .note.go.buildid
	if f.BuildID == "" {
		f.BuildID = symbol.BuildIDOf(FindNote(notes, align, f.BigEndian, "GNU", gnuBuildID))
	}
	if f.GoBuildID == "" {
		f.GoBuildID = symbol.BuildIDOf(FindNote(notes, align, f.BigEndian, "Go", goBuildID))
	}
}

// FindNote returns the content of the first ELF note with this owner and type, or nil.
func FindNote(notes []byte, align uint64, bigEndian bool, owner string, kind uint32) []byte {
	if align != 8 {
		align = 4
	}
	for c := binread.New(notes, bigEndian); c.Len() > 0; c.Skip(-c.Pos() % align) {
		nameSize := c.U32()
		size := c.U32()
		found := c.U32()
		name := binread.Padded(c.Bytes(uint64(nameSize)))
		c.Skip(-c.Pos() % align) // up to the next multiple of align
		content := c.Bytes(uint64(size))
		if found == kind && string(name) == owner {
			return content
		}
	}
	return nil
}

// DebugLink returns the name and the CRC-32 of the file's separate debug file, if it names one.
func (f *File) DebugLink() (name string, crc uint32) {
	data, _ := f.Section(".gnu_debuglink").Data()
	c := f.cursor(data)
	name = string(c.CString())
	c.Skip(-c.Pos() % 4)
	crc = c.U32()
	if c.Failed() {
		return "", 0
	}
	return name, crc
}

// SupplementLink returns the path and the ID of the file that dwz moved shared entries to, if any.
func (f *File) SupplementLink() (name string, id symbol.BuildID) {
	if name, id, isSupplement := f.debugSup(); id != "" && !isSupplement {
		return name, id
	}
	data, _ := f.Section(".gnu_debugaltlink").Data()
	c := f.cursor(data)
	name = string(c.CString())
	return name, symbol.BuildIDOf(c.Rest())
}

// debugSup reads DWARF 5's form of that link. The supplement has one too, and no other ID.
func (f *File) debugSup() (name string, id symbol.BuildID, isSupplement bool) {
	data, _ := f.Section(".debug_sup").Data()
	c := f.cursor(data)
	c.Skip(2) // version
	isSupplement = c.U8() != 0
	name = string(c.CString())
	return name, symbol.BuildIDOf(c.Bytes(c.ULEB())), isSupplement
}
