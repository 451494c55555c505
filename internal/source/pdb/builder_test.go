package pdb

import (
	"debug/pe"
	"encoding/binary"
	"slices"
)

// This file writes PDBs with what only Microsoft's tools put in one, after LLVM's "The PDB File Format" and cvinfo.h.

// pack lays out numbers and bytes in little-endian order. An int has four bytes, and a string an end.
func pack(fields ...any) (data []byte) {
	for _, field := range fields {
		switch value := field.(type) {
		case string:
			field = []byte(value + "\x00")
		case int:
			field = uint32(value)
		}
		data, _ = binary.Append(data, binary.LittleEndian, field) // all have a fixed size
	}
	return data
}

func padded(data []byte) []byte { return append(data, make([]byte, -len(data)&3)...) }

func record(kind uint16, fields ...any) []byte {
	whole := padded(pack(uint16(0), kind, pack(fields...)))
	binary.LittleEndian.PutUint16(whole, uint16(len(whole)-2))
	return whole
}

func subsection(kind int, fields ...any) []byte {
	body := pack(fields...)
	return padded(pack(kind, len(body), body))
}

// code is the one section. It is loaded at 0x1000.
const code = uint16(1)

// A scope is a symbol record whose second field is the offset of the record that ends it.
type scope struct {
	record   []byte
	children []scope
}

func procedure(name string, offset, size int, children ...scope) scope {
	return scope{record(symGProc32, 0, 0, 0, size, 0, 0, 0, offset, code, uint8(0), name), children}
}

func appendScopes(symbols []byte, scopes []scope) []byte {
	const symEnd = 0x0006
	for _, s := range scopes {
		at := len(symbols)
		symbols = appendScopes(append(symbols, s.record...), s.children)
		binary.LittleEndian.PutUint32(symbols[at+8:], uint32(len(symbols)))
		symbols = append(symbols, record(symEnd)...)
	}
	return symbols
}

type builtModule struct {
	name         string
	offset, size int // of its code
	isCOMDAT     bool
	scopes       []scope
	others       []byte // symbols that have no scope
	c13          []byte
}

type builtPublic struct {
	name   string
	offset int
}

type builder struct {
	names      string // the strings of /names
	features   []byte
	modules    []builtModule
	types, ids []byte // their first index is 0x1000
	omap       []byte
	isI386     bool
	publics    []builtPublic
	optional   map[int][]byte // further streams of the debug header, by their place in it
}

func (b builder) bytes() []byte {
	const names, sections, omap, firstModule, none = 5, uint16(6), uint16(7), 8, uint16(0xffff)
	guid := []byte("0123456789abcdef")
	typeStream := func(records []byte) []byte {
		return pack(20040203, 56, 0x1000, 0, len(records), none, [34]byte{}, records)
	}
	streams := [][]byte{
		infoStream: pack(20000404, 0, 7, guid, 7, "/names", 1, 1, 1, 1, 0, 0, names, 0, b.features), // a later tool has raised the age
		tpiStream:  typeStream(b.types),
		ipiStream:  typeStream(b.ids),
		names:      pack(uint32(0xeffeeffe), 1, len(b.names), []byte(b.names)),
		sections:   pack([8]byte{}, 0x1000, 0x1000, [20]byte{}, 0x60000020),
		omap:       b.omap,
	}
	var modules []byte
	contributions := pack(uint32(0xeffe0000 + 20140516))
	for i, m := range b.modules {
		symbols := append(appendScopes(pack(4), m.scopes), m.others...)
		streams = append(streams, slices.Concat(symbols, m.c13))
		modules = padded(pack(modules, [34]byte{}, uint16(firstModule+i), len(symbols), 0, len(m.c13), [16]byte{}, m.name, m.name))
		characteristics := 0
		if m.isCOMDAT {
			characteristics = pe.IMAGE_SCN_LNK_COMDAT
		}
		contributions = pack(contributions, code, uint16(0), m.offset, m.size, characteristics, uint16(i), [14]byte{})
	}
	add := func(stream []byte) uint16 {
		streams = append(streams, stream)
		return uint16(len(streams) - 1)
	}
	numbers := []uint16{none, none, none, omap, none, sections, none, none, none, none, none}
	for place, stream := range b.optional {
		numbers[place] = add(stream)
	}
	var records, addressMap []byte
	for _, p := range b.publics {
		addressMap = pack(addressMap, len(records))
		records = pack(records, record(symPub32, 2, p.offset, code, p.name))
	}
	publicsStream := add(pack(0, len(addressMap), [20]byte{}, addressMap))
	recordStream := add(records)
	machine := uint16(pe.IMAGE_FILE_MACHINE_AMD64)
	if b.isI386 {
		machine = pe.IMAGE_FILE_MACHINE_I386
	}
	streams[dbiStream] = pack(-1, 19990903, 0x1a, none, uint16(0), publicsStream, uint16(0), recordStream, uint16(0), len(modules), len(contributions),
		0, 0, 0, 0, 2*len(numbers), 0, uint16(0), machine, 0, modules, contributions, numbers)
	return container(streams)
}

// container writes each stream's blocks in reverse, so that no two follow each other.
func container(streams [][]byte) []byte {
	const blockSize = 512
	file := make([]byte, blockSize)
	store := func(data []byte) (numbers []byte) {
		for _, block := range slices.Backward(slices.Collect(slices.Chunk(data, blockSize))) {
			numbers = pack(len(file)/blockSize, numbers)
			file = slices.Concat(file, block, make([]byte, blockSize-len(block)))
		}
		return numbers
	}
	var sizes, blocks []byte
	for _, data := range streams {
		sizes = pack(sizes, len(data))
		blocks = pack(blocks, store(data))
	}
	directory := pack(len(streams), sizes, blocks)
	blockMap := store(store(directory))
	copy(file, pack([]byte(msfMagic), blockSize, 1, len(file)/blockSize, len(directory), 0, blockMap))
	return file
}
