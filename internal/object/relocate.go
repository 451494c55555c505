package object

import (
	"context"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/profsym/profsym/internal/work"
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
		if target := f.Sections[table.info]; givesLines(target.Name) && target == f.Section(target.Name) {
			if relocated[table.info] {
				err = fmt.Errorf("section %s has two tables of relocations", target.Name)
				break
			}
			relocated[table.info], tables = true, append(tables, table)
		}
	}
	if err == nil {
		err = work.Each(ctx, len(tables), work.Workers(len(tables)), func(_, i int) error {
			target := f.Sections[tables[i].info]
			if err := f.relocate(ctx, target, tables[i]); err != nil {
				return fmt.Errorf("%s: %w", tables[i].Name, err)
			}
			return nil
		})
	}
	for _, s := range f.Sections {
		if err != nil && givesLines(s.Name) {
			s.replace(nil)
		}
	}
	return err
}

func givesLines(name string) bool {
	return slices.Contains([]string{".debug_info", ".debug_abbrev", ".debug_line", ".debug_line_str", ".debug_str",
		".debug_str_offsets", ".debug_addr", ".debug_ranges", ".debug_rnglists", ".debug_aranges"}, name)
}

// replace gives a section other content. What it was decompressed into is released.
func (s *Section) replace(content []byte) {
	_ = s.close() // unmapping our own memory does not fail
	s.raw, s.unpacker, s.mapped = content, nil, false
}

func (f *File) relocate(ctx context.Context, target, table *Section) error {
	original, err := target.Data()
	if err != nil {
		return err
	}
	content := slices.Clone(original)
	target.Release(0, target.Len())
	var order binary.ByteOrder = binary.LittleEndian
	if f.BigEndian {
		order = binary.BigEndian
	}
	symbols := f.symbolTable(table.link)
	inPlace := elf.SectionType(table.kind) == elf.SHT_REL
	// Nearly all entries repeat the kind and symbol of the one before.
	var last elfRelocation
	var value uint64
	width, n := 0, 0
	for r := range f.relocations(table) {
		if n++; n%(1<<16) == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		if r.kind != last.kind {
			if width = absoluteWidth(f.Arch, r.kind); width < 0 {
				return fmt.Errorf("relocations of type %d on %s are not supported", r.kind, f.Arch)
			}
		}
		if r.symbol != last.symbol {
			if r.symbol >= uint64(symbols.len()) {
				return fmt.Errorf("entry %d refers to symbol %d of %d", n-1, r.symbol, symbols.len())
			}
			s := symbols.at(r.symbol)
			value = s.value + f.Sections[s.section].Addr
		}
		last = r
		if r.offset > uint64(len(content)) || uint64(len(content))-r.offset < uint64(width) {
			return fmt.Errorf("entry %d lies outside %s", n-1, target.Name)
		}
		switch field := content[r.offset:]; {
		case width == 4 && inPlace:
			order.PutUint32(field, order.Uint32(field)+uint32(value))
		case width == 4:
			order.PutUint32(field, uint32(value+r.addend))
		case width == 8 && inPlace:
			order.PutUint64(field, order.Uint64(field)+value)
		case width == 8:
			order.PutUint64(field, value+r.addend)
		}
	}
	table.Release(0, table.Len())
	target.replace(content)
	return nil
}

// absoluteWidth returns the size of the field that a relocation sets to symbol plus addend:
// 0 if it can be passed over, and -1 if it is of another sort.
func absoluteWidth(arch string, kind uint32) int {
	var wide, narrow []uint32
	switch arch {
	case "x86_64":
		if r := elf.R_X86_64(kind); r == elf.R_X86_64_DTPOFF32 || r == elf.R_X86_64_DTPOFF64 { // a variable's location
			return 0
		}
		wide, narrow = []uint32{uint32(elf.R_X86_64_64)}, []uint32{uint32(elf.R_X86_64_32), uint32(elf.R_X86_64_32S)}
	case "aarch64":
		wide, narrow = []uint32{uint32(elf.R_AARCH64_ABS64)}, []uint32{uint32(elf.R_AARCH64_ABS32)}
	case "i386":
		narrow = []uint32{uint32(elf.R_386_32)}
	case "arm":
		narrow = []uint32{uint32(elf.R_ARM_ABS32)}
	}
	switch {
	case kind == 0:
		return 0
	case slices.Contains(wide, kind):
		return 8
	case slices.Contains(narrow, kind):
		return 4
	}
	return -1
}
