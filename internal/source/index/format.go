// Package index stores every answer of one binary in a file that is mapped and searched in place.
//
// The file is a body, a CRC-32C for each page of the body, and a trailer. A page is checked when it is
// first read, so a lookup costs only the pages it touches and damage is never taken for an answer.
// All numbers are little-endian. Records refer to each other by their offset in the body; 0 is none.
//
//	string     length, bytes
//	function   linkage name, name, qualified name, file, line, disambiguator
//	scope      function, caller, then the call's file, line, column and discriminator, or else its start
//	symbol     name, source file, address, size
//	block      rows: a step from the address before (but for the first), a mask of the fields that change, and their changes
//	directory  for each block, its first address (8 bytes) and its offset (4 bytes)
//	spelling   a linkage name, then the length and bytes of its readable form, compressed as Snappy
//	slots      a hash table of spellings by the CRC-32C of the linkage name: offsets (4 bytes)
//	header     the build ID, the debug file's stamp and hashes, the places of directory and slots, the binary's layout
//	trailer    the header's offset (4 bytes), the body's size (4 bytes), the magic with the version
//
// Unless a size is given, a number is a varint. A scope or symbol precedes the first block that uses it,
// so what one address needs mostly lies on one or two pages.
package index

const (
	// magic changes with the format, and whenever the engine or the demangler would give other answers.
	magic       = "profsym index 9\n"
	trailerSize = 8 + len(magic)

	pageSize       = 512
	rowsInBlock    = 8
	directoryEntry = 12
)

// The fields of a row, as bits of its mask.
const (
	fieldScope = iota
	fieldSymbol
	fieldFile
	fieldLine
	fieldColumn
	fieldDiscriminator
	fieldCount
)

type rowFields [fieldCount]uint32

// An array is where entries of one size lie in the body.
type array struct{ at, count uint64 }
