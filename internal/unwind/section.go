package unwind

import (
	"cmp"
	"slices"
	"sort"

	"github.com/profsym/profsym/internal/base/binread"
	"github.com/profsym/profsym/internal/object"
)

// A section is .eh_frame or .debug_frame. Each function has an entry (FDE), which refers to one
// that holds what many have in common (CIE).
type section struct {
	data    []byte
	address uint64
	eh      bool

	// Functions are found by the linker's table in .eh_frame_hdr, or else by an index of our own.
	header        []byte
	headerAddress uint64
	index         []indexEntry

	commons   map[uint64]*common // by offset; nil for a bad one
	functions map[uint64]*function
	budget    int // the bytes that may still be decoded; only entries that overlap can use it up
}

type indexEntry struct{ start, offset uint64 }

// A common is a CIE.
type common struct {
	codeAlign    uint64
	dataAlign    int64
	returnColumn uint64
	encoding     uint8 // of addresses
	augmented    bool
	signal       bool
	instructions []byte
}

// A description is an FDE.
type description struct {
	*common
	start, size  uint64
	instructions []byte
}

// How .eh_frame encodes an address: the low bits give its form, the high ones what it counts from.
const (
	encodedWord       = 0x00
	encodedULEB       = 0x01
	encodedU32        = 0x03
	encodedSigned     = 0x08
	encodedSLEB       = encodedSigned | encodedULEB
	encodedForm       = 0x0f
	encodedFromHere   = 0x10
	encodedFromHeader = 0x30
)

// maxCommon bounds a CIE, which is run again for each of its functions. Real ones have under 64 bytes.
const maxCommon = 1024

func newSection(data []byte, address uint64, eh bool) *section {
	return &section{
		data: data, address: address, eh: eh, budget: 2 * len(data),
		commons: map[uint64]*common{}, functions: map[uint64]*function{},
	}
}

// ehFrame returns a file's .eh_frame, which may be empty. Section headers are not needed.
func ehFrame(file *object.File) *section {
	named := file.Section(".eh_frame")
	data, _ := named.Data() // a damaged one is as good as none
	s := newSection(data, 0, true)
	if named != nil {
		s.address = named.Addr
	}
	if at, ok := file.EHFrameHeader(); ok {
		c := binread.New(file.Loaded(at), false)
		version, startEncoding, countEncoding, tableEncoding := c.U8(), c.U8(), c.U8(), c.U8()
		start := readAddress(&c, startEncoding, at)
		if version == 1 && !c.Failed() && (named == nil || start != named.Addr) {
			s = newSection(file.Loaded(start), start, true)
		}
		if version == 1 && tableEncoding == encodedFromHeader|encodedSigned|encodedU32 {
			s.header, s.headerAddress = c.Bytes(8*readAddress(&c, countEncoding, at)), at
		}
	}
	if len(s.header) == 0 {
		s.buildIndex()
	}
	return s
}

// debugFrame returns a file's .debug_frame, which may be empty.
func debugFrame(file *object.File) *section {
	data, _ := file.Section(".debug_frame").Data() // a damaged one is as good as none
	s := newSection(data, 0, false)
	s.buildIndex()
	return s
}

// readAddress reads an encoded address from a cursor whose data is loaded at base.
func readAddress(c *binread.Cursor, encoding uint8, base uint64) uint64 {
	here := base + c.Pos()
	var value uint64
	switch form := encoding & encodedForm; form {
	case encodedWord, encodedSigned:
		value = c.U64()
	case encodedULEB:
		value = c.ULEB()
	case encodedSLEB:
		value = uint64(c.SLEB())
	case 2, 3, 4:
		value = c.Uint(1 << (form - 1))
	case encodedSigned | 2, encodedSigned | 3, encodedSigned | 4:
		size := 1 << (form - encodedSigned - 1)
		value = signExtend(c.Uint(size), size)
	default:
		c.Fail()
	}
	switch encoding &^ encodedForm {
	case 0:
	case encodedFromHere:
		value += here
	default:
		c.Fail()
	}
	return value
}

