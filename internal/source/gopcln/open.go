// Package gopcln reads the tables that the Go runtime keeps for stack traces, which survive stripping.
package gopcln

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/profsym/profsym/internal/base/binread"
	"github.com/profsym/profsym/internal/base/mmap"
	"github.com/profsym/profsym/internal/object"
)

// The first word of the header tells the layout, and the release that brought it.
const (
	magicGo12  = 0xfffffffb
	magicGo116 = 0xfffffffa
	magicGo118 = 0xfffffff0
	magicGo120 = 0xfffffff1
)

// A Table names the Go code of one file, and is valid while that is open. It is safe for concurrent use.
type Table struct {
	bigEndian    bool
	hasStartLine bool   // since Go 1.20
	quantum      uint64 // the unit of addresses in value tables
	count        int    // of functions
	text         uint64 // the address that functions count from

	names, unitFiles, fileNames, values []byte
	functions                           []byte // their index, then their records
	funcData                            []byte
}

// header mirrors runtime.pcHeader, and says where it lies.
type header struct {
	address uint64
	data    []byte // from the header to the end of its segment
	magic   uint32
	quantum uint8
	count   uint64

	names, unitFiles, fileNames, values, functions uint64 // offsets into data
}

// Open finds the tables of a Go program. For any other file, and for a debug file, it returns nil and no error.
func Open(file *object.File) (*Table, error) {
	if file == nil || file.DebugOnly || file.Type == object.Relocatable ||
		file.Section(".go.buildinfo") == nil && file.Section(".gopclntab") == nil {
		return nil, nil
	}
	var table *Table
	err := mmap.Guard(func() error {
		h, err := findHeader(file)
		if err != nil {
			return err
		}
		m, err := findModule(file, h)
		if err != nil {
			return err
		}
		table, err = newTable(file, h, m)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("reading Go's tables: %w", err)
	}
	return table, nil
}

func findHeader(file *object.File) (header, error) {
	for _, name := range [...]string{".gopclntab", ".data.rel.ro.gopclntab"} {
		if section := file.Section(name); section != nil {
			return readHeader(file, section.Addr)
		}
	}
	// Up to Go 1.25 a C linker merges the section of a position-independent file into .data.rel.ro. A PE file never has one.
	section := file.Section(".data.rel.ro")
	if file.IsPE() {
		section = file.Section(".rdata")
	}
	if section == nil {
		return header{}, errors.New("the section .gopclntab is missing")
	}
	data := file.Loaded(section.Addr)
	data = data[:min(uint64(len(data)), section.Size)]
	for _, magic := range [...]uint32{magicGo120, magicGo118} {
		start := append(encode(file, uint64(magic), 4), 0, 0)
		for at := range occurrences(data, start) {
			if h, err := readHeader(file, section.Addr+at); err == nil {
				return h, nil
			}
		}
	}
	return header{}, errors.New("none of Go 1.18 or later were found")
}

func readHeader(file *object.File, address uint64) (header, error) {
	h := header{address: address, data: file.Loaded(address)}
	c := binread.New(h.data, file.BigEndian)
	h.magic = c.U32()
	c.Skip(2)
	h.quantum = c.U8()
	size := int(c.U8())
	switch {
	case c.Failed():
		return h, errors.New("the header lies outside the file")
	case h.magic == magicGo12 || h.magic == magicGo116:
		return h, errors.New("programs built before Go 1.18 are not supported")
	case h.magic != magicGo118 && h.magic != magicGo120:
		return h, fmt.Errorf("unknown version %#x", h.magic)
	case size != file.AddrSize || h.quantum == 0:
		return h, errors.New("the header is of another architecture")
	}
	h.count = c.Uint(size)
	c.Skip(2 * uint64(size)) // the number of files; the text address, which Go 1.26 leaves out
	end := c.Pos()
	for _, offset := range [...]*uint64{&h.names, &h.unitFiles, &h.fileNames, &h.values, &h.functions} {
		*offset = c.Uint(size)
		if *offset < end || *offset > uint64(len(h.data)) {
			return h, errors.New("a table lies outside the file")
		}
		end = *offset
	}
	if h.count == 0 || h.count >= (uint64(len(h.data))-h.functions)/indexEntrySize {
		return h, fmt.Errorf("there is no room for %d functions", h.count)
	}
	return h, nil
}

func newTable(file *object.File, h header, m module) (*Table, error) {
	t := &Table{
		bigEndian:    file.BigEndian,
		hasStartLine: h.magic == magicGo120,
		quantum:      uint64(h.quantum),
		count:        int(h.count),
		text:         m[wordText],
		names:        h.data[h.names:h.unitFiles],
		unitFiles:    h.data[h.unitFiles:h.fileNames],
		fileNames:    h.data[h.fileNames:h.values],
		values:       h.data[h.values:h.functions],
		functions:    h.data[h.functions:],
		funcData:     file.Loaded(m.funcData(h)),
	}
	if t.text+t.entry(0) != m[wordMinPC] || t.text+t.entry(t.count) != m[wordMaxPC] {
		return nil, errors.New("the code is not in one piece, as when a linker splits a very large program")
	}
	return t, nil
}

// encode returns a number as the file would hold it.
func encode(file *object.File, value uint64, size int) []byte {
	encoded := make([]byte, size)
	for i := range encoded {
		at := i
		if file.BigEndian {
			at = size - 1 - i
		}
		encoded[at] = byte(value >> (8 * i))
	}
	return encoded
}

// occurrences yields each offset at which data holds pattern.
func occurrences(data, pattern []byte) func(yield func(uint64) bool) {
	return func(yield func(uint64) bool) {
		for at := 0; ; at++ {
			distance := bytes.Index(data[at:], pattern)
			at += distance
			if distance < 0 || !yield(uint64(at)) {
				return
			}
		}
	}
}
