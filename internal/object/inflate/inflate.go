// Package inflate decodes a zlib stream whose size is known into one buffer, a part at a time.
//
// With the whole input and output at hand there is no window to keep and no reader to call: bits are
// fetched a word at a time, a symbol costs one table lookup, and matches are copied in words.
//
// The stream must end exactly where the buffer does. Its Adler-32 is not checked, which would add a
// third to the time and come after most of the bytes have been used.
package inflate

import (
	"encoding/binary"
	"errors"
	"fmt"
)

var (
	errCutOff   = errors.New("the data is cut off")
	errTooLong  = errors.New("the data is longer than its header says")
	errTooShort = errors.New("the data is shorter than its header says")
	errSymbol   = errors.New("invalid code")
	errDistance = errors.New("a match begins before the data")
)

// A Decoder fills its buffer from the front.
type Decoder struct {
	dst, src []byte
	out      int    // the next byte to write
	position uint64 // the next bit to read; past the end of src once the stream is found to be cut off
	tables   tables

	state     state
	lastBlock bool
	stored    int  // the bytes left of a stored block
	fixed     bool // the tables hold the fixed code
	portable  bool // leave the assembly loop out
	err       error
}

type state uint8

const (
	atHeader state = iota
	atBlock
	inStored
	inCoded
	atEnd
)

// New returns a decoder of the zlib stream src, which must yield len(dst) bytes.
func New(dst, src []byte) *Decoder { return &Decoder{dst: dst, src: src} }

// Fill decodes until at least the first n bytes of the buffer are final, and returns how many are.
// Other goroutines may read those bytes during later calls.
func (d *Decoder) Fill(n int) (int, error) {
	// Once the buffer is full, go on to see that the stream ends there.
	for d.err == nil && d.state != atEnd && (d.out < n || d.out == len(d.dst)) {
		if err := d.advance(min(n, len(d.dst))); err != nil {
			d.err = fmt.Errorf("zlib stream, near byte %d: %w", d.Consumed(), err)
		}
	}
	return d.out, d.err
}

// Consumed returns how many bytes of src are no longer needed.
func (d *Decoder) Consumed() int { return int(min(d.position/8, uint64(len(d.src)))) }

func (d *Decoder) advance(goal int) error {
	switch d.state {
	case atHeader:
		return d.readHeader()
	case atBlock:
		return d.beginBlock()
	case inStored:
		return d.copyStored()
	}
	d.decodeFast(goal)
	return d.decodeOne()
}

func (d *Decoder) readHeader() error {
	const deflate, maxWindow, hasDictionary = 8, 7, 0x20
	method := d.take(8) // CMF and FLG of RFC 1950, section 2.2
	flags := d.take(8)
	if d.overran() {
		return errCutOff
	}
	if method&15 != deflate || method>>4 > maxWindow || (method<<8|flags)%31 != 0 || flags&hasDictionary != 0 {
		return errors.New("invalid header")
	}
	d.state = atBlock
	return nil
}

func (d *Decoder) beginBlock() (err error) {
	d.state = inCoded
	d.lastBlock = d.take(1) == 1 // BFINAL and BTYPE of RFC 1951, section 3.2.3
	switch d.take(2) {
	case 0:
		err = d.beginStored()
	case 1:
		err = d.useFixedCode()
	case 2:
		err = d.readCode()
	default:
		err = errors.New("invalid block type")
	}
	if d.overran() {
		return errCutOff
	}
	return err
}

func (d *Decoder) endBlock() error {
	d.state = atBlock
	if !d.lastBlock {
		return nil
	}
	d.state = atEnd
	if d.out < len(d.dst) {
		return errTooShort
	}
	return nil
}

func (d *Decoder) beginStored() error {
	d.take(int(-d.position % 8)) // up to the next byte
	size := d.take(16)
	check := d.take(16)
	if d.overran() || size != check^0xffff {
		return errors.New("invalid size of a stored block")
	}
	d.state = inStored
	d.stored = size
	return nil
}

func (d *Decoder) copyStored() error {
	rest := d.src[d.Consumed():]
	switch {
	case d.stored > len(rest):
		return errCutOff
	case d.stored > len(d.dst)-d.out:
		return errTooLong
	}
	d.out += copy(d.dst[d.out:], rest[:d.stored])
	d.position += 8 * uint64(d.stored)
	return d.endBlock()
}

// peek returns the next 57 bits or more, the first lowest. Past the end of the stream they are zeros.
func (d *Decoder) peek() uint64 {
	rest := d.src[d.Consumed():]
	if len(rest) < 8 {
		var padded [8]byte
		copy(padded[:], rest)
		rest = padded[:]
	}
	return binary.LittleEndian.Uint64(rest) >> (d.position % 8)
}

func (d *Decoder) overran() bool { return d.position > 8*uint64(len(d.src)) }

func (d *Decoder) take(n int) int {
	value := d.peek() & (1<<(n&63) - 1)
	d.position += uint64(n)
	return int(value)
}

// decodeOne decodes a symbol with every check. It serves the ends of the buffers and of a block,
// and whatever else decodeFast leaves.
func (d *Decoder) decodeOne() error {
	bits := d.peek()
	e := d.tables.litlenAt(bits)
	d.position += e.size()
	literal := e.literal()
	length := 1
	distance := 0
	if e.literalSize() == 0 && e.kind() != stop {
		length = e.fullLength(bits)
		bits >>= e.size()
		e = d.tables.distanceAt(bits)
		d.position += e.size()
		distance = e.distance(bits)
	}
	switch {
	case d.overran():
		return errCutOff
	case e.kind() == stop && e&endOfBlock != 0:
		return d.endBlock()
	case e.kind() == stop:
		return errSymbol
	case length > len(d.dst)-d.out:
		return errTooLong
	case distance > d.out:
		return errDistance
	case distance == 0:
		d.dst[d.out] = literal
	default:
		for i := d.out; i < d.out+length; i++ {
			d.dst[i] = d.dst[i-distance]
		}
	}
	d.out += length
	return nil
}
