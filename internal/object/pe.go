package object

import (
	"bytes"
	"cmp"
	"debug/pe"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/profsym/profsym/internal/base/binread"
	"github.com/profsym/profsym/symbol"
)

const (
	dosMagic = "MZ"
	peMagic  = "PE\x00\x00"

	pe32Magic     = 0x10b
	pe32PlusMagic = 0x20b
)

// A peImage is what the headers of a PE file say beyond its sections.
type peImage struct {
	file        *File
	base        uint64 // ImageBase
	directories []pe.DataDirectory

	coffSymbols, coffStrings []byte
	runtimeFunctions         []byte // the exception table, .pdata
}

// IsPE reports whether the file is a Windows program or library.
func (f *File) IsPE() bool { return f.pe != nil }

func (f *File) parsePE() error {
	c := binread.At(f.data, 0x3c, false) // e_lfanew
	c.Seek(uint64(c.U32()))
	if string(c.Bytes(4)) != peMagic {
		return ErrNotObject
	}
	image := &peImage{file: f}
	f.pe = image
	f.Type = Shared
	f.Arch = peArch(c.U16())
	sectionCount := c.U16()
	c.Skip(4) // TimeDateStamp
	symbolsAt := uint64(c.U32())
	symbolCount := uint64(c.U32())
	optionalSize := uint64(c.U16())
	c.Skip(2) // Characteristics
	if err := image.parseOptionalHeader(c.Sub(optionalSize)); err != nil {
		return err
	}
	if err := image.findCOFFSymbols(symbolsAt, symbolCount); err != nil {
		return err
	}
	f.Sections = []*Section{{}} // they count from 1
	for range sectionCount {
		if err := image.parseSection(&c); err != nil {
			return err
		}
	}
	f.DebugOnly = slices.ContainsFunc(f.Sections, func(s *Section) bool { return s.Name == ".text" && s.raw == nil })
	f.HasSymtab = len(image.coffSymbols) > 0
	f.symbols = image.exports
	if f.HasSymtab {
		f.symbols = image.defined
	}
	image.runtimeFunctions = image.directory(pe.IMAGE_DIRECTORY_ENTRY_EXCEPTION)
	image.readCodeViewRecord()
	image.findGoBuildInfo()
	f.GoBuildID = f.goBuildIDInText()
	return nil
}

func peArch(machine uint16) string {
	switch machine {
	case pe.IMAGE_FILE_MACHINE_AMD64:
		return "x86_64"
	case pe.IMAGE_FILE_MACHINE_I386:
		return "i386"
	case pe.IMAGE_FILE_MACHINE_ARM64:
		return "aarch64"
	case pe.IMAGE_FILE_MACHINE_ARMNT:
		return "arm"
	}
	return fmt.Sprintf("machine %#x", machine)
}

func (p *peImage) parseOptionalHeader(c binread.Cursor) error {
	switch c.U16() {
	case pe32Magic:
		p.file.AddrSize = 4
	case pe32PlusMagic:
		p.file.AddrSize = 8
	default:
		return errors.New("the PE optional header is damaged or cut off")
	}
	size := uint64(p.file.AddrSize)
	c.Seek(32 - size)
	p.base = c.Uint(p.file.AddrSize)
	c.Seek(60)
	headers := uint64(c.U32()) // SizeOfHeaders
	c.Seek(76 + 4*size)
	count := c.U32() // NumberOfRvaAndSizes
	for i := uint32(0); i < count && c.Len() >= 8; i++ {
		p.directories = append(p.directories, pe.DataDirectory{VirtualAddress: c.U32(), Size: c.U32()})
	}
	if c.Failed() {
		return errors.New("the PE optional header is cut off")
	}
	p.file.Segments = []Segment{{Addr: p.base, MemSize: headers, FileSize: headers}}
	return nil
}

// findCOFFSymbols finds the symbol table and the string table that follows it.
func (p *peImage) findCOFFSymbols(offset, count uint64) error {
	if offset == 0 {
		return nil
	}
	c := binread.At(p.file.data, offset, false)
	p.coffSymbols = c.Bytes(count * pe.COFFSymbolSize)
	stringsAt := c.Pos()
	p.coffStrings = p.file.slice(stringsAt, uint64(c.U32()))
	if count > 0 && p.coffStrings == nil {
		return errors.New("the symbol table lies outside the file; it may be cut off")
	}
	return nil
}