// entry returns a cursor on the body of the entry at an offset, which counts from the section's
// start and ends with the entry. For an FDE it also returns where the CIE is.
func (s *section) entry(offset uint64) (body binread.Cursor, commonAt uint64, isCommon bool) {
	c := binread.At(s.data, offset, false)
	length, idSize := uint64(c.U32()), 4
	if length == 0xffffffff {
		length = c.U64()
		if !s.eh {
			idSize = 8
		}
	}
	start := c.Pos()
	c.Skip(length)
	if c.Failed() {
		return c, 0, false
	}
	body = binread.At(s.data[:c.Pos()], start, false)
	id := body.Uint(idSize)
	if s.eh {
		return body, start - id, id == 0
	}
	return body, id, signExtend(id, idSize) == ^uint64(0)
}

func (s *section) buildIndex() {
	for offset := uint64(0); offset < uint64(len(s.data)); {
		body, _, _ := s.entry(offset)
		if body.Failed() && s.eh {
			break // the terminator; without section headers, other data follows it
		}
		// A linker leaves the entries of discarded functions at address 0.
		if d, ok := s.description(offset); ok && d.start != 0 && d.size != 0 {
			s.index = append(s.index, indexEntry{d.start, offset})
		}
		offset = body.Pos() + uint64(body.Len())
	}
	slices.SortFunc(s.index, func(a, b indexEntry) int {
		return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(a.offset, b.offset))
	})
}

// search returns the offset of the FDE that starts last at or before an address.
func (s *section) search(address uint64) (offset uint64, ok bool) {
	count, at := len(s.index), func(i int) indexEntry { return s.index[i] }
	if len(s.header) > 0 {
		count, at = len(s.header)/8, func(i int) indexEntry {
			c := binread.At(s.header, uint64(8*i), false)
			return indexEntry{s.headerAddress + uint64(int32(c.U32())), s.headerAddress + uint64(int32(c.U32())) - s.address}
		}
	}
	after := sort.Search(count, func(i int) bool { return at(i).start > address })
	if after == 0 {
		return 0, false
	}
	return at(after - 1).offset, true
}

func (s *section) description(offset uint64) (description, bool) {
	c, commonAt, isCommon := s.entry(offset)
	if isCommon || c.Failed() {
		return description{}, false
	}
	shared, seen := s.commons[commonAt]
	if !seen {
		shared = s.readCommon(commonAt)
		s.commons[commonAt] = shared
	}
	if shared == nil {
		return description{}, false
	}
	d := description{common: shared, start: readAddress(&c, shared.encoding, s.address)}
	d.size = readAddress(&c, shared.encoding&encodedForm, 0)
	if shared.augmented {
		c.Skip(c.ULEB())
	}
	d.instructions = c.Rest()
	return d, !c.Failed()
}

func (s *section) readCommon(offset uint64) *common {
	c, _, isCommon := s.entry(offset)
	if !isCommon || c.Len() > maxCommon {
		return nil
	}
	version, augmentation := c.U8(), c.CString()
	if version == 0 || version > 4 {
		return nil
	}
	if version == 4 {
		addressSize, segmentSize := c.U8(), c.U8()
		if addressSize != 8 || segmentSize != 0 {
			return nil
		}
	}
	shared := &common{codeAlign: c.ULEB(), dataAlign: c.SLEB()}
	if version == 1 {
		shared.returnColumn = uint64(c.U8())
	} else {
		shared.returnColumn = c.ULEB()
	}
	var data binread.Cursor
	for i, letter := range augmentation {
		switch {
		case letter == 'z' && i == 0:
			shared.augmented, data = true, c.Sub(c.ULEB())
		case letter == 'R':
			shared.encoding = data.U8()
		case letter == 'L':
			data.Skip(1)
		case letter == 'P':
			readAddress(&data, data.U8()&encodedForm, 0)
		case letter == 'S':
			shared.signal = true
		case letter == 'B', letter == 'G': // arm64's second signing key and tagged stacks change no address
		default:
			return nil
		}
	}
	shared.instructions = c.Rest()
	if c.Failed() || data.Failed() {
		return nil
	}
	return shared
}
