package pdb

import (
	"debug/pe"
	"encoding/binary"
	"errors"
	"fmt"
	"sort"
	"unsafe"

	"github.com/profsym/profsym/internal/base/binread"
	"github.com/profsym/profsym/internal/base/spans"
)

// The places of stream numbers in the DBI stream's optional debug header.
const (
	fpoData                = 0
	omapToSource           = 3
	sectionHeaders         = 5
	exceptionTable         = 8
	frameData              = 9
	originalSectionHeaders = 10
)

type section struct {
	address, size uint32
	executable    bool
}

// readDBI reads the list of modules and what leads from an address to one of them.
func (f *file) readDBI(container *msf) error {
	const headerSize = 64
	dbi := container.stream(dbiStream)
	if dbi.size == 0 {
		return errors.New("it has only types, as a compiler's vc140.pdb does; the linker's PDB is the one with the symbols")
	}
	c := dbi.cursorAt(0, headerSize)
	c.Seek(16)
	publicsStream := container.stream(uint32(c.U16()))
	c.Skip(2) // PdbDllVersion
	recordStream := container.stream(uint32(c.U16()))
	c.Skip(2) // PdbDllRbld
	modulesSize := uint64(c.U32())
	contributionsSize := uint64(c.U32())
	between := uint64(c.U32()) + uint64(c.U32()) + uint64(c.U32()) // the section map, the files and the type servers
	c.Skip(4)                                                      // MFCTypeServerIndex
	debugHeaderSize := uint64(c.U32())
	between += uint64(c.U32()) // edit and continue
	c.Skip(2)                  // Flags
	machine := c.U16()
	f.isI386 = machine == pe.IMAGE_FILE_MACHINE_I386
	debugHeaderAt := headerSize + modulesSize + contributionsSize + between
	if c.Failed() || debugHeaderAt+debugHeaderSize > dbi.size {
		return errors.New("its DBI stream is cut off")
	}
	optional := debugHeader{container, dbi.cursorAt(debugHeaderAt, debugHeaderSize)}
	if err := f.readSections(optional); err != nil {
		return err
	}
	f.readFrameTables(optional, machine)
	if err := f.readModules(container, dbi.cursorAt(headerSize, modulesSize)); err != nil {
		return err
	}
	f.publics = readPublics(publicsStream, recordStream)
	f.size.Add(publicsStream.heapSize(f.publics.addressMap))
	return f.readContributions(dbi.cursorAt(headerSize+modulesSize, contributionsSize))
}

// A debugHeader has the numbers of the optional streams.
type debugHeader struct {
	container *msf
	numbers   binread.Cursor
}

func (h *debugHeader) stream(index uint64) stream {
	c := h.numbers.From(2 * index)
	number := c.U16()
	if c.Failed() || number == 0 {
		return stream{}
	}
	return h.container.stream(uint32(number))
}

func (f *file) readFrameTables(optional debugHeader, machine uint16) {
	add := func(s stream, headerSize uint64, table frameTable) {
		table.entries = s.read(headerSize, s.size-headerSize)
		f.size.Add(s.heapSize(table.entries))
		f.frameTables = append(f.frameTables, table)
	}
	switch machine {
	case pe.IMAGE_FILE_MACHINE_I386:
		frames := optional.stream(frameData)
		add(frames, frames.size%32, frameTable{entrySize: 32}) // a relocation may come first
		add(optional.stream(fpoData), 0, frameTable{entrySize: 16})
	case pe.IMAGE_FILE_MACHINE_AMD64:
		table := optional.stream(exceptionTable)
		header := table.cursorAt(4, 4) // cbHdr of DbgRvaVaBlob
		add(table, uint64(header.U32()), frameTable{entrySize: 12, hasEnds: true})
	}
}

