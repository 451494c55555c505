package dwarf

import "github.com/profsym/profsym/internal/binread"

// maxAttributes bounds an abbreviation. Attributes can be empty, so without it a byte could cost any time.
const maxAttributes = 255

// A role is what the walker makes of an entry.
type role uint8

const (
	roleOther     role = iota
	roleNamespace      // holds definitions
	roleDeclared       // a function without code: a declaration or the abstract form of an inline one
	roleFunction       // a function with code
	roleInlined        // an inlined call with code
	roleBlock          // may hold inlined calls
	roleVariable
)

// An abbreviation is the layout that entries share, with the quickest way past one.
type abbreviation struct {
	first, end  uint32 // its fields in abbreviations.fields
	size        int16  // of an entry's attributes, or variable
	siblingAt   int16  // where among them a four-byte DW_AT_sibling is, or variable
	role        role
	hasChildren bool
	hasSibling  bool
}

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
}

func (t *abbreviations) reset(source *file, offset uint64, e encoding) error {
	if t.source == source && t.offset == offset && t.encoding == e {
		return nil
	}
	data, err := source.abbrev.Data()
	if err != nil {
		return err
	}
	*t = abbreviations{source, offset, e, binread.At(data, offset, false), t.dense[:0], nil, t.fields[:0]}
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
		a := t.decode()
		if t.rest.Failed() {
			return nil
		}
		if code == uint64(len(t.dense))+1 {
			t.dense = append(t.dense, a)
		} else {
			if t.sparse == nil {
				t.sparse = map[uint64]*abbreviation{}
			}
			t.sparse[code] = new(a)
		}
		if code == wanted {
			return t.get(code)
		}
	}
}

func (t *abbreviations) decode() abbreviation {
	c := &t.rest
	tag := c.ULEB()
	a := abbreviation{first: uint32(len(t.fields)), siblingAt: variable, hasChildren: c.U8() != 0}
	hasCode := false
	for count := 0; ; count++ {
		code, f := c.ULEB(), form(c.ULEB())
		if code == 0 && f == 0 {
			break
		}
		if count == maxAttributes {
			c.Fail()
		}
		next := field{form: f, attribute: attributeOf(code), size: int8(t.encoding.sizeOf(f))}
		if f == formImplicitConst {
			next.constant = uint32(c.SLEB())
		}
		switch next.attribute {
		case atSibling:
			if a.hasSibling = true; f == formRef4 {
				a.siblingAt = a.size
			}
		case atHighPC, atRanges:
			hasCode = true
		}
		if a.size != variable && next.size != variable {
			a.size += int16(next.size)
		} else {
			a.size = variable
		}
		t.fields = append(t.fields, next)
	}
	a.end = uint32(len(t.fields))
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
	case tag == tagVariable:
		a.role = roleVariable
	}
	return a
}
