package formats

import (
	"math"

	"github.com/profsym/profsym/formats/internal/model"
)

// weightOf returns how much a sample counts in the report.
func (p *Profile) weightOf(sample *model.Sample) float64 {
	if len(p.model.CountColumns) == 0 {
		return math.Abs(float64(sample.Value(p.model.DefaultColumn)))
	}
	var weight float64
	for _, column := range p.model.CountColumns {
		weight += math.Abs(float64(sample.Value(column)))
	}
	return weight
}

// weighLocations sums the weights of the locations.
func (p *Profile) weighLocations() {
	m := p.model
	stackWeights, sampled := make([]float64, m.Stacks.Len()), make([]bool, m.Stacks.Len())
	for i := range m.Samples {
		sample := &m.Samples[i]
		stackWeights[sample.Stack] += p.weightOf(sample)
		sampled[sample.Stack] = true
	}
	weights, used := make([]float64, len(m.Locations)), make([]bool, len(m.Locations))
	for stack, weight := range stackWeights {
		if !sampled[stack] {
			continue
		}
		for _, location := range m.Stacks.At(model.StackID(stack)) {
			weights[location] += weight
			used[location] = true
		}
	}
	p.weights, p.used = weights, used
}