func (f *file) readSections(optional debugHeader) error {
	headers := optional.stream(sectionHeaders)
	if omap := optional.stream(omapToSource); omap.size > 0 {
		f.omap = omap.read(0, omap.size)
		f.size.Add(omap.heapSize(f.omap))
		if original := optional.stream(originalSectionHeaders); original.size > 0 { // Syzygy leaves them in the usual place
			headers = original
		}
	}
	const headerSize = 40 // IMAGE_SECTION_HEADER
	for c := headers.cursor(); c.Len() >= headerSize; {
		c.Skip(8) // Name
		size := c.U32()
		address := c.U32()
		c.Skip(20)
		f.sections = append(f.sections, section{address, size, c.U32()&(pe.IMAGE_SCN_MEM_EXECUTE|pe.IMAGE_SCN_CNT_CODE) != 0})
	}
	if len(f.sections) == 0 {
		return errors.New("it has no section headers")
	}
	return nil
}

// readModules reads the ModInfo records.
func (f *file) readModules(container *msf, c binread.Cursor) error {
	taken := map[uint16]bool{}
	for c.Len() > 0 {
		c.Skip(34) // the first contribution and flags
		number := c.U16()
		symbolsSize := uint64(c.U32())
		c11Size := uint64(c.U32())
		linesSize := uint64(c.U32())
		c.Skip(16)
		name := binread.View(c.CString())
		c.CString() // ObjFileName
		align(&c)
		if taken[number] { // or a small file could have one large stream read for each of many modules
			f.modules = append(f.modules, module{})
			continue
		}
		taken[number] = true
		f.modules = append(f.modules, module{
			name: name, stream: container.stream(uint32(number)), symbolsSize: symbolsSize, linesAt: symbolsSize + c11Size, linesSize: linesSize,
		})
	}
	f.size.Add(int64(len(f.modules)) * int64(unsafe.Sizeof(module{})))
	if c.Failed() {
		return errors.New("its list of modules is cut off")
	}
	return nil
}

// readContributions reads which module each piece of code came from.
func (f *file) readContributions(c binread.Cursor) error {
	const version60, version2 = 0xeffe0000 + 19970605, 0xeffe0000 + 20140516
	entrySize := 28
	switch version := c.U32(); {
	case version == version2:
		entrySize = 32
	case version != version60 && c.Len() > 0:
		return fmt.Errorf("its section contributions have the unknown version %#x", version)
	}
	var list []spans.Span
	for c.Len() >= entrySize {
		entry := c.Sub(uint64(entrySize))
		number := entry.U16()
		entry.Skip(2)
		start, isCode := f.codeAddress(number, entry.U32())
		size := uint64(entry.U32())
		isCOMDAT := entry.U32()&pe.IMAGE_SCN_LNK_COMDAT != 0
		module := uint64(entry.U16())
		if isCode && module < uint64(len(f.modules)) {
			list = append(list, spans.Span{Low: start, High: start + size, Value: contributionValue(module, isCOMDAT)})
		}
	}
	f.contributions = spans.Flatten(list)
	f.size.Add(int64(len(f.contributions)) * int64(unsafe.Sizeof(spans.Span{})))
	return nil
}

// codeAddress returns the address of an offset in a section, if that section holds code.
func (f *file) codeAddress(number uint16, offset uint32) (uint64, bool) {
	if number == 0 || int(number) > len(f.sections) {
		return 0, false
	}
	s := f.sections[number-1]
	return uint64(s.address) + uint64(offset), s.executable
}

// fromImage returns the address that the file has for a link-time one, and false for code that a later tool added.
func (f *file) fromImage(address uint64) (uint64, bool) {
	rva := address - f.base
	if len(f.omap) == 0 || rva >= 1<<32 {
		return rva, rva < 1<<32
	}
	const entrySize = 8
	next := sort.Search(len(f.omap)/entrySize, func(i int) bool {
		return uint64(binary.LittleEndian.Uint32(f.omap[i*entrySize:])) > rva
	})
	if next == 0 {
		return 0, false
	}
	entry := binread.New(f.omap[(next-1)*entrySize:], false)
	from := uint64(entry.U32())
	to := uint64(entry.U32())
	return to + rva - from, to != 0
}
