package dwarf

import "github.com/profsym/profsym/internal/base/binread"

// maxAttributes bounds an abbreviation. Attributes can be empty, so without it a byte could cost any time.
const maxAttributes = 255

// A role is the kind of an entry, as far as symbolizing tells kinds apart.
type role uint8

const (
	roleOther     role = iota
	roleNamespace      // holds definitions
	roleDeclared       // a function without code: a declaration or the abstract form of an inline one
	roleFunction       // a function with code
	roleInlined        // an inlined call with code
	roleBlock          // may hold inlined calls
	roleType           // a class, structure, union or enumeration, which may hold methods
	roleVariable
	roleCallSite
)

// An abbreviation is the layout that entries share (section 7.5.3), with what it takes to skip one quickly.
type abbreviation struct {
	first, end  uint32 // its fields in abbreviations.fields
	size        int16  // of an entry's attributes, or variable
	siblingAt   int16  // where among them a four-byte DW_AT_sibling is, or variable
	role        role
	hasChildren bool
	hasSibling  bool
}

// A field is an attribute specification.
type field struct {
	form      form
	attribute attribute
	size      int8
	constant  uint32 // of DW_FORM_implicit_const; those that we read are files, lines and columns
}

// abbreviations is one table, decoded only as far as its codes are asked for. Its memory is reused.
type abbreviations struct {
	source   *file
	offset   uint64
	encoding encoding
	rest     binread.Cursor
	dense    []abbreviation // code i+1, as compilers number them
	sparse   map[uint64]*abbreviation
	fields   []field

	// attributeOf and sizeOf for the one-byte codes. Unlike a switch, a table has no branch to mispredict.
	attributes [0x80]attribute
	sizes      [0x80]int8
}

// reset switches to the table at an offset of .debug_abbrev, unless it is the current one.
func (t *abbreviations) reset(source *file, offset uint64, e encoding) error {
	if t.source == source && t.offset == offset && t.encoding == e {
		return nil
	}
	data, err := source.abbrev.Data()
	if err != nil {
		return err
	}
	if t.encoding != e {
		for code := range t.sizes {
			t.attributes[code] = attributeOf(uint64(code))
			t.sizes[code] = int8(e.sizeOf(form(code)))
		}
	}
	t.source = source
	t.offset = offset
	t.encoding = e
	t.rest = binread.At(data, offset, false)
	t.dense = t.dense[:0]
	t.sparse = nil
	t.fields = t.fields[:0]
	return nil
}

// get returns the abbreviation with a code, or nil.
func (t *abbreviations) get(code uint64) *abbreviation {
	if code-1 < uint64(len(t.dense)) {
		return &t.dense[code-1]
	}
	return t.decodeUpTo(code)
}

func (t *abbreviations) decodeUpTo(wanted uint64) *abbreviation {
	if a := t.sparse[wanted]; a != nil {
		return a
	}
	for {
		code := t.rest.ULEB()
		if code == 0 {
			t.rest.Fail()
			return nil
		}
		t.dense = append(t.dense, abbreviation{})
		last := len(t.dense) - 1
		t.decode(&t.dense[last])
		if t.rest.Failed() {
			t.dense = t.dense[:last]
			return nil
		}
		if code != uint64(len(t.dense)) {
			if t.sparse == nil {
				t.sparse = map[uint64]*abbreviation{}
			}
			t.sparse[code] = new(t.dense[last])
			t.dense = t.dense[:last]
		}
		if code == wanted {
			return t.get(code)
		}
	}
}

func (t *abbreviations) decode(a *abbreviation) {
	c := &t.rest
	tag := c.ULEB()
	a.hasChildren = c.U8() != 0
	a.first = uint32(len(t.fields))
	a.siblingAt = variable
	var present uint32    // a bit for each attribute
	var size, signs int16 // signs is the OR of the sizes, so negative once one is variable
	for count := 0; ; count++ {
		code := c.ULEB()
		f := c.ULEB()
		if code|f == 0 {
			break
		}
		if count == maxAttributes {
			c.Fail()
		}
		t.fields = append(t.fields, field{form: form(f)})
		next := &t.fields[len(t.fields)-1]
		if code|f < uint64(len(t.sizes)) { // both are, as the length is a power of two
			next.attribute = t.attributes[code]
			next.size = t.sizes[f]
		} else {
			next.attribute = attributeOf(code)
			next.size = int8(t.encoding.sizeOf(form(f)))
		}
		if form(f) == formImplicitConst {
			next.constant = uint32(c.SLEB())
		}
		if next.attribute == atSibling && form(f) == formRef4 && signs >= 0 {
			a.siblingAt = size
		}
		present |= 1 << (next.attribute % 32) // the % spares a check of the shift
		size += int16(next.size)
		signs |= int16(next.size)
	}
	a.size = size
	if signs < 0 {
		a.size = variable
	}
	a.end = uint32(len(t.fields))
	a.hasSibling = present&(1<<atSibling) != 0
	hasCode := present&(1<<atHighPC|1<<atRanges) != 0
	switch {
	case tag == tagSubprogram && hasCode:
		a.role = roleFunction
	case tag == tagSubprogram:
		a.role = roleDeclared
	case tag == tagInlinedSubroutine && hasCode:
		a.role = roleInlined
	case tag == tagNamespace, tag == tagModule:
		a.role = roleNamespace
	case tag == tagLexicalBlock, tag == tagTryBlock, tag == tagCatchBlock, tag == tagInlinedSubroutine:
		a.role = roleBlock
	case tag == tagClassType, tag == tagStructureType, tag == tagUnionType, tag == tagEnumerationType:
		a.role = roleType
	case tag == tagVariable:
		a.role = roleVariable
	case tag == tagCallSite, tag == tagGNUCallSite:
		a.role = roleCallSite
	}
}
