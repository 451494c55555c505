package object

import (
	"cmp"
	"debug/pe"
	"encoding/binary"
	"slices"
	"sort"

	"github.com/profsym/profsym/internal/base/binread"
	"github.com/profsym/profsym/internal/demangle"
)

// The fields of a COFF symbol that debug/pe does not name.
const (
	coffClassExternal = 2
	coffClassStatic   = 3
	coffTypeFunction  = 0x20
)

// defined yields the COFF symbols, which MinGW and Go leave in an image. They have no sizes.
func (p *peImage) defined(yield func(Symbol) bool) {
	sections := p.file.Sections
	for c := binread.New(p.coffSymbols, false); c.Len() > 0; {
		name := p.coffName(c.Bytes(8))
		value := uint64(c.U32())
		number := int(c.U16())
		kind := c.U16()
		class := c.U8()
		c.Skip(uint64(c.U8()) * pe.COFFSymbolSize) // auxiliary records
		// The symbol of an input section, such as .text$mn, shares its address with a function.
		isSection := name == "" || name[0] == '.'
		if isSection || class != coffClassExternal && class != coffClassStatic || number >= len(sections) || !sections[number].Allocated {
			continue
		}
		section := sections[number]
		s := Symbol{Name: demangle.Undecorate(name, p.file.Arch == "i386"), Addr: section.Addr + value, SectionEnd: section.Addr + section.Size}
		switch {
		case section.Executable && kind == coffTypeFunction:
			s.Kind = Function
			s.Size = min(p.sizeInExceptionTable(s.Addr-p.base), s.SectionEnd-s.Addr) // strip -x drops the static ones that follow
		case section.Executable:
			s.Kind = Label
		}
		if class == coffClassExternal {
			s.Binding = Global
		}
		if value < section.Size && !yield(s) {
			return
		}
	}
}

// coffName reads a field that holds a short name, or else four zeros and an offset into the string table.
func (p *peImage) coffName(field []byte) string {
	c := binread.New(field, false)
	if c.U32() == 0 {
		return binread.View(binread.StringAt(p.coffStrings, uint64(c.U32())))
	}
	return binread.View(binread.Padded(field))
}

// exports yields the named entries of the export directory, except those that forward to another library.
func (p *peImage) exports(yield func(Symbol) bool) {
	symbols := p.readExports()
	slices.SortStableFunc(symbols, func(a, b Symbol) int { return cmp.Compare(a.Addr, b.Addr) })
	var size uint64
	for i, s := range slices.Backward(symbols) {
		switch {
		case i+1 == len(symbols):
			size = p.sizeOfExport(s, s.SectionEnd)
		case symbols[i+1].Addr > s.Addr:
			size = p.sizeOfExport(s, min(s.SectionEnd, symbols[i+1].Addr))
		}
		s.Size = size
		if s.Name != "" && !yield(s) {
			return
		}
	}
}

// readExports returns a symbol for each name, and one without a name for each ordinal.
func (p *peImage) readExports() (symbols []Symbol) {
	c := binread.At(p.directory(pe.IMAGE_DIRECTORY_ENTRY_EXPORT), 20, false)
	count := uint64(c.U32())
	nameCount := c.U32()
	addresses := binread.New(p.at(c.U32()), false)
	names := binread.New(p.at(c.U32()), false)
	ordinals := binread.New(p.at(c.U32()), false)
	if c.Failed() || 4*count > uint64(addresses.Len()) {
		return nil
	}
	directory := p.directories[pe.IMAGE_DIRECTORY_ENTRY_EXPORT]
	add := func(ordinal uint64, name []byte) {
		entry := addresses.From(4 * ordinal)
		rva := entry.U32()
		size := uint64(len(p.at(rva)))
		isForwarder := rva-directory.VirtualAddress < directory.Size
		if ordinal >= count || rva == 0 || isForwarder {
			return
		}
		// The names of C exports have lost their leading underscore already.
		s := Symbol{Name: demangle.Undecorate(binread.View(name), false), Addr: p.base + uint64(rva), Binding: Global, Exported: true}
		s.SectionEnd = s.Addr + max(size, 1)
		if p.file.InCode(s.Addr) {
			s.Kind = Function
		}
		symbols = append(symbols, s)
	}
	for ordinal := range count {
		add(ordinal, nil)
	}
	const maxName = 4096 // Microsoft's tools hash a longer one
	for i := uint32(0); i < nameCount && names.Len() > 0 && ordinals.Len() > 0; i++ {
		name := p.at(names.U32())
		add(uint64(ordinals.U16()), binread.StringAt(name[:min(len(name), maxName+1)], 0))
	}
	return symbols
}

