package object

import (
	"context"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/profsym/profsym/internal/base/parallel"
)

// Relocate makes the debug info of a relocatable file true for the addresses that the caller has given
// its sections. It must be called at most once, and before the file is shared.
// If it fails, the file is left with its symbols and no debug info.
func (f *File) Relocate(ctx context.Context) error {
	if f.Type != Relocatable || f.MachO {
		return nil
	}
	var tables []*Section
	relocated := map[uint32]bool{}
	var err error
	for _, table := range f.Sections {
		kind := elf.SectionType(table.kind)
		if kind != elf.SHT_RELA && kind != elf.SHT_REL || int64(table.info) >= int64(len(f.Sections)) {
			continue
		}
		// Of several sections with one name only the first is ever read.
		if target := f.Sections[table.info]; isLookupSection(target.Name) && target == f.Section(target.Name) {
			if relocated[table.info] {
				err = fmt.Errorf("section %s has two tables of relocations", target.Name)
				break
			}
			relocated[table.info] = true
			tables = append(tables, table)
		}
	}
	if err == nil {
		err = parallel.Each(ctx, len(tables), parallel.Workers(len(tables)), func(_, i int) error {
			target := f.Sections[tables[i].info]
			if err := f.relocate(ctx, target, tables[i]); err != nil {
				return fmt.Errorf("%s: %w", tables[i].Name, err)
			}
			return nil
		})
	}
	if err != nil {
		f.dropDebugInfo()
	}
	return err
}

// PlaceText relocates a file that nobody has laid out, so that an address is an offset into .text, or into
// the only section of code. All sections begin at 0, so the others are put out of reach.
func (f *File) PlaceText(ctx context.Context) error {
	if f.Type != Relocatable || f.MachO {
		return nil
	}
	const outOfReach = 1 << 31
	code := slices.DeleteFunc(slices.Clone(f.Sections), func(s *Section) bool { return !s.Executable || s.Size == 0 })
	if len(code) > 1 {
		code = slices.DeleteFunc(code, func(s *Section) bool { return s.Name != ".text" })
	}
	for _, s := range f.Sections {
		if s.Allocated && (len(code) != 1 || s != code[0]) {
			s.Addr = outOfReach
			s.Allocated = false
			s.Executable = false
		}
	}
	if len(code) != 1 {
		f.dropDebugInfo()
		return errors.New("it is not linked, and an address could lie in any of its sections")
	}
	return f.Relocate(ctx)
}

func (f *File) dropDebugInfo() {
	for _, s := range f.Sections {
		if isLookupSection(s.Name) {
			s.replace(nil)
		}
	}
}

// isLookupSection reports whether the DWARF engine reads a section.
func isLookupSection(name string) bool {
	return slices.Contains([]string{".debug_info", ".debug_abbrev", ".debug_line", ".debug_line_str", ".debug_str",
		".debug_str_offsets", ".debug_addr", ".debug_ranges", ".debug_rnglists", ".debug_aranges"}, name)
}

// replace gives a section other content. What it was decompressed into is released.
func (s *Section) replace(content []byte) {
	_ = s.close() // unmapping our own memory does not fail
	s.raw = content
	s.decompressor = nil
	s.mapped = false
	s.relocated = true
}

// relocate applies one table. A large module has a million entries, so the loop calls nothing for most of them.
func (f *File) relocate(ctx context.Context, target, table *Section) error {
	original, err := target.Data()
	if err != nil {
		return err
	}
	entries, err := table.Data()
	if err != nil {
		return err
	}
	content := slices.Clone(original)
	target.Release(0, target.Len())
	symbols := f.symbolTable(table.link)
	values := make([]uint64, symbols.len())
	for i := range values {
		s := symbols.at(uint64(i))
		values[i] = s.value + f.Sections[s.section].Addr
	}

	// Every architecture that is supported has RELA if it is 64-bit, and else REL with the addend in place.
	wide := f.AddrSize == 8
	size := 8 // of Elf32_Rel
	if wide {
		size = 24 // of Elf64_Rela
	}
	if f.BigEndian || wide != (elf.SectionType(table.kind) == elf.SHT_RELA) {
		return fmt.Errorf("this form of relocations on %s is not supported", f.Arch)
	}
	order := binary.LittleEndian
	var lastKind uint32
	var width uint64
	for n := 0; len(entries) >= size; n, entries = n+1, entries[size:] {
		if n%(1<<16) == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		var r elfRelocation
		if wide {
			r = elfRelocation{offset: order.Uint64(entries), kind: order.Uint32(entries[8:]), symbol: uint64(order.Uint32(entries[12:])), addend: order.Uint64(entries[16:])}
		} else {
			r = elfRelocation{offset: uint64(order.Uint32(entries)), kind: uint32(entries[4]), symbol: uint64(order.Uint32(entries[4:]) >> 8)}
		}
		if r.kind != lastKind {
			var supported bool
			width, supported = absoluteWidth(f.Arch, r.kind)
			if !supported {
				return fmt.Errorf("relocations of type %d on %s are not supported", r.kind, f.Arch)
			}
			lastKind = r.kind
		}
		if r.symbol >= uint64(len(values)) {
			return fmt.Errorf("entry %d refers to symbol %d of %d", n, r.symbol, len(values))
		}
		if r.offset > uint64(len(content)) || uint64(len(content))-r.offset < width {
			return fmt.Errorf("entry %d lies outside %s", n, target.Name)
		}
		field := content[r.offset:]
		value := values[r.symbol] + r.addend
		switch {
		case width == 4 && wide:
			order.PutUint32(field, uint32(value))
		case width == 4:
			order.PutUint32(field, uint32(value)+order.Uint32(field))
		case width == 8:
			order.PutUint64(field, value)
		}
	}
	table.Release(0, table.Len())
	target.replace(content)
	return nil
}

// absoluteWidth returns the size of the field that a relocation sets to symbol plus addend,
// or 0 for one that can be passed over.
func absoluteWidth(arch string, kind uint32) (width uint64, supported bool) {
	switch arch {
	case "x86_64":
		switch elf.R_X86_64(kind) {
		case elf.R_X86_64_64:
			return 8, true
		case elf.R_X86_64_32, elf.R_X86_64_32S:
			return 4, true
		case elf.R_X86_64_DTPOFF32, elf.R_X86_64_DTPOFF64: // a variable's location
			return 0, true
		}
	case "aarch64":
		switch elf.R_AARCH64(kind) {
		case elf.R_AARCH64_ABS64:
			return 8, true
		case elf.R_AARCH64_ABS32:
			return 4, true
		}
	case "i386":
		if elf.R_386(kind) == elf.R_386_32 {
			return 4, true
		}
	case "arm":
		if elf.R_ARM(kind) == elf.R_ARM_ABS32 {
			return 4, true
		}
	}
	return 0, kind == 0
}
