package perf

import (
	"math/bits"
	"math/rand/v2"
	"slices"
)

// An index maps a pair of numbers to a small one. Each frame of each sample goes through one, and it
// finds an entry in a single cache line where Go's map takes several.
type index struct {
	entries    []indexEntry // a power of two of them, at most 5/8 in use
	used       int
	shift      uint8
	multiplier uint64 // random, so that no input can be made to collide
}

type indexEntry struct {
	major uint64
	minor int32
	value int32 // plus 1; 0 marks a free entry
}

func newIndex() index {
	x := index{multiplier: rand.Uint64() | 1}
	x.resize(1 << 10)
	return x
}

// home returns where the search for a key starts.
func (x *index) home(major uint64, minor int32) uint64 {
	high, low := bits.Mul64(major^x.multiplier, x.multiplier+uint64(minor)<<1)
	return (high ^ low) * 0x9e3779b97f4a7c15 >> (x.shift & 63)
}

func (x *index) entry(major uint64, minor int32) *indexEntry {
	for at := x.home(major, minor); ; at++ {
		e := &x.entries[at&uint64(len(x.entries)-1)]
		if e.major == major && e.minor == minor || e.value == 0 {
			return e
		}
	}
}

// peek is a get that the compiler inlines. It finds most frequent keys, and may miss any.
func (x *index) peek(major uint64, minor int32) (value int32, found bool) {
	e := &x.entries[x.home(major, minor)]
	return e.value - 1, e.major == major && e.minor == minor && e.value != 0
}

// get returns the value of a key, or -1.
func (x *index) get(major uint64, minor int32) int32 {
	if value, found := x.peek(major, minor); found {
		return value
	}
	first, found := &x.entries[x.home(major, minor)], x.entry(major, minor)
	if found.value == 0 {
		return -1
	}
	*first, *found = *found, *first // so that peek finds it next time
	return first.value - 1
}

// put adds a key that is not there yet.
func (x *index) put(major uint64, minor, value int32) {
	*x.entry(major, minor) = indexEntry{major, minor, value + 1}
	if x.used++; 8*x.used > 5*len(x.entries) {
		x.resize(2 * len(x.entries))
	}
}

func (x *index) resize(size int) {
	old := x.entries
	x.entries, x.shift = make([]indexEntry, size), uint8(64-bits.TrailingZeros(uint(size)))
	clear(x.entries) // a fresh page that is read before it is written costs two faults
	for _, e := range old {
		if e.value != 0 {
			*x.entry(e.major, e.minor) = e
		}
	}
}

// growIfFull returns a slice with room for one more. It doubles, where append would copy a large slice five times over.
func growIfFull[T any](s []T) []T {
	if len(s) < cap(s) {
		return s
	}
	return slices.Grow(s, len(s)+1)
}

// extendTo extends a slice with zeros until it has an index.
func extendTo[T any](s []T, index int) []T {
	for len(s) <= index {
		var zero T
		s = append(growIfFull(s), zero)
	}
	return s
}
