package object

import (
	"slices"

	"github.com/profsym/profsym/symbol"
)

// LinkAddress turns an address of a mapping of this file into the one that its symbols use.
// It reports false where the mapping cannot be of this file at that address, or could be of several places in it.
func (f *File) LinkAddress(m *symbol.Mapping, value uint64) (uint64, bool) {
	if offset, ok := ImageOffset(m, value); ok && f.IsPE() {
		return f.Base() + offset, true
	}
	switch {
	case m.Space == symbol.LinkTime:
		return value, true
	case f.IsPE() && m.Space == symbol.RunTime && m.Start == 0: // the mapping stands for all of memory
		return value, true
	case m.Space == symbol.ModuleOffset:
		return value + f.Base(), true
	case m.Space == symbol.RelativePC && m.LoadBias != 0:
		return f.fromRelativePC(m, value)
	case m.Space == symbol.RelativePC: // without a bias it is a file offset, which also serves a mapping that was split
		return f.fromOffset(m, value)
	case len(f.Segments) == 0: // perf inject maps .text alone, and old versions write no program headers
		text := f.Section(".text")
		if text == nil || value-m.Start >= text.Size {
			return 0, false
		}
		return text.Addr + value - m.Start, true
	case f.Type == Executable && !f.MachO && f.ranInPlace(m): // tools such as patchelf move its code in the file only
		return value, true
	}
	return f.fromOffset(m, value-m.Start+m.Offset-m.StartOffset)
}

// ImageOffset returns the distance of an address from the start of a PE image, if the mapping alone tells it.
// Windows maps an image as a whole, so its distances are not those of the file.
func ImageOffset(m *symbol.Mapping, value uint64) (uint64, bool) {
	isWhole := m.Offset == m.StartOffset
	switch m.Space {
	case symbol.ModuleOffset:
		return value, true
	case symbol.RelativePC:
		return value - m.LoadBias, isWhole
	case symbol.RunTime:
		return value - m.Start, isWhole && m.Start != 0
	}
	return 0, false
}

// maxPage is the largest page size of the machines that record.
const maxPage = 64 << 10

// ranInPlace reports whether a mapping lies at a code segment's own addresses. Some converters move mappings.
func (f *File) ranInPlace(m *symbol.Mapping) bool {
	return m.Start != 0 && slices.ContainsFunc(f.Segments, func(s Segment) bool {
		return s.Executable && m.Start+maxPage > s.Addr && m.Start < s.Addr+s.MemSize && m.Limit > s.Addr
	})
}

// fromOffset finds the address of an offset in the file that ran.
func (f *File) fromOffset(m *symbol.Mapping, offset uint64) (uint64, bool) {
	mappedFrom := m.Offset - m.StartOffset
	if start, ok := f.onlySegmentOfSize(m); ok {
		return offset - mappedFrom + start, true
	}
	var end uint64 // of the previous segment in the file that ran
	for _, s := range f.Segments {
		if f.lostOffsets(s) {
			// Linkers put each segment at the first offset after its predecessor that agrees with its address.
			s.Offset = end + (s.Addr-end)%max(s.Align, 1)
			s.FileSize = s.MemSize
		}
		if at := offset - s.Offset; at < s.FileSize && (s.Executable || !f.DebugOnly) {
			return s.Addr + at, true
		}
		end = s.Offset + s.FileSize
	}
	return 0, false
}

// lostOffsets reports whether taking out the code has changed a segment's p_offset and p_filesz.
func (f *File) lostOffsets(s Segment) bool { return f.DebugOnly && s.FileSize < s.MemSize }

// onlySegmentOfSize serves a debug file. If a mapping has as many pages as one code segment and no other,
// it returns the address of that segment's first page.
func (f *File) onlySegmentOfSize(m *symbol.Mapping) (start uint64, ok bool) {
	count := 0
	for _, s := range f.Segments {
		if !s.Executable || !f.lostOffsets(s) {
			continue
		}
		for _, page := range [...]uint64{4 << 10, 16 << 10, maxPage} {
			first := s.Addr &^ (page - 1)
			end := (s.Addr + s.MemSize + page - 1) &^ (page - 1)
			if m.Start%page == 0 && m.Limit-m.Start == end-first {
				start = first
				count++
				break
			}
		}
	}
	return start, count == 1
}

// fromRelativePC adds what the producer's load bias fell short of the true one. Only addresses and
// alignments are used, which a debug file keeps.
func (f *File) fromRelativePC(m *symbol.Mapping, pc uint64) (uint64, bool) {
	for _, s := range f.Segments {
		if s.Executable {
			down := func(v uint64) int64 { return int64(v - v%max(s.Align, 1)) }
			bias := down(s.Addr) - down(m.Offset-m.StartOffset)
			return pc + uint64(max(0, bias-int64(m.LoadBias))), true
		}
	}
	return 0, false
}

// Base returns the lowest address that the file loads.
func (f *File) Base() uint64 {
	if len(f.Segments) == 0 {
		return 0
	}
	base := f.Segments[0].Addr
	for _, s := range f.Segments {
		base = min(base, s.Addr)
	}
	return base
}

// InCode reports whether an address lies in an executable segment, or in an executable section of a file without segments.
func (f *File) InCode(address uint64) bool {
	if len(f.Segments) == 0 {
		return slices.ContainsFunc(f.Sections, func(s *Section) bool { return s.Executable && address-s.Addr < s.Size })
	}
	return slices.ContainsFunc(f.Segments, func(s Segment) bool { return s.Executable && address-s.Addr < s.MemSize })
}

// InPLT reports whether an address lies among the stubs, which only a file with the code can name.
func (f *File) InPLT(address uint64) bool {
	return slices.ContainsFunc(f.Sections, func(s *Section) bool { return address-s.Addr < s.Size && s.IsPLT() })
}

// ShiftTo returns what must be added to this file's addresses to get those of another file of the same build.
// It is 0 unless one of them was moved after linking, as prelink does.
func (f *File) ShiftTo(other *File) uint64 {
	for _, s := range f.Sections {
		for _, o := range other.Sections {
			if s.Name == ".text" && o.Name == ".text" && s.Size == o.Size {
				return o.Addr - s.Addr
			}
		}
	}
	return 0
}
