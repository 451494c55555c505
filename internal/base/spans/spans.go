// Package spans sorts addresses and turns overlapping address ranges into a table that can be searched.
package spans

import (
	"cmp"
	"slices"
)

// A Span gives a value to the addresses from Low up to High.
type Span struct {
	Low, High uint64
	Value     uint64
}

// SortBy sorts items stably by an address. It looks only at the bits in which the addresses differ,
// which are few, and so is several times as fast as comparing.
func SortBy[T any](items []T, address func(*T) uint64) {
	const digit, few = 11, 256
	if len(items) < few {
		slices.SortStableFunc(items, func(a, b T) int { return cmp.Compare(address(&a), address(&b)) })
		return
	}
	keys := make([]uint64, 2*len(items))
	keys, nextKeys := keys[:len(items)], keys[len(items):]
	var differing uint64
	sorted := true
	for i := range items {
		keys[i] = address(&items[i])
		differing |= keys[i] ^ keys[0]
		sorted = sorted && keys[i] >= keys[max(i-1, 0)]
	}
	if sorted {
		return
	}
	from, to := items, make([]T, len(items))
	for shift := 0; shift < 64; shift += digit {
		if differing>>shift%(1<<digit) == 0 {
			continue
		}
		var starts [1 << digit]int
		for _, key := range keys {
			starts[key>>shift%(1<<digit)]++
		}
		total := 0
		for i, count := range starts {
			starts[i], total = total, total+count
		}
		for i, key := range keys {
			at := &starts[key>>shift%(1<<digit)]
			to[*at], nextKeys[*at] = from[i], key
			*at++
		}
		from, to, keys, nextKeys = to, from, nextKeys, keys
	}
	copy(items, from)
}

// Sort sorts addresses and drops repeats, in place.
func Sort(addresses []uint64) []uint64 {
	SortBy(addresses, func(a *uint64) uint64 { return *a })
	return slices.Compact(addresses)
}

// A Table is spans in order that do not overlap.
type Table []Span

// Flatten settles overlaps: the span that starts later wins while it lasts, and of those that start
// together the one that is listed first. It reorders its argument.
func Flatten(list []Span) Table {
	SortBy(list, func(s *Span) uint64 { return s.Low })
	table := make(Table, 0, len(list))
	var open []Span // the winner last
	var at uint64
	advance := func(to uint64) {
		for len(open) > 0 && at < to {
			top := open[len(open)-1]
			if end := min(top.High, to); end > at {
				table = append(table, Span{at, end, top.Value})
				at = end
			}
			if top.High <= at {
				open = open[:len(open)-1]
			}
		}
		at = to
	}
	for i := 0; i < len(list); {
		advance(list[i].Low)
		first := len(open)
		for ; i < len(list) && list[i].Low == at; i++ {
			open = append(open, list[i])
		}
		slices.Reverse(open[first:])
	}
	advance(^uint64(0))
	return table
}

// From returns the spans that end above an address.
func (t Table) From(address uint64) Table {
	low, high := 0, len(t)
	for low < high {
		if middle := int(uint(low+high) >> 1); t[middle].High <= address {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return t[low:]
}

// Find returns the value at an address.
func (t Table) Find(address uint64) (uint64, bool) {
	if t = t.From(address); len(t) > 0 && t[0].Low <= address {
		return t[0].Value, true
	}
	return 0, false
}

// Search returns the index of the first of the sorted addresses that is not below address.
func Search(sorted []uint64, address uint64) int {
	low, high := 0, len(sorted)
	for low < high {
		if middle := int(uint(low+high) >> 1); sorted[middle] < address {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low
}
