// Package binread is the one reader of fixed-size and LEB128 fields in untrusted bytes.
package binread

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/bits"
	"unsafe"
)

// ErrTruncated is the error of a cursor that was asked for more than it holds.
var ErrTruncated = errors.New("data ends too early")

// A Cursor reads fields in order. Past the end it yields zeros and remembers the failure,
// so that a caller decodes straight through and checks once.
type Cursor struct {
	data   []byte
	pos    int
	big    bool
	failed bool
}

// New returns a cursor at the start of data.
func New(data []byte, bigEndian bool) Cursor { return Cursor{data: data, big: bigEndian} }

// At returns a cursor at an offset into data.
func At(data []byte, offset uint64, bigEndian bool) Cursor {
	c := New(data, bigEndian)
	c.Seek(offset)
	return c
}

// Err returns ErrTruncated if any read has failed.
func (c *Cursor) Err() error {
	if c.failed {
		return ErrTruncated
	}
	return nil
}

// Failed reports whether any read has failed.
func (c *Cursor) Failed() bool { return c.failed }

// Fail marks the cursor as failed and moves it to the end.
func (c *Cursor) Fail() { c.pos, c.failed = len(c.data), true }

// Pos returns the offset of the next byte.
func (c *Cursor) Pos() uint64 { return uint64(c.pos) }

// Len returns the number of bytes left.
func (c *Cursor) Len() int { return len(c.data) - c.pos }

// Rest returns the bytes left, without consuming them.
func (c *Cursor) Rest() []byte { return c.data[c.pos:] }

// Seek moves to an offset from the start. A cursor that has failed stays at its end.
func (c *Cursor) Seek(offset uint64) {
	if offset > uint64(len(c.data)) || c.failed {
		c.Fail()
		return
	}
	c.pos = int(offset)
}

// Skip passes over n bytes.
func (c *Cursor) Skip(n uint64) {
	if n > uint64(len(c.data)-c.pos) {
		c.Fail()
		return
	}
	c.pos += int(n)
}

// Bytes returns a view of the next n bytes, or nil if there are fewer.
func (c *Cursor) Bytes(n uint64) []byte {
	if n > uint64(len(c.data)-c.pos) {
		c.Fail()
		return nil
	}
	c.pos += int(n)
	return c.data[c.pos-int(n) : c.pos : c.pos]
}

// Sub consumes n bytes and returns a cursor on them alone.
func (c *Cursor) Sub(n uint64) Cursor {
	data := c.Bytes(n)
	return Cursor{data: data, big: c.big, failed: c.failed}
}

// U8 reads a byte.
func (c *Cursor) U8() uint8 {
	if c.pos >= len(c.data) {
		c.failed = true
		return 0
	}
	c.pos++
	return c.data[c.pos-1]
}

// U16 reads two bytes.
func (c *Cursor) U16() uint16 {
	if len(c.data)-c.pos < 2 {
		c.Fail()
		return 0
	}
	v := binary.LittleEndian.Uint16(c.data[c.pos:])
	c.pos += 2
	if c.big {
		return bits.ReverseBytes16(v)
	}
	return v
}

// U32 reads four bytes.
func (c *Cursor) U32() uint32 {
	if len(c.data)-c.pos < 4 {
		c.Fail()
		return 0
	}
	v := binary.LittleEndian.Uint32(c.data[c.pos:])
	c.pos += 4
	if c.big {
		return bits.ReverseBytes32(v)
	}
	return v
}

// U64 reads eight bytes.
func (c *Cursor) U64() uint64 {
	if len(c.data)-c.pos < 8 {
		c.Fail()
		return 0
	}
	v := binary.LittleEndian.Uint64(c.data[c.pos:])
	c.pos += 8
	if c.big {
		return bits.ReverseBytes64(v)
	}
	return v
}

// Uint reads an unsigned number of up to eight bytes.
func (c *Cursor) Uint(size int) uint64 {
	switch size {
	case 4:
		return uint64(c.U32())
	case 8:
		return c.U64()
	}
	var v uint64
	for i, b := range c.Bytes(uint64(size)) {
		if c.big {
			v = v<<8 | uint64(b)
		} else {
			v |= uint64(b) << (8 * uint(i))
		}
	}
	return v
}

// ULEB reads an unsigned LEB128 number, which is also a protobuf or Go varint. Bits above 64 are dropped.
func (c *Cursor) ULEB() uint64 {
	var v uint64
	for shift := uint(0); c.pos < len(c.data); shift += 7 {
		b := c.data[c.pos]
		c.pos++
		v |= uint64(b&0x7f) << shift
		if b < 0x80 {
			return v
		}
	}
	c.failed = true
	return 0
}

// SLEB reads a signed LEB128 number.
func (c *Cursor) SLEB() int64 {
	var v int64
	for shift := uint(0); c.pos < len(c.data); shift += 7 {
		b := c.data[c.pos]
		c.pos++
		v |= int64(b&0x7f) << shift
		if b < 0x80 {
			return v - int64(b&0x40)<<1<<shift
		}
	}
	c.failed = true
	return 0
}

// CString returns a view of the bytes up to the next NUL, and consumes that too.
func (c *Cursor) CString() []byte {
	n := bytes.IndexByte(c.data[c.pos:], 0)
	if n < 0 {
		c.Fail()
		return nil
	}
	c.pos += n + 1
	return c.data[c.pos-n-1 : c.pos-1 : c.pos-1]
}

// StringAt returns a view of the NUL-terminated string at an offset, or nil if there is none.
func StringAt(table []byte, offset uint64) []byte {
	if offset >= uint64(len(table)) {
		return nil
	}
	table = table[offset:]
	if n := bytes.IndexByte(table, 0); n >= 0 {
		return table[:n:n]
	}
	return nil
}

// Padded returns a view of a fixed-size text field without its NUL padding.
func Padded(field []byte) []byte {
	name, _, _ := bytes.Cut(field, []byte{0})
	return name
}

// View returns b as a string without copying. It is valid only while b is mapped and unchanged.
func View(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// From returns a new cursor on the same data, at an offset from its start.
func (c *Cursor) From(offset uint64) Cursor { return At(c.data, offset, c.big) }
