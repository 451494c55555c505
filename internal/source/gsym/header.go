package gsym

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/profsym/profsym/internal/base/binread"
	"github.com/profsym/profsym/symbol"
)

// The magic number is "GSYM" as a number, so it also tells the byte order.
const bigEndianMagic, littleEndianMagic = "GSYM", "MYSG"

// The values of GlobalInfoType, by which version 2 lists its tables.
const (
	globalEndOfList = iota
	globalAddrOffsets
	globalAddrInfoOffsets
	globalStringTable
	globalFileTable
	globalFunctionInfo
	globalUUID
	globalTypes
)

var errCutOff = errors.New("a table lies outside the file; it may be cut off")

// tables are the parts of a file, which are read in place.
type tables struct {
	bigEndian   bool
	id          symbol.BuildID
	base        uint64
	count       int // of functions
	addressSize int
	offsetSize  int // of an offset into functions or strings

	addresses []byte // sorted, and counted from base
	offsets   []byte // into functions, one for each address
	functions []byte // FunctionInfo records
	files     []byte // a folder and a name each
	strings   []byte
}

func hasMagic(head []byte) bool {
	return bytes.HasPrefix(head, []byte(littleEndianMagic)) || bytes.HasPrefix(head, []byte(bigEndianMagic))
}

// readTables also returns the ID after an error, if the data reaches that far.
func readTables(data []byte) (t tables, err error) {
	if !hasMagic(data) {
		return t, errors.New("not a GSYM file")
	}
	t.bigEndian = data[0] == bigEndianMagic[0]
	c := binread.At(data, uint64(len(bigEndianMagic)), t.bigEndian)
	version := c.U16()
	t.addressSize = int(c.U8())
	versioned := c.U8() // UUIDSize in version 1, StrTableEncoding in 2
	t.base = c.U64()
	count := uint64(c.U32())
	var files binread.Cursor
	switch {
	case c.Failed():
		return t, errors.New("its header is cut off")
	case version != 1 && version != 2:
		return t, fmt.Errorf("it is of GSYM version %d, and only 1 and 2 are read", version)
	case t.addressSize < 1 || t.addressSize > 8:
		return t, fmt.Errorf("its addresses have %d bytes", t.addressSize)
	case version == 1:
		files = t.readVersion1(&c, count, int(versioned))
	case versioned != 0:
		return t, fmt.Errorf("its strings have the unknown encoding %d", versioned)
	default:
		files = t.readVersion2(&c)
	}
	t.files = files.Bytes(2 * uint64(t.offsetSize) * uint64(files.U32()))
	if c.Failed() || files.Failed() || uint64(len(t.addresses)/t.addressSize) < count || uint64(len(t.offsets)/t.offsetSize) < count {
		return t, errCutOff
	}
	t.count = int(count)
	return t, nil
}

// readVersion1 reads the rest of the header and the tables that follow it. It returns the file table.
func (t *tables) readVersion1(c *binread.Cursor, count uint64, uuidSize int) binread.Cursor {
	const uuidField = 20
	t.offsetSize = 4
	whole := c.From(0)
	t.functions = whole.Rest()
	whole.Seek(uint64(c.U32()))
	t.strings = whole.Bytes(uint64(c.U32()))
	uuid := c.Bytes(uuidField)
	t.id = symbol.BuildIDOf(uuid[:min(len(uuid), uuidSize)])
	t.addresses = c.Bytes(count * uint64(t.addressSize))
	c.Skip(-c.Pos() % 4)
	t.offsets = c.Bytes(count * 4)
	if whole.Failed() {
		c.Fail()
	}
	return *c
}

// readVersion2 reads the list of GlobalData entries. It returns the file table.
func (t *tables) readVersion2(c *binread.Cursor) binread.Cursor {
	t.offsetSize = 8
	var parts [globalTypes][]byte
	isWhole := true
	for kind := c.U32(); kind != globalEndOfList; kind = c.U32() {
		at := c.From(c.U64())
		part := at.Bytes(c.U64())
		isWhole = isWhole && !at.Failed()
		if kind < globalTypes {
			parts[kind] = part
		}
	}
	if !isWhole {
		c.Fail()
	}
	t.id = symbol.BuildIDOf(parts[globalUUID])
	t.addresses = parts[globalAddrOffsets]
	t.offsets = parts[globalAddrInfoOffsets]
	t.functions = parts[globalFunctionInfo]
	t.strings = parts[globalStringTable]
	return binread.New(parts[globalFileTable], t.bigEndian)
}

// number returns an entry of a table of numbers.
func (t *tables) number(table []byte, size, index int) uint64 {
	c := binread.New(table[index*size:], t.bigEndian)
	return c.Uint(size)
}

// start returns the address of the function with an index.
func (t *tables) start(index int) uint64 { return t.base + t.number(t.addresses, t.addressSize, index) }

// text returns the string at an offset, or "".
func (t *tables) text(offset uint64) string {
	const maxLength = 1 << 20
	rest := t.strings[min(offset, uint64(len(t.strings))):]
	return binread.View(binread.StringAt(rest[:min(len(rest), maxLength)], 0))
}

// fileName returns the path of the file with an index. The first stands for none.
func (t *tables) fileName(index uint32) string {
	c := binread.At(t.files, 2*uint64(t.offsetSize)*uint64(index), t.bigEndian)
	folder := t.text(c.Uint(t.offsetSize))
	name := t.text(c.Uint(t.offsetSize))
	switch {
	case c.Failed() || name == "":
		return ""
	case folder == "":
		return name
	case strings.HasSuffix(folder, "/"), strings.HasSuffix(folder, `\`):
		return folder + name
	case strings.Contains(folder, `\`) && !strings.Contains(folder, "/"):
		return folder + `\` + name
	}
	return folder + "/" + name
}
