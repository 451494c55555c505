package object

import (
	"debug/elf"
	"slices"

	"github.com/profsym/profsym/internal/base/binread"
)

// dynamicTags is the content of PT_DYNAMIC.
type dynamicTags map[elf.DynTag]uint64

// sectionsFromSegments stands in for section headers that were stripped. It makes a nameless section
// of each PT_LOAD, and the usual named ones of the tables that PT_DYNAMIC leads to.
func (f *File) sectionsFromSegments() {
	tags := dynamicTags{}
	c := f.cursor(f.slice(f.dynamic.Offset, f.dynamic.FileSize))
	for c.Len() > 0 {
		tag := elf.DynTag(c.Uint(f.AddrSize))
		if tag == elf.DT_NULL {
			break
		}
		tags[tag] = c.Uint(f.AddrSize)
	}
	if tags[elf.DT_SYMTAB] == 0 {
		return
	}
	f.noSectionHeaders = true
	f.Sections = []*Section{{}} // SHN_UNDEF
	for _, s := range f.Segments {
		f.Sections = append(f.Sections, &Section{Addr: s.Addr, Size: s.MemSize, Align: s.Align, Allocated: true, Executable: s.Executable})
	}
	jumps := f.loadedSection(".rel.plt", elf.SHT_REL, tags[elf.DT_JMPREL], tags[elf.DT_PLTRELSZ])
	if elf.DynTag(tags[elf.DT_PLTREL]) == elf.DT_RELA {
		jumps = f.loadedSection(".rela.plt", elf.SHT_RELA, tags[elf.DT_JMPREL], tags[elf.DT_PLTRELSZ])
	}
	count := f.dynamicSymbolCount(tags)
	for r := range f.relocations(jumps) { // in a file without exports, GNU ld's DT_GNU_HASH counts no imports
		count = max(count, r.symbol+1)
	}
	symbols := f.loadedSection(".dynsym", elf.SHT_DYNSYM, tags[elf.DT_SYMTAB], count*uint64(f.symbolSize()))
	symbols.link = f.addSection(f.loadedSection(".dynstr", elf.SHT_STRTAB, tags[elf.DT_STRTAB], tags[elf.DT_STRSZ]))
	jumps.link = f.addSection(symbols)
	f.addSection(jumps)
	f.addSection(f.loadedSection(".got.plt", elf.SHT_PROGBITS, tags[elf.DT_PLTGOT], uint64(f.AddrSize)))
	f.Sections = append(f.Sections, f.findPLT()...)
}

// addSection returns the number that it gives a section.
func (f *File) addSection(s *Section) uint32 {
	f.Sections = append(f.Sections, s)
	return uint32(len(f.Sections) - 1)
}

// loadedSection returns a section of loaded bytes, as far as the file holds them.
func (f *File) loadedSection(name string, kind elf.SectionType, address, size uint64) *Section {
	content := f.Loaded(address)
	size = min(size, uint64(len(content)))
	return &Section{Name: name, Addr: address, Size: size, Allocated: true, kind: uint32(kind), raw: content[:size]}
}

// dynamicSymbolCount returns the length of the table at DT_SYMTAB, which only the hash tables give.
func (f *File) dynamicSymbolCount(tags dynamicTags) uint64 {
	if address, ok := tags[elf.DT_HASH]; ok {
		wordSize := 4
		if f.Arch == "s390x" {
			wordSize = f.AddrSize
		}
		c := f.cursor(f.Loaded(address))
		c.Skip(uint64(wordSize)) // nbucket
		return c.Uint(wordSize)  // nchain
	}
	if address, ok := tags[elf.DT_GNU_HASH]; ok {
		return f.gnuHashCount(f.cursor(f.Loaded(address)))
	}
	return 0
}

// gnuHashCount follows the last chain of a DT_GNU_HASH table to its end, which has bit 0 set.
func (f *File) gnuHashCount(c binread.Cursor) uint64 {
	bucketCount := uint64(c.U32())
	firstHashed := uint64(c.U32())
	bloomWords := uint64(c.U32())
	c.Skip(4 + bloomWords*uint64(f.AddrSize)) // the Bloom filter's shift and words
	var last uint64
	buckets := c.Sub(4 * bucketCount)
	for buckets.Len() > 0 {
		last = max(last, uint64(buckets.U32()))
	}
	if last < firstHashed {
		return firstHashed
	}
	c.Skip(4 * (last - firstHashed))
	for c.U32()&1 == 0 && !c.Failed() {
		last++
	}
	return last + 1
}

// findPLT returns sections around the stubs in the code. Nothing else jumps through the slots of DT_JMPREL.
func (f *File) findPLT() []*Section {
	const align = 16
	missing := map[uint64]bool{}
	for _, slot := range f.lazySlots() {
		missing[slot] = true
	}
	var found []*Section
	add := func(address, size, slot uint64) {
		if !missing[slot] {
			return
		}
		delete(missing, slot)
		start := address
		if last := len(found) - 1; last >= 0 && address-(found[last].Addr+found[last].Size) < align {
			start = found[last].Addr
			found = found[:last]
		}
		s := f.loadedSection(".plt", elf.SHT_PROGBITS, start, address+size-start)
		s.Executable = true
		found = append(found, s)
	}
	// A file has one or two segments of code. Searching no more keeps the time linear in its size.
	code := slices.DeleteFunc(slices.Clone(f.Segments), func(s Segment) bool { return !s.Executable })
	for _, segment := range code[:min(len(code), 2)] {
		if len(missing) > 0 {
			start := (segment.Addr + align - 1) &^ (align - 1)
			f.decodeStubs(f.loadedSection("", elf.SHT_PROGBITS, start, segment.FileSize), nil, add)
		}
	}
	return found
}

// segmentSection returns the number of the stand-in section that holds an address, or 0.
func (f *File) segmentSection(address uint64) uint32 {
	const maxSearched = 64 // far more than linkers write; each symbol searches them
	segments := f.Segments[:min(len(f.Segments), maxSearched)]
	return uint32(1 + slices.IndexFunc(segments, func(s Segment) bool { return address-s.Addr < s.MemSize }))
}
