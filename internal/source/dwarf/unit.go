package dwarf

import (
	"errors"
	"fmt"

	"github.com/profsym/profsym/internal/base/binread"
	"github.com/profsym/profsym/internal/object"
)

// A unit is an open unit of .debug_info with what it takes to decode its entries. It belongs to one
// worker, which opens one unit after another in the same memory. Like a cursor, it keeps its first error.
type unit struct {
	unitHeader
	abbrevs  abbreviations
	lines    lineTable
	siblings map[uint64]siblings // by the offset of the first; see parentsUpTo
}

type unitHeader struct {
	encoding
	data      *Data
	file      *file
	skeleton  *unit // for a split unit: it has the addresses and the line table
	offset    uint64
	placement placement
	kind      uint8
	entries   binread.Cursor // just past the root entry
	root      entry
	dwoID     uint64
	err       error

	baseAddress, addrBase, strOffsetsBase, rnglistsBase uint64
}

// An entry holds the attributes of one debugging information entry that symbolizing reads.
type entry struct {
	present uint32 // a bit for each attribute
	end     uint64 // the offset just past its attributes
	values  [attributeCount]value
}

func (e *entry) has(a attribute) bool { return e.present&(1<<a) != 0 }

// flag reports whether a flag attribute is present and set.
func (e *entry) flag(a attribute) bool {
	return e.has(a) && (e.values[a].form == formFlagPresent || e.values[a].number != 0)
}

// number returns a constant attribute, or 0 without it.
func (e *entry) number(a attribute) uint64 {
	if !e.has(a) {
		return 0
	}
	return e.values[a].number
}

// A placement says where a unit's parts begin in the sections of a package file.
type placement struct {
	info                         uint64 // the unit itself
	section                      uint64 // what its references to other units count from
	abbrev, strOffsets, rnglists uint64
}

// open reads a unit's header (section 7.5.1) and root entry.
func (u *unit) open(d *Data, f *file, at placement, skeleton *unit) error {
	u.unitHeader = unitHeader{data: d, file: f, skeleton: skeleton, offset: at.info, placement: at}
	u.lines.loaded = false
	clear(u.siblings)
	c, offsetSize, err := f.record(f.info, at.info)
	if err != nil {
		return err
	}
	u.encoding = encoding{version: c.U16(), offsetSize: offsetSize}
	u.kind = unitCompile
	if u.version < 2 || u.version > 5 {
		return fmt.Errorf("version %d is not one of 2 to 5", u.version)
	}
	if u.version == 5 {
		u.kind = c.U8()
		u.addrSize = int(c.U8())
	}
	abbrevOffset := at.abbrev + c.Uint(offsetSize)
	switch {
	case u.version < 5:
		u.addrSize = int(c.U8())
	case u.kind == unitSkeleton, u.kind == unitSplitCompile:
		u.dwoID = c.U64()
	case u.kind == unitType, u.kind == unitSplitType:
		c.Skip(8 + uint64(offsetSize)) // type_signature, type_offset
	}
	if u.addrSize < 1 || u.addrSize > 8 {
		return fmt.Errorf("addresses of %d bytes", u.addrSize)
	}
	if err := u.abbrevs.reset(f, abbrevOffset, u.encoding); err != nil {
		return err
	}
	a := u.next(&c)
	if a != nil {
		u.read(&c, a, &u.root)
	}
	u.entries = c
	u.setBases(at)
	return u.check(&c)
}

func (u *unit) setBases(at placement) {
	if u.root.has(atDwoID) {
		u.dwoID = u.root.number(atDwoID)
	}
	if u.skeleton == nil {
		u.addrBase = u.root.number(atAddrBase)
		u.strOffsetsBase = u.root.number(atStrOffsetsBase)
		u.rnglistsBase = u.root.number(atRnglistsBase)
		if u.root.has(atLowPC) {
			u.baseAddress = u.address(u.root.values[atLowPC])
		}
		return
	}
	u.addrBase = u.skeleton.addrBase
	u.baseAddress = u.skeleton.baseAddress
	u.strOffsetsBase = at.strOffsets
	u.rnglistsBase = at.rnglists
	if u.version == 5 { // the bases are not given: they lie just past the tables' headers
		length := uint64(2*u.offsetSize - 4) // the size of an initial length: 4 or 12
		u.strOffsetsBase += length + 4
		u.rnglistsBase += length + 8
	}
}

// end returns the offset just past the unit.
func (u *unit) end() uint64 { return u.entries.Pos() + uint64(u.entries.Len()) }

// outer returns the unit that has this one's addresses and line table.
func (u *unit) outer() *unit {
	if u.skeleton != nil {
		return u.skeleton
	}
	return u
}

func (u *unit) fail(err error) {
	if u.err == nil {
		u.err = err
	}
}

// check returns the unit's first error, or that of a cursor over its entries.
func (u *unit) check(c *binread.Cursor) error {
	if c.Failed() {
		u.fail(errors.New("an entry is cut off or has an unknown form"))
	}
	return u.err
}

// next reads the code of an entry. It returns nil at the end of a list of children, and after an error.
func (u *unit) next(c *binread.Cursor) *abbreviation {
	code := c.ULEB()
	if code-1 < uint64(len(u.abbrevs.dense)) { // code 0 wraps around
		return &u.abbrevs.dense[code-1]
	}
	if code == 0 {
		return nil
	}
	return u.decodeAbbreviation(c, code)
}

