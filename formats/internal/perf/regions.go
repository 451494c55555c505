package perf

import "math/rand/v2"

// A region is a range of addresses that holds one mapping, and the root of a search tree of such ranges.
//
// The tree is a treap that is never changed, only copied along a path. So a fork shares its parent's tree,
// and a sample that waits to be unwound keeps the address space of its moment, both at no cost.
// The empty tree is nil.
type region struct {
	start, end  uint64
	mapping     *mapping
	left, right *region
	priority    uint32 // shapes the tree and has no bearing on any answer
}

// find returns the region that holds an address, or nil.
func (r *region) find(address uint64) *region {
	for r != nil && !r.holds(address) {
		if address < r.start {
			r = r.left
		} else {
			r = r.right
		}
	}
	return r
}

// findNear is find for an address that is likely to lie in the same region as the last one.
func (r *region) findNear(last *region, address uint64) *region {
	if last != nil && last.holds(address) {
		return last
	}
	return r.find(address)
}

func (r *region) holds(address uint64) bool { return address-r.start < r.end-r.start }

func (r *region) overlaps(start, end uint64) bool {
	for r != nil && (end <= r.start || start >= r.end) {
		if end <= r.start {
			r = r.left
		} else {
			r = r.right
		}
	}
	return r != nil
}

// with returns the tree in which a range holds a mapping, or none if that is nil.
// What is left of the regions that it overlaps stays.
func (r *region) with(start, end uint64, m *mapping) *region {
	if start >= end || m == nil && !r.overlaps(start, end) {
		return r
	}
	return join(join(r.below(start), leaf(start, end, m)), r.above(end))
}

func leaf(start, end uint64, m *mapping) *region {
	if m == nil {
		return nil
	}
	return &region{start: start, end: end, mapping: m, priority: rand.Uint32()}
}

// below returns the part of the tree under an address.
func (r *region) below(address uint64) *region {
	switch {
	case r == nil:
		return nil
	case address <= r.start:
		return r.left.below(address)
	case address < r.end:
		return join(r.left, leaf(r.start, address, r.mapping))
	}
	return r.withChildren(r.left, r.right.below(address))
}

// above returns the part of the tree from an address on.
func (r *region) above(address uint64) *region {
	switch {
	case r == nil:
		return nil
	case address >= r.end:
		return r.right.above(address)
	case address > r.start:
		return join(leaf(address, r.end, r.mapping), r.right)
	}
	return r.withChildren(r.left.above(address), r.right)
}

// join unites two trees, the first of which lies below the second.
func join(low, high *region) *region {
	switch {
	case low == nil:
		return high
	case high == nil:
		return low
	case low.priority >= high.priority:
		return low.withChildren(low.left, join(low.right, high))
	}
	return high.withChildren(join(low, high.left), high.right)
}

// withChildren returns the region over other subtrees. A piece that was cut off a region has a new
// priority, and rises to its place here.
func (r *region) withChildren(left, right *region) *region {
	if left == r.left && right == r.right {
		return r
	}
	node := *r
	if left != nil && left.priority > r.priority || right != nil && right.priority > r.priority {
		node.left, node.right = nil, nil
		return join(join(left, &node), right)
	}
	node.left, node.right = left, right
	return &node
}
