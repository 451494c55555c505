// Package spans sorts addresses and turns overlapping address ranges into a table that can be searched.
package spans

import (
	"cmp"
	"math/bits"
	"slices"
)

// A Span gives a value to the addresses from Low up to High.
type Span struct {
	Low, High uint64
	Value     uint64
}

// SortBy sorts items stably by an address.
func SortBy[T any](items []T, address func(*T) uint64) {
	const few = 256
	if len(items) < few {
		slices.SortStableFunc(items, func(a, b T) int { return cmp.Compare(address(&a), address(&b)) })
		return
	}
	keys := make([]uint64, len(items))
	for i := range items {
		keys[i] = address(&items[i])
	}
	sortWith(keys, items)
}

// sortWith sorts items stably by their keys, and returns those in order. It overwrites keys.
// It looks only at the bits in which they differ, which are few, and so is several times as fast as comparing.
func sortWith[T any](keys []uint64, items []T) []uint64 {
	if slices.IsSorted(keys) {
		return keys
	}
	var differing uint64
	for _, key := range keys {
		differing |= key ^ keys[0]
	}
	// Fewer passes of wider digits pay for more keys.
	width := min(max(bits.Len(uint(len(keys)))-3, 4), 13)
	starts := make([]uint32, 1<<width)
	mask := uint64(len(starts) - 1)
	from, to, nextKeys := items, make([]T, len(items)), make([]uint64, len(keys))
	for ; differing != 0; differing &^= mask << bits.TrailingZeros64(differing) {
		shift := bits.TrailingZeros64(differing) % 64
		clear(starts)
		for _, key := range keys {
			starts[key>>shift&mask]++
		}
		var total uint32
		for i, count := range starts {
			starts[i], total = total, total+count
		}
		for i, key := range keys {
			at := &starts[key>>shift&mask]
			to[*at], nextKeys[*at] = from[i], key
			*at++
		}
		from, to, keys, nextKeys = to, from, nextKeys, keys
	}
	copy(items, from)
	return keys
}

// Sort sorts addresses and drops repeats, in place.
func Sort(addresses []uint64) []uint64 {
	copy(addresses, sortWith(addresses, make([]struct{}, len(addresses))))
	return slices.Compact(addresses)
}

// Distinct returns addresses in order and without repeats, and for each as it was given its index in the result.
func Distinct(addresses []uint64) (sorted []uint64, places []uint32) {
	order := make([]uint32, len(addresses))
	for i := range order {
		order[i] = uint32(i)
	}
	sorted = sortWith(slices.Clone(addresses), order)
	places = make([]uint32, len(addresses))
	count := 0
	for i, address := range sorted {
		if count == 0 || sorted[count-1] != address {
			sorted[count] = address
			count++
		}
		places[order[i]] = uint32(count - 1)
	}
	return sorted[:count], places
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
