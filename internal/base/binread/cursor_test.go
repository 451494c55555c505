package binread

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"testing"
)

func TestFixedFields(t *testing.T) {
	data := []byte{1, 2, 3, 4, 5, 6, 7, 8}
	for size, want := range map[int][2]uint64{
		1: {1, 1}, 2: {0x0201, 0x0102}, 3: {0x030201, 0x010203}, 4: {0x04030201, 0x01020304}, 8: {0x0807060504030201, 0x0102030405060708},
	} {
		little, big, short := New(data, false), New(data, true), New(data[:size-1], false)
		if got := [2]uint64{little.Uint(size), big.Uint(size)}; got != want || little.Pos() != uint64(size) || big.Err() != nil {
			t.Errorf("%d bytes: got %#x, want %#x", size, got, want)
		}
		if short.Uint(size) != 0 || short.Err() == nil {
			t.Errorf("%d bytes were read from fewer", size)
		}
	}
}

func TestLEB128(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 1000 {
		want := random.Uint64() >> random.IntN(64)
		encoded := binary.AppendUvarint(nil, want)
		whole, cut := New(encoded, false), New(encoded[:len(encoded)-1], false)
		if got := whole.ULEB(); got != want || whole.Len() != 0 || cut.ULEB() != 0 || !cut.Failed() {
			t.Fatalf("%x: got %d, want %d, and a failure without the last byte", encoded, got, want)
		}
	}
	for encoded, want := range map[string]int64{
		"\x02": 2, "\x7e": -2, "\xff\x00": 127, "\x81\x7f": -127, "\x80\x01": 128, "\x80\x7f": -128, "\xff\x7e": -129,
		"\x80\x80\x80\x80\x80\x80\x80\x80\x80\x7f": math.MinInt64,
	} {
		if c := New([]byte(encoded), false); c.SLEB() != want || c.Len() != 0 {
			t.Errorf("%x is not read as %d", encoded, want)
		}
	}
}

func TestFailureIsFinal(t *testing.T) {
	for name, fail := range map[string]func(*Cursor){
		"skip": func(c *Cursor) { c.Skip(math.MaxUint64) }, "seek": func(c *Cursor) { c.Seek(4) },
		"bytes": func(c *Cursor) { c.Bytes(1 << 63) }, "string": func(c *Cursor) { c.CString() },
	} {
		c := New([]byte("abc"), false)
		fail(&c)
		c.Seek(0)
		if sub := c.Sub(0); c.U8() != 0 || !c.Failed() || !sub.Failed() {
			t.Errorf("%s: the cursor recovered", name)
		}
	}
}
