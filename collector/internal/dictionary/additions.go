package dictionary

import (
	"math/bits"
	"slices"

	"github.com/profsym/profsym/collector/internal/answers"
)

// additions are the distinct values that a table gains. pdata's own SetString and SetFunction search the whole
// table. This probes by the hash that each value brings along, which is cheaper than a map.
type additions[T comparable] struct {
	first  int32   // the table's index of the first
	slots  []int32 // each is an index into refs plus 1, or 0 if it is free; their number is a power of two
	refs   []answers.Ref[T]
	values []T
}

// reset starts anew, for a table of a length that will gain at most so many values.
func (a *additions[T]) reset(length, most int) {
	size := 2 << bits.Len(uint(most))
	a.slots = slices.Grow(a.slots[:0], size)[:size]
	clear(a.slots)
	a.first, a.refs = int32(length), a.refs[:0]
}

// index returns a value's index in the table.
func (a *additions[T]) index(ref answers.Ref[T]) int32 {
	for probe := ref.Hash; ; probe++ {
		slot := &a.slots[probe&uint64(len(a.slots)-1)]
		if *slot == 0 {
			a.refs = append(a.refs, ref)
			*slot = int32(len(a.refs))
		}
		if a.refs[*slot-1] == ref {
			return a.first + *slot - 1
		}
	}
}

// find returns a value's index, or 0 if it was not added.
func (a *additions[T]) find(value T) int32 {
	hash := answers.HashOf(value)
	for probe := hash; ; probe++ {
		slot := a.slots[probe&uint64(len(a.slots)-1)]
		if slot == 0 {
			return 0
		}
		if ref := a.refs[slot-1]; ref.Hash == hash && ref.Value() == value {
			return a.first + slot - 1
		}
	}
}

// gather returns the values in the table's order.
func (a *additions[T]) gather() []T {
	a.values = a.values[:0]
	for _, ref := range a.refs {
		a.values = append(a.values, ref.Value())
	}
	return a.values
}
