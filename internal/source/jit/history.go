package jit

import (
	"cmp"
	"context"
	"math/bits"
	"slices"
	"sort"
	"time"
)

// maxOverlap bounds the work for one address. Where more pieces of code lay near it, it counts as ambiguous.
const maxOverlap = 1 << 10

// extents finds all the placements that ever covered an address. They are grouped by the bit length of their
// size and sorted by their start, so that few need to be looked at.
type extents [65][]placement

func newExtents(placements []placement) *extents {
	var e extents
	for _, p := range placements {
		class := bits.Len64(p.size)
		e[class] = append(e[class], p)
	}
	for _, class := range e {
		slices.SortStableFunc(class, func(a, b placement) int { return cmp.Compare(a.start, b.start) })
	}
	return &e
}

// at returns the placements at an address in time order, or false if there are too many.
func (e *extents) at(address uint64) (found []placement, ok bool) {
	budget := maxOverlap
	for sizeBits, class := range e {
		end := sort.Search(len(class), func(i int) bool { return class[i].start > address })
		for i := end - 1; i >= 0 && bits.Len64(address-class[i].start) <= sizeBits; i-- {
			if budget == 0 {
				return nil, false
			}
			budget--
			if address-class[i].start < class[i].size {
				found = append(found, class[i])
			}
		}
	}
	slices.SortStableFunc(found, func(a, b placement) int { return cmp.Compare(a.time, b.time) })
	return found, true
}

// A History says when a jitdump put code where, for a capture that has another clock.
type History struct {
	extents *extents
	// The file was mapped between these times of the dump's clock. They are 0 if nothing shows when.
	mappedFrom, mappedTo uint64
}

// ReadHistory reads the places and times of a jitdump's code.
func ReadHistory(ctx context.Context, path string) (*History, error) {
	var h History
	err := withFile(path, func(data []byte) error {
		d, err := openDump(data)
		if err != nil {
			return err
		}
		h.mappedFrom, h.mappedTo = d.mappingTime()
		var placements []placement
		some := &body{} // a real one is a view of the file
		err = d.each(ctx, func(p placement) {
			if p.body != nil {
				p.body = some
			}
			placements = append(placements, p)
		})
		h.extents = newExtents(placements)
		return err
	})
	return &h, err
}

// mappingTime brackets the moment at which the runtime mapped the file, which it does as it writes the header.
func (d *dump) mappingTime() (from, to uint64) {
	const (
		headerDelay = uint64(10 * time.Millisecond)
		v8Delay     = uint64(100 * time.Millisecond) // its first record follows in about a tenth of this
	)
	records := d.records
	records.Skip(4 + 4) // type and size
	first := records.U64()
	switch {
	case !d.timed || records.Failed():
		return 0, 0
	case d.v8: // its header has the time of day
		return first - min(first, v8Delay), first
	case d.created == 0 || d.created > first || first-d.created > uint64(time.Hour): // so has Python's
		return 0, 0
	}
	return d.created - min(d.created, headerDelay), d.created + headerDelay
}

// TimeOf returns the time at which to look up an address that ran at a time of the capture's clock, on which
// the jitdump was mapped at the time mapped. Either is 0 if unknown. If several loads could explain the address,
// it returns 0, for which the address is named only if all its loads agree.
func (h *History) TimeOf(address, ran, mapped uint64) (_ uint64, ambiguous bool) {
	const drift = 2000 // NTP slews CLOCK_MONOTONIC by at most one part in so many
	placements, ok := h.extents.at(address)
	if !ok {
		return 0, true
	}
	if mapped == 0 || ran < mapped || h.mappedTo == 0 {
		return 0, len(placements) > 1
	}
	elapsed := ran - mapped
	from, to := h.mappedFrom+elapsed-elapsed/drift, h.mappedTo+elapsed+elapsed/drift
	found, count := BeforeAllCode, 0
	for i, p := range placements {
		replaced := i+1 < len(placements) && placements[i+1].time <= from
		if p.body != nil && p.time <= to && !replaced {
			found = max(p.time, BeforeAllCode)
			count++
		}
	}
	if count > 1 {
		return 0, true
	}
	return found, false
}
