package testenv

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"slices"
	"testing"
)

// ELF parses a file with the standard library.
func ELF(t testing.TB, data []byte) *elf.File {
	t.Helper()
	file, err := elf.NewFile(bytes.NewReader(data))
	if err != nil {
		t.Fatal(err)
	}
	return file
}

// WithSection returns a copy of an ELF file in which a section has other content.
func WithSection(t testing.TB, data []byte, name string, content []byte) []byte {
	t.Helper()
	file, changed := ELF(t, data), slices.Concat(data, content)
	number, order := slices.Index(file.Sections, file.Section(name)), file.ByteOrder
	switch {
	case number < 0:
		t.Fatal("there is no section", name)
	case file.Class == elf.ELFCLASS64:
		header := changed[order.Uint64(data[40:])+64*uint64(number):]
		order.PutUint64(header[24:], uint64(len(data)))
		order.PutUint64(header[32:], uint64(len(content)))
	default:
		header := changed[order.Uint32(data[32:])+40*uint32(number):]
		order.PutUint32(header[16:], uint32(len(data)))
		order.PutUint32(header[20:], uint32(len(content)))
	}
	return changed
}

// Costly returns a copy of a little-endian ELF file with so much DWARF that it is worth an index.
// What is added is one long, empty unit.
func Costly(t testing.TB, data []byte) []byte {
	t.Helper()
	info, err := ELF(t, data).Section(".debug_info").Data()
	if err != nil {
		t.Fatal(err)
	}
	unit := make([]byte, 16<<20)
	binary.LittleEndian.PutUint32(unit, uint32(len(unit)-4))
	unit[4], unit[10] = 4, 8 // the version and the size of an address
	return WithSection(t, data, ".debug_info", append(info, unit...))
}
