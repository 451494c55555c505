package dwarf

import "github.com/profsym/profsym/internal/base/binread"

// encoding is what the sizes of forms depend on. Each unit and each line table has its own.
type encoding struct {
	version              uint16
	offsetSize, addrSize int
}

// variable is the size of a form that must be read to be skipped.
const variable = -1

// sizeOf returns the bytes that a value of a form takes, or variable.
func (e encoding) sizeOf(f form) int {
	switch f {
	case formFlagPresent, formImplicitConst:
		return 0
	case formData1, formFlag, formRef1, formStrx1, formAddrx1:
		return 1
	case formData2, formRef2, formStrx2, formAddrx2:
		return 2
	case formStrx3, formAddrx3:
		return 3
	case formData4, formRef4, formRefSup4, formStrx4, formAddrx4:
		return 4
	case formData8, formRef8, formRefSig8, formRefSup8:
		return 8
	case formData16:
		return 16
	case formAddr:
		return e.addrSize
	case formRefAddr:
		if e.version == 2 {
			return e.addrSize
		}
		return e.offsetSize
	case formStrp, formSecOffset, formStrpSup, formLineStrp, formGNURefAlt, formGNUStrpAlt:
		return e.offsetSize
	}
	return variable
}

// A value is an attribute as it stands in the file. For a string or block in place, number is its offset.
type value struct {
	number uint64
	form   form
	length uint32 // of a block, or the offset of DW_FORM_LLVM_addrx_offset
}

// read reads a value of any form. An unknown form fails the cursor, since nothing after it can be found.
func (e encoding) read(c *binread.Cursor, f form) value {
	var length uint64
	switch f {
	case formUdata, formRefUdata, formStrx, formAddrx, formLoclistx, formRnglistx, formGNUAddrIndex, formGNUStrIndex:
		return value{number: c.ULEB(), form: f}
	case formAddrxOffset:
		return value{number: c.ULEB(), form: f, length: c.U32()}
	case formSdata:
		return value{number: uint64(c.SLEB()), form: f}
	case formString:
		start := c.Pos()
		c.CString()
		return value{number: start, form: f}
	case formExprloc, formBlock:
		length = c.ULEB()
	case formBlock1:
		length = uint64(c.U8())
	case formBlock2:
		length = uint64(c.U16())
	case formBlock4:
		length = uint64(c.U32())
	case formIndirect:
		f = form(c.ULEB())
		if f != formIndirect {
			return e.read(c, f)
		}
		fallthrough
	default:
		size := e.sizeOf(f)
		if size == variable {
			c.Fail()
			return value{}
		}
		return value{number: c.Uint(size), form: f}
	}
	start := c.Pos()
	c.Skip(length)
	return value{number: start, form: formBlock, length: uint32(length)}
}

// initialLength reads the length that begins a unit or table, and the size of offsets that it implies.
func initialLength(c *binread.Cursor) (length uint64, offsetSize int) {
	length = uint64(c.U32())
	if length == 0xffffffff { // the 64-bit format, section 7.4
		return c.U64(), 8
	}
	return length, 4
}
