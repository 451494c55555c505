package model

import (
	"fmt"
	"slices"
)

// CheckInlining refuses stacks that their inlined frames multiply beyond those of any real program.
func (p *Profile) CheckInlining() error {
	const free, mostOnAverage = 1 << 22, 64
	if !slices.ContainsFunc(p.Locations, func(l Location) bool { return len(l.Frames) > mostOnAverage }) {
		return nil
	}
	var addresses, frames int64
	for id := range p.Stacks.Len() {
		for _, location := range p.Stacks.At(StackID(id)) {
			addresses, frames = addresses+1, frames+int64(len(p.Locations[location].Frames))
		}
	}
	if frames > max(free, mostOnAverage*addresses) {
		return fmt.Errorf("the stacks have %d inlined frames, more than %d for each address; pass --no-inline", frames, mostOnAverage)
	}
	return nil
}