func (u *unit) decodeAbbreviation(c *binread.Cursor, code uint64) *abbreviation {
	a := u.abbrevs.decodeUpTo(code)
	if a == nil {
		u.fail(fmt.Errorf("the entry before %#x has the unknown abbreviation %d", c.Pos(), code))
		c.Fail()
	}
	return a
}

// read decodes the attributes of an entry.
func (u *unit) read(c *binread.Cursor, a *abbreviation, e *entry) {
	e.present = 0
	for _, f := range u.abbrevs.fields[a.first:a.end] {
		e.present |= 1 << f.attribute
		v := value{form: f.form}
		switch f.size {
		case 0:
			v.number = uint64(f.constant)
		case 1:
			v.number = uint64(c.U8())
		case 2:
			v.number = uint64(c.U16())
		case 4:
			v.number = uint64(c.U32())
		case 8:
			v.number = c.U64()
		default:
			v = u.encoding.read(c, f.form)
		}
		e.values[f.attribute] = v
	}
	e.end = c.Pos()
}

// skip passes over the attributes of an entry.
func (u *unit) skip(c *binread.Cursor, a *abbreviation) {
	if a.size != variable {
		c.Skip(uint64(a.size))
		return
	}
	u.skipFields(c, a)
}

// skipFields passes over attributes one by one, and returns DW_AT_sibling if it is among them.
func (u *unit) skipFields(c *binread.Cursor, a *abbreviation) (sibling value) {
	var pending uint64
	for _, f := range u.abbrevs.fields[a.first:a.end] {
		if f.size != variable && f.attribute != atSibling {
			pending += uint64(f.size)
			continue
		}
		c.Skip(pending)
		pending = 0
		v := u.encoding.read(c, f.form)
		if f.attribute == atSibling {
			sibling = v
		}
	}
	c.Skip(pending)
	return sibling
}

// skipTree passes over an entry whose code has been read, and over all its children.
func (u *unit) skipTree(c *binread.Cursor, a *abbreviation) {
	for depth := 0; ; a = u.next(c) {
		switch {
		case a == nil:
			depth--
		case !a.hasChildren:
			u.skip(c, a)
		case !u.skipToSibling(c, a):
			depth++
		}
		if depth <= 0 || c.Len() == 0 {
			return
		}
	}
}

// skipToSibling passes over an entry's attributes and, if it says where they end, its children.
func (u *unit) skipToSibling(c *binread.Cursor, a *abbreviation) bool {
	switch {
	case !a.hasSibling:
		u.skip(c, a)
		return false
	case a.siblingAt != variable:
		c.Skip(uint64(a.siblingAt))
		u.jump(c, value{number: uint64(c.U32()), form: formRef4})
	default:
		u.jump(c, u.skipFields(c, a))
	}
	return true
}

// skipChildren passes over the children of an entry that has been read.
func (u *unit) skipChildren(c *binread.Cursor, a *abbreviation, e *entry) {
	switch {
	case !a.hasChildren:
	case a.hasSibling:
		u.jump(c, e.values[atSibling])
	default:
		for child := u.next(c); child != nil; child = u.next(c) {
			u.skipTree(c, child)
			if c.Len() == 0 {
				return
			}
		}
	}
}

// jump moves to where DW_AT_sibling leads.
func (u *unit) jump(c *binread.Cursor, sibling value) {
	target := sibling.number
	if sibling.form != formRefAddr {
		target += u.offset
	}
	c.Skip(target - c.Pos()) // which fails if it leads backwards
}

// isAddress reports whether a value is an address and not, as DW_AT_high_pc may be, a length.
func (v value) isAddress() bool {
	return v.form == formAddr || v.form == formAddrx || v.form == formGNUAddrIndex || v.form == formAddrxOffset ||
		v.form >= formAddrx1 && v.form <= formAddrx4
}

func (u *unit) address(v value) uint64 {
	if v.form == formAddr || !v.isAddress() {
		return v.number
	}
	return u.indexedAddress(v.number) + uint64(v.length)
}

func (u *unit) indexedAddress(index uint64) uint64 {
	main := u.outer().file
	address, err := main.indexed(main.addr, u.addrBase, index, u.addrSize)
	if err != nil {
		u.fail(fmt.Errorf(".debug_addr: %w", err))
	}
	return address
}

// text returns a view of a string value that was read through c.
// It is empty if it lies in a supplement that is missing.
func (u *unit) text(c *binread.Cursor, v value) string {
	var section *object.Section
	var err error
	switch v.form {
	case formString:
		place := c.From(v.number)
		return binread.View(place.CString())
	case formStrp:
		section = u.file.str
	case formLineStrp:
		section = u.file.lineStr
	case formStrx, formStrx1, formStrx2, formStrx3, formStrx4, formGNUStrIndex:
		section = u.file.str
		v.number, err = u.file.indexed(u.file.strOffsets, u.strOffsetsBase, v.number, u.offsetSize)
	case formStrpSup, formGNUStrpAlt:
		supplement := u.data.supplement()
		if supplement == nil {
			return ""
		}
		section = supplement.str
	default:
		return ""
	}
	var text string
	if err == nil {
		text, err = stringAt(section, v.number)
	}
	if err != nil {
		u.fail(err)
	}
	return text
}

// textOf returns a string attribute, or "" without it.
func (u *unit) textOf(e *entry, a attribute) string {
	if !e.has(a) {
		return ""
	}
	return u.text(&u.entries, e.values[a])
}
