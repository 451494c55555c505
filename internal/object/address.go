package object

import "github.com/profsym/profsym/symbol"

// LinkAddress turns an address of a mapping of this file into the one that its symbols use.
// It reports false where the mapping cannot be of this file at that address.
func (f *File) LinkAddress(m *symbol.Mapping, value uint64) (uint64, bool) {
	switch m.Space {
	case symbol.LinkTime:
		return value, true
	case symbol.ModuleOffset:
		return value + f.Base(), true
	}
	mappedFrom := m.Offset - m.StartOffset
	offset := value - m.Start + mappedFrom
	if m.Space == symbol.RelativePC {
		if m.LoadBias != 0 {
			return f.fromRelativePC(m, value)
		}
		offset = value // without a bias it is a file offset, which also serves a mapping that was split
	}
	var end uint64 // of the segment before, in the binary
	for _, s := range f.Segments {
		if f.DebugOnly && s.FileSize < s.MemSize {
			if base, whole := s.wholeMapping(m); whole {
				return offset - mappedFrom + base, true
			}
			// Taking the code out has spoilt the offsets. Linkers put each segment at the first
			// offset after its predecessor that agrees with its address.
			s.Offset, s.FileSize = end+(s.Addr-end)%max(s.Align, 1), s.MemSize
		}
		if at := offset - s.Offset; at < s.FileSize && (s.Executable || !f.DebugOnly) {
			return s.Addr + at, true
		}
		end = s.Offset + s.FileSize
	}
	return 0, false
}

// wholeMapping reports whether a mapping has just the pages of this code segment, and their first address.
func (s *Segment) wholeMapping(m *symbol.Mapping) (uint64, bool) {
	for _, page := range [...]uint64{4 << 10, 16 << 10, 64 << 10} {
		first := s.Addr &^ (page - 1)
		if s.Executable && m.Start%page == 0 && m.Limit-m.Start == (s.Addr+s.MemSize+page-1)&^(page-1)-first {
			return first, true
		}
	}
	return 0, false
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
