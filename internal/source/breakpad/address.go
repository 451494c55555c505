package breakpad

import (
	"strings"

	"github.com/profsym/profsym/internal/source"
	"github.com/profsym/profsym/symbol"
)

// A symbol file counts from the lowest address that its binary loads, and does not say which that is.

// place returns the query for a link-time address, unless it lies outside the binary's code.
func (f *symbolFile) place(address uint64) (query, bool) {
	if f.binary == nil {
		return query{address: address}, true
	}
	base := f.binary.Base()
	for _, section := range f.binary.Sections {
		if section.Executable && address-section.Addr < section.Size {
			return query{address: address - base, sectionStart: section.Addr - base, inSection: true}, address >= base
		}
	}
	return query{}, false
}

// LinkAddress implements [source.Layout]. It does without the binary, by what linkers do unless told otherwise.
func (f *symbolFile) LinkAddress(m *symbol.Mapping, value uint64) (uint64, bool) {
	switch {
	case m.Space == symbol.ModuleOffset, m.Space == symbol.RelativePC && m.Limit == 0:
		return value, true
	case m.Space == symbol.LinkTime:
		return f.fromLinkTime(value)
	case m.Space == symbol.RunTime:
		shift, ok := f.shiftOf(m)
		return value - m.Start + m.Offset - m.StartOffset + shift, ok
	case m.Start-m.Offset+m.StartOffset != m.LoadBias: // it was moved, so it was linked at 0
		return value, true
	}
	// The code of a program that cannot move lies at most one large page above where its offset would put it.
	for _, base := range [...]uint64{0x10000000, 0x8048000, 0x400000, 0x200000, 0x10000} {
		if m.LoadBias-base <= 64<<10 {
			return value - base, value >= base
		}
	}
	return 0, false
}

func (f *symbolFile) fromLinkTime(address uint64) (uint64, bool) {
	const appleProgramBase = 1 << 32
	lowestFixedBase := uint64(0x10000)
	switch {
	case f.isWindows(): // the image base is not recorded
		return 0, false
	case f.isApple() && strings.Contains(f.arch, "64"):
		return address &^ appleProgramBase, true
	case f.isApple():
		return 0, false
	case strings.HasSuffix(f.name, ".so") || strings.Contains(f.name, ".so."):
		return address, true
	case f.arch == "x86_64" || f.arch == "x86" || f.arch == "arm64":
		lowestFixedBase = 0x200000
	}
	return address, address < lowestFixedBase
}

func (f *symbolFile) shiftOf(m *symbol.Mapping) (shift uint64, known bool) {
	low, high := uint64(1<<64-1), uint64(0)
	for _, t := range [...]table{f.functions, f.publics, f.unwound()} {
		if len(t) > 0 {
			last := t[len(t)-1]
			low, high = min(low, t[0].key), max(high, last.key+max(last.size, 1))
		}
	}
	return source.CodeShift(m, low, high)
}
