package source

import "github.com/profsym/profsym/symbol"

// CodeShift serves a symbol file without its binary, whose code lies from low to high above the binary's lowest address.
// It returns how much further the code of a mapping is from that address than from the start of the file.
// That is 0 from GNU ld, and one page from lld, whose segment begins with the first function. It is
// known if only one of these puts all the code inside the mapping.
func CodeShift(m *symbol.Mapping, low, high uint64) (shift uint64, known bool) {
	offset, size := m.Offset-m.StartOffset, m.Limit-m.Start
	fitting := 0
	for _, candidate := range [...]uint64{0, 4 << 10, 16 << 10, 64 << 10} {
		start, aligned := offset+candidate, m.Start|offset|size
		page := min(candidate, aligned&-aligned) // the largest that the machine can have had
		// No function lies at the very start of a file, where the headers are.
		if start <= low && high-start <= size && (candidate == 0 || low-start < page && low > candidate) {
			shift, fitting = candidate, fitting+1
		}
	}
	return shift, fitting == 1
}