// sizeOfExport returns how far an exported function reaches, at most to limit, or 0 if nothing says.
// Most functions of an image have no name, so the next export does not say.
func (p *peImage) sizeOfExport(s Symbol, limit uint64) uint64 {
	if s.Kind != Function {
		return 0
	}
	if size := p.sizeInExceptionTable(s.Addr - p.base); size > 0 {
		return min(size, limit-s.Addr)
	}
	return p.file.LeafSize(s.Addr, limit-s.Addr)
}

// sizeInExceptionTable returns how far the function at an address goes on, or 0 if it has no entry.
func (p *peImage) sizeInExceptionTable(rva uint64) uint64 {
	const maxParts = 256
	i := p.searchRuntimeFunctions(rva)
	if i < 0 || rva >= p.runtimeFunction(i).end {
		return 0
	}
	last := p.runtimeFunction(i)
	for next := i + 1; next < min(i+maxParts, p.runtimeFunctionCount()); next++ {
		part := p.runtimeFunction(next)
		if part.primary != last.primary || part.begin != last.end || part.end < last.end {
			break
		}
		last = part
	}
	return last.end - rva
}

// A runtimeFunction is an entry of the exception table, in relative virtual addresses.
type runtimeFunction struct {
	begin, end uint64
	primary    uint64 // the start of the function that this is a part of
}

func (p *peImage) runtimeFunctionSize() int {
	if p.file.Arch == "x86_64" {
		return 12
	}
	return 8
}

func (p *peImage) runtimeFunctionCount() int {
	if p.file.Arch != "x86_64" && p.file.Arch != "aarch64" {
		return 0
	}
	return len(p.runtimeFunctions) / p.runtimeFunctionSize()
}

// searchRuntimeFunctions returns the index of the last entry that begins at or before an address, or -1.
func (p *peImage) searchRuntimeFunctions(rva uint64) int {
	size := p.runtimeFunctionSize()
	return sort.Search(p.runtimeFunctionCount(), func(i int) bool {
		return uint64(binary.LittleEndian.Uint32(p.runtimeFunctions[i*size:])) > rva
	}) - 1
}

func (p *peImage) runtimeFunction(index int) runtimeFunction {
	c := binread.New(p.runtimeFunctions[index*p.runtimeFunctionSize():], false)
	begin := uint64(c.U32())
	if p.file.Arch == "aarch64" {
		return runtimeFunction{begin: begin, end: begin + p.arm64FunctionLength(c.U32()), primary: begin}
	}
	entry := runtimeFunction{begin: begin, end: uint64(c.U32()), primary: begin}
	const chainInfo, maxChain = 4 << 3, 32 // UNW_FLAG_CHAININFO, above the version
	for range maxChain {
		c = binread.New(p.at(c.U32()), false) // UNWIND_INFO
		if c.U8()&chainInfo == 0 {
			break
		}
		c.Skip(1)                          // SizeOfProlog
		codes := (uint64(c.U8()) + 1) &^ 1 // CountOfCodes, padded
		c.Skip(1 + 2*codes)
		entry.primary = uint64(c.U32())
		c.Skip(4) // EndAddress
	}
	return entry
}

// arm64FunctionLength reads the length from packed unwind data, or from the .xdata record that the word points to.
func (p *peImage) arm64FunctionLength(word uint32) uint64 {
	if isPacked := word&3 != 0; isPacked {
		return 4 * uint64(word>>2&(1<<11-1))
	}
	xdata := binread.New(p.at(word), false)
	return 4 * uint64(xdata.U32()&(1<<18-1))
}

// RuntimeFunction returns the start of the function at an address, as the exception table of a PE file gives it.
// It is 0 in a leaf function, and for every address of an i386 file.
func (f *File) RuntimeFunction(address uint64) uint64 {
	if f.pe == nil {
		return 0
	}
	rva := address - f.pe.base
	if i := f.pe.searchRuntimeFunctions(rva); i >= 0 {
		if entry := f.pe.runtimeFunction(i); rva < entry.end {
			return f.pe.base + entry.primary
		}
	}
	return 0
}
