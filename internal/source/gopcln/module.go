package gopcln

import (
	"errors"

	"github.com/profsym/profsym/internal/base/binread"
	"github.com/profsym/profsym/internal/object"
)

// module is the start of runtime.moduledata, word by word.
type module [48]uint64

// The indexes of its fields.
const (
	wordHeader        = 0
	wordNames         = 1
	wordFunctions     = 13
	wordFindFuncTable = 19
	wordMinPC         = 20
	wordMaxPC         = 21
	wordText          = 22
	wordFuncDataGo118 = 38
	wordFuncDataGo120 = 40
)

// funcData returns the field gofunc, which inline trees count from.
func (m *module) funcData(h header) uint64 {
	if h.magic == magicGo118 {
		return m[wordFuncDataGo118]
	}
	// Releases add fields before it without a new magic number. Since Go 1.26 it is the only one
	// that points between these two tables.
	for _, word := range m[wordFuncDataGo120:] {
		if m[wordFunctions] < word && word < m[wordFindFuncTable] {
			return word
		}
	}
	return m[wordFuncDataGo120]
}

func (m *module) belongsTo(h header) bool {
	return m[wordHeader] == h.address && m[wordNames] == h.address+h.names && m[wordFunctions] == h.address+h.functions
}

// findModule looks for the structure that begins with the header's address. Go 1.26 gave it a section.
func findModule(file *object.File, h header) (module, error) {
	for _, name := range [...]string{".go.module", ".noptrdata", ".data"} {
		section := file.Section(name)
		if section == nil {
			continue
		}
		data := file.Loaded(section.Addr)
		for c := binread.New(data[:min(uint64(len(data)), section.Size)], file.BigEndian); c.Len() > 0; {
			at := c.Pos()
			word := c.Uint(file.AddrSize)
			if pointer(file, word, h) == h.address {
				if m := readModule(file, section.Addr+at, h); m.belongsTo(h) {
					return m, nil
				}
			}
		}
	}
	// lld leaves pointers 0 and has the loader fill them in.
	const maxCandidates = 8
	candidates := 0
	for address, value := range relativeRelocations(file) {
		if value != h.address {
			continue
		}
		var m module
		for place, value := range relativeRelocations(file) {
			if word := (place - address) / uint64(file.AddrSize); word < uint64(len(m)) {
				m[word] = value
			}
		}
		if m.belongsTo(h) {
			return m, nil
		}
		candidates++
		if candidates == maxCandidates {
			break
		}
	}
	return module{}, errors.New("the module data was not found")
}

func readModule(file *object.File, address uint64, h header) module {
	var m module
	c := binread.New(file.Loaded(address), file.BigEndian)
	for i := range m {
		m[i] = pointer(file, c.Uint(file.AddrSize), h)
	}
	return m
}

// pointer returns the address in a word. A chained fixup of Mach-O has it in the low bits, where a
// program, which loads at 4 GiB, may leave that base out.
func pointer(file *object.File, word uint64, h header) uint64 {
	const targetBits, programBase = 36, 1 << 32
	if !file.MachO {
		return word
	}
	return word&(1<<targetBits-1) | h.address&programBase
}

// relativeRelocations yields the places that the loader sets to an address in the file itself, and that address.
func relativeRelocations(file *object.File) func(yield func(place, value uint64) bool) {
	return func(yield func(place, value uint64) bool) {
		data, _ := file.Section(".rela.dyn").Data() // a table that cannot be read is an empty one
		for c := binread.New(data, file.BigEndian); c.Len() > 0; {
			place := c.Uint(file.AddrSize) // r_offset
			info := c.Uint(file.AddrSize)
			value := c.Uint(file.AddrSize)
			symbol := info >> 32
			if file.AddrSize == 4 {
				symbol = info >> 8
			}
			if symbol == 0 && !yield(place, value) {
				return
			}
		}
	}
}
