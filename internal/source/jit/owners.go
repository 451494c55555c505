package jit

import "slices"

// owners tracks which piece of code was last put at each of a set of addresses. It is a segment
// tree, so that code which covers many of them costs no more than code which covers one.
type owners struct {
	addresses []uint64 // sorted and distinct
	nodes     []int    // the latest owner of all below a node, plus one; the leaves are the second half
}

func newOwners(queries []query) *owners {
	addresses := make([]uint64, len(queries))
	for i, q := range queries {
		addresses[i] = q.address
	}
	slices.Sort(addresses)
	addresses = slices.Compact(addresses)
	return &owners{addresses, make([]int, 2*len(addresses))}
}

// span returns the leaves within an extent.
func (o *owners) span(start, size uint64) (from, to int) {
	from, _ = slices.BinarySearch(o.addresses, start)
	if to = from; from < len(o.addresses) && o.addresses[from]-start < size {
		to, _ = slices.BinarySearch(o.addresses, start+min(size, ^start))
	}
	return from + len(o.addresses), to + len(o.addresses)
}

// matters reports whether an extent holds any of the addresses.
func (o *owners) matters(start, size uint64) bool {
	from, to := o.span(start, size)
	return from < to
}

// claim gives an extent to an owner, whose number must exceed all before it.
func (o *owners) claim(start, size uint64, owner int) {
	for from, to := o.span(start, size); from < to; from, to = (from+1)/2, to/2 {
		if from%2 == 1 {
			o.nodes[from] = owner + 1
		}
		if to%2 == 1 {
			o.nodes[to-1] = owner + 1
		}
	}
}

// of returns the owner of one of the addresses, or -1.
func (o *owners) of(address uint64) int {
	latest := 0
	for node, _ := o.span(address, 0); node > 0; node /= 2 {
		latest = max(latest, o.nodes[node])
	}
	return latest - 1
}
