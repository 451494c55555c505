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
	stackWeights := make([]float64, m.Stacks.Len())
	clear(stackWeights) // a fresh page that is read before it is written costs two faults
	for i := range m.Samples {
		stackWeights[m.Samples[i].Stack] += p.weightOf(&m.Samples[i])
	}
	p.weights = model.SumByLocation[float64](m, stackWeights, 0)
	p.used = make([]bool, len(m.Locations))
	for location, weight := range p.weights {
		p.used[location] = weight > 0
	}
	for i := range m.Samples {
		if stack := m.Samples[i].Stack; stackWeights[stack] == 0 {
			stackWeights[stack] = -1 // done
			for _, location := range m.Stacks.At(stack) {
				p.used[location] = true
			}
		}
	}
}
