package object

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"strings"
)

// A Stub is an entry of the procedure linkage table. It has no symbol of its own.
type Stub struct {
	Addr, Size uint64
	Name       string // the function that it leads to, or empty
	Resolver   uint64 // without a Name: the address of the ifunc that chooses the function
}

// IsPLT reports whether a section holds stubs.
func (s *Section) IsPLT() bool {
	return s.Executable && (s.Name == ".plt" || s.Name == ".iplt" || strings.HasPrefix(s.Name, ".plt."))
}

// Stubs returns the stubs whose target the relocations name.
func (f *File) Stubs() []Stub {
	var stubs []Stub
	bySlot := map[uint64][]int{} // the stubs that jump through each slot of the global offset table
	add := func(address, size, slot uint64) {
		bySlot[slot] = append(bySlot[slot], len(stubs))
		stubs = append(stubs, Stub{Addr: address, Size: size})
	}
	lazySlots := f.lazySlots()
	for _, s := range f.Sections {
		if s.IsPLT() && !s.Compressed() {
			f.decodeStubs(s, lazySlots, add)
		}
	}
	for _, s := range f.Sections {
		if kind := elf.SectionType(s.kind); !s.Allocated || kind != elf.SHT_RELA && kind != elf.SHT_REL || len(stubs) == 0 {
			continue
		}
		symbols := f.symbolTable(s.link)
		for r := range f.relocations(s) {
			for _, i := range bySlot[r.offset] {
				if r.symbol != 0 {
					stubs[i].Name = symbols.name(symbols.at(r.symbol).name)
				} else {
					stubs[i].Resolver = r.addend
				}
			}
			delete(bySlot, r.offset)
		}
	}
	return stubs
}

// lazySlots returns the slots of the global offset table that DT_JMPREL relocates, in its order.
func (f *File) lazySlots() []uint64 {
	var slots []uint64
	for _, name := range []string{".rela.plt", ".rel.plt"} {
		for r := range f.relocations(f.Section(name)) {
			slots = append(slots, r.offset)
		}
	}
	return slots
}

// decodeStubs calls add for each stub in a section, with the slot that it jumps through.
func (f *File) decodeStubs(s *Section, lazySlots []uint64, add func(address, size, slot uint64)) {
	switch {
	case f.Arch == "x86_64", f.Arch == "i386":
		f.decodeX86Stubs(s, lazySlots, add)
	case f.Arch == "aarch64":
		decodeARM64Stubs(s, add)
	case s.Name == ".plt":
		countStubs(s, f.Arch, lazySlots, add)
	}
}

// decodeX86Stubs reads each entry's jump, since linkers order the entries differently from the relocations.
func (f *File) decodeX86Stubs(s *Section, lazySlots []uint64, add func(address, size, slot uint64)) {
	const endbr = "\xf3\x0f\x1e" // endbr64 and endbr32 differ in their fourth byte
	size := 16
	if len(s.raw) >= 8 && s.raw[0] == 0xff && s.raw[6] == 0x66 && s.raw[7] == 0x90 { // a jump and a nop, no more
		size = 8
	}
	var got uint64
	if table := f.Section(".got.plt"); table != nil {
		got = table.Addr
	} else if table := f.Section(".got"); table != nil {
		got = table.Addr
	}
	for at := 0; at+size <= len(s.raw); at += size {
		code := s.raw[at : at+size]
		if bytes.HasPrefix(code, []byte(endbr)) {
			code = code[4:]
		}
		if len(code) >= 12 && code[0] == 0x41 && code[1] == 0xbb { // mold loads the index first
			code = code[6:]
		}
		code = bytes.TrimPrefix(code, []byte{0xf2}) // bnd
		if len(code) < 6 {
			continue
		}
		address := s.Addr + uint64(at)
		operand := uint64(int32(binary.LittleEndian.Uint32(code[2:])))
		switch {
		case code[0] == 0xff && code[1] == 0x25 && f.Arch == "x86_64": // jmp *operand(%rip)
			add(address, uint64(size), address+uint64(size-len(code)+6)+operand)
		case code[0] == 0xff && code[1] == 0x25: // jmp *operand
			add(address, uint64(size), uint64(uint32(operand)))
		case code[0] == 0xff && code[1] == 0xa3: // jmp *operand(%ebx)
			add(address, uint64(size), got+operand)
		case code[0] == 0x68 && f.Arch == "x86_64": // the lazy half of a split entry pushes its index
			if index := uint64(binary.LittleEndian.Uint32(code[1:])); index < uint64(len(lazySlots)) {
				add(address, uint64(size), lazySlots[index])
			}
		}
	}
}

// decodeARM64Stubs finds each "adrp x16; ldr x17, [x16, #n]" and the "br x17" that ends it.
func decodeARM64Stubs(s *Section, add func(address, size, slot uint64)) {
	const bti, branch = 0xd503245f, 0xd61f0220
	word := func(at int) uint32 {
		if at < 0 || at+4 > len(s.raw) {
			return 0
		}
		return binary.LittleEndian.Uint32(s.raw[at:])
	}
	for at := 0; at+16 <= len(s.raw); at += 4 {
		adrp := word(at)
		ldr := word(at + 4)
		// The masks leave the opcodes and registers, without the immediates.
		if adrp&0x9f00001f != 0x90000010 || ldr&0xffc003ff != 0xf9400211 {
			continue
		}
		// adrp has 21 bits of pages, immhi in bits 5 to 23 and immlo in 29 and 30; the shifts by 11 sign-extend them.
		// ldr has 12 bits of 8-byte words from bit 10 on.
		pages := int64(int32((adrp>>5&0x7ffff<<2|adrp>>29&3)<<11) >> 11)
		slot := (s.Addr+uint64(at))&^0xfff + uint64(pages<<12) + uint64(ldr>>10&0xfff)*8
		start, end := at, at+16
		if word(at-4) == bti {
			start -= 4
		}
		if word(at+12) != branch { // pointer authentication comes first
			end += 4
		}
		add(s.Addr+uint64(start), uint64(end-start), slot)
	}
}

// countStubs serves tables whose entries follow a header in the order of their relocations,
// and only where the sizes add up.
func countStubs(s *Section, arch string, lazySlots []uint64, add func(address, size, slot uint64)) {
	type layout struct{ header, entry uint64 }
	var layouts []layout
	switch arch {
	case "arm":
		layouts = []layout{{20, 12}, {32, 16}} // GNU ld, lld
	case "riscv64", "riscv32", "loongarch":
		layouts = []layout{{32, 16}}
	case "s390x":
		layouts = []layout{{32, 32}}
	}
	for _, l := range layouts {
		if l.header+l.entry*uint64(len(lazySlots)) == s.Size {
			for i, slot := range lazySlots {
				add(s.Addr+l.header+l.entry*uint64(i), l.entry, slot)
			}
			return
		}
	}
}
