package model

import (
	"slices"
	"testing"
)

func TestSumByLocation(t *testing.T) {
	const stacks = 10000 // several parts
	p := &Profile{Locations: make([]Location, stacks+1)}
	root := LocationID(stacks)
	p.Samples = []Sample{{Stack: p.Stacks.Intern(nil)}}
	p.Stacks.Intern([]LocationID{root}) // no sample has it
	for leaf := range root {
		id := p.Stacks.Intern([]LocationID{leaf, root, root})
		p.Samples = append(p.Samples, Sample{Stack: id}, Sample{Stack: id, Task: 1})
	}
	for skip, ofLeaf := range []int{2, 0} {
		want := append(slices.Repeat([]int{ofLeaf}, stacks), 4*stacks)
		if got := SumByLocation[int](p, p.SamplesByStack(), skip); !slices.Equal(got, want) {
			t.Errorf("skipping %d: the first leaf has %d and the root %d, want %d and %d", skip, got[0], got[root], want[0], want[root])
		}
	}
}