// parseSection reads an IMAGE_SECTION_HEADER. Each loaded section is also a segment.
func (p *peImage) parseSection(c *binread.Cursor) error {
	f := p.file
	name := binread.Padded(c.Bytes(8))
	virtualSize := uint64(c.U32())
	address := p.base + uint64(c.U32())
	rawSize := uint64(c.U32())
	offset := uint64(c.U32())
	c.Skip(12) // relocations and line numbers
	characteristics := c.U32()
	if c.Failed() {
		return errors.New("the PE section table is cut off")
	}
	if digits, isLong := bytes.CutPrefix(name, []byte("/")); isLong {
		at, _ := strconv.ParseUint(string(digits), 10, 32) // a damaged name is none
		name = binread.StringAt(p.coffStrings, at)
	}
	s := &Section{Addr: address, Size: cmp.Or(virtualSize, rawSize), Executable: characteristics&pe.IMAGE_SCN_MEM_EXECUTE != 0}
	if offset != 0 && rawSize != 0 {
		s.raw = f.slice(offset, min(rawSize, s.Size)) // the rest is padding
		if s.raw == nil {
			return fmt.Errorf("section %q lies outside the file; it may be cut off", name[:min(len(name), 64)])
		}
	}
	// A driver's INIT section is discardable too, but it runs first.
	s.Allocated = s.Executable || characteristics&pe.IMAGE_SCN_MEM_DISCARDABLE == 0
	if s.Allocated {
		f.Segments = append(f.Segments, Segment{Addr: s.Addr, MemSize: s.Size, Offset: offset, FileSize: uint64(len(s.raw)), Executable: s.Executable})
	} else {
		s.Size = uint64(len(s.raw))
	}
	f.nameSection(s, name)
	f.Sections = append(f.Sections, s)
	return nil
}

// at returns the bytes from a relative virtual address to the end of its section, or nil.
func (p *peImage) at(rva uint32) []byte {
	segments := p.file.Segments
	address := p.base + uint64(rva)
	next, _ := slices.BinarySearchFunc(segments, address+1, func(s Segment, address uint64) int { return cmp.Compare(s.Addr, address) })
	if next == 0 {
		return nil
	}
	s := segments[next-1]
	if into := address - s.Addr; into < s.FileSize {
		return p.file.slice(s.Offset+into, s.FileSize-into)
	}
	return nil
}

// directory returns as much of a data directory as the file has.
func (p *peImage) directory(index int) []byte {
	if index >= len(p.directories) {
		return nil
	}
	data := p.at(p.directories[index].VirtualAddress)
	return data[:min(uint64(len(data)), uint64(p.directories[index].Size))]
}

// readCodeViewRecord takes the build ID and the PDB's path from the debug directory.
func (p *peImage) readCodeViewRecord() {
	const entrySize, typeCodeView, maxRecord = 28, 2, 4096
	for entry := range slices.Chunk(p.directory(pe.IMAGE_DIRECTORY_ENTRY_DEBUG), entrySize) {
		c := binread.At(entry, 12, false)
		kind := c.U32()
		size := uint64(c.U32())
		c.Skip(4) // AddressOfRawData
		record := binread.New(p.file.slice(uint64(c.U32()), min(size, maxRecord)), false)
		if kind != typeCodeView || string(record.Bytes(4)) != "RSDS" || record.Len() < 20 {
			continue
		}
		guid := [16]byte(record.Bytes(16))
		p.file.BuildID = PDBID(guid, record.U32())
		p.file.PDBPath = string(binread.Padded(record.Rest()))
		return
	}
}

// PDBID returns the build ID of a GUID, as PE and PDB files store it, and an age.
func PDBID(guid [16]byte, age uint32) symbol.BuildID {
	if guid == [16]byte{} {
		return ""
	}
	slices.Reverse(guid[0:4])
	slices.Reverse(guid[4:6])
	slices.Reverse(guid[6:8])
	return symbol.BuildIDOf(binary.BigEndian.AppendUint32(guid[:], age))
}

// findGoBuildInfo gives a Go program the section by which it is known in the other formats.
// In a PE file, Go's linker puts that data near the start of .data.
func (p *peImage) findGoBuildInfo() {
	const searched, headerSize = 64 << 10, 32
	data := p.file.Section(".data")
	if data == nil {
		return
	}
	at := bytes.Index(data.raw[:min(len(data.raw), searched)], []byte("\xff Go buildinf:"))
	if at >= 0 && at+headerSize <= len(data.raw) {
		section := &Section{Name: ".go.buildinfo", Addr: data.Addr + uint64(at), Size: headerSize, raw: data.raw[at : at+headerSize]}
		p.file.Sections = append(p.file.Sections, section)
	}
}
