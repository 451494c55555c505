package model

import "sync"

// SumByLocation adds the value of each stack to each of its frames but the first skip, and returns the sums by location.
// The order of adding does not depend on the number of processors.
func SumByLocation[Sum int | float64, Value int32 | float64](p *Profile, byStack []Value, skip int) []Sum {
	const stacksPerPart, mostParts = 4096, 2 // each part has sums of its own
	parts := make([][]Sum, min(len(byStack)/stacksPerPart+1, mostParts))
	var running sync.WaitGroup
	for part := range parts {
		running.Go(func() {
			sums := make([]Sum, len(p.Locations))
			clear(sums) // a fresh page that is read before it is written costs two faults
			start, end := part*len(byStack)/len(parts), (part+1)*len(byStack)/len(parts)
			for i, value := range byStack[start:end] {
				stack := p.Stacks.At(StackID(start + i))
				if value == 0 || len(stack) < skip {
					continue
				}
				for _, location := range stack[skip:] {
					sums[location] += Sum(value)
				}
			}
			parts[part] = sums
		})
	}
	running.Wait()
	for _, part := range parts[1:] {
		for location, sum := range part {
			parts[0][location] += sum
		}
	}
	return parts[0]
}

// SamplesByStack returns how many of p.Samples have each stack.
func (p *Profile) SamplesByStack() []int32 {
	counts := make([]int32, p.Stacks.Len())
	clear(counts) // as above
	for i := range p.Samples {
		counts[p.Samples[i].Stack]++
	}
	return counts
}
