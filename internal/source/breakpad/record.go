package breakpad

import (
	"bytes"
	"strings"

	"github.com/profsym/profsym/internal/base/limit"
)

// A record is what is left of a line, read field by field. Like binread's cursor it remembers a failure.
// The file is mapped and read in pieces, which rules out a scanner.
type record struct {
	rest []byte
	bad  bool
}

// recordAt returns the line that starts at an offset, and the offset of the next.
func recordAt(data []byte, offset int) (record, int) {
	line, _, _ := bytes.Cut(data[offset:], []byte{'\n'})
	next := min(offset+len(line)+1, len(data))
	for len(line) > 0 && line[len(line)-1] <= ' ' {
		line = line[:len(line)-1]
	}
	return record{rest: line, bad: len(line) > limit.Line}, next
}

// skip consumes a keyword, given with its space, if that comes next.
func (r *record) skip(keyword string) bool {
	if len(r.rest) < len(keyword) || string(r.rest[:len(keyword)]) != keyword {
		return false
	}
	r.rest = r.rest[len(keyword):]
	return true
}

func (r *record) hex() uint64     { return r.number(16) }
func (r *record) decimal() uint64 { return r.number(10) }

func (r *record) number(base uint64) uint64 {
	const maxDigits = 16
	var value uint64
	n := 0
	for ; n < len(r.rest) && r.rest[n] != ' '; n++ {
		digit := uint64(r.rest[n] - '0')
		if digit > 9 {
			digit = uint64(r.rest[n]|0x20-'a') + 10
		}
		if digit >= base || n == maxDigits {
			r.rest, r.bad = nil, true
			return 0
		}
		value = value*base + digit
	}
	r.bad = r.bad || n == 0
	for n < len(r.rest) && r.rest[n] == ' ' {
		n++
	}
	r.rest = r.rest[n:]
	return value
}

// symbol reads the numbers of a FUNC or PUBLIC record, leaving its name. A PUBLIC has no size.
func (r *record) symbol() (address, size uint64, isFunction bool) {
	if isFunction = r.skip("FUNC "); !isFunction && !r.skip("PUBLIC ") {
		r.bad = true
	}
	r.skip("m ") // the code has several names, of which this is one
	address = r.hex()
	if isFunction {
		size = r.hex()
	}
	r.hex() // the size of the parameters
	return address, size, isFunction
}

// name returns a copy of the rest, unless it is what a dump_syms writes for want of a name.
func (r *record) name() string {
	name := string(r.rest)
	if r.bad || name == "<name omitted>" || name == "<unknown>" || strings.HasPrefix(name, "<unknown in ") || strings.HasPrefix(name, "<.") {
		return ""
	}
	return name
}
