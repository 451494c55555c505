package formats

import (
	"iter"
	"slices"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/symbol"
)

// A SampleType names one of the values that each sample has, such as "cpu" in "nanoseconds".
type SampleType struct{ Name, Unit string }

// A Sample is the total of one stack in one thread. What the input does not say is zero.
type Sample struct {
	Stack           []Location // innermost first
	Values          []int64    // one for each sample type
	PID, TID        int
	Thread, Process string
	Labels          []Label
}

// A Location is one entry of a stack.
type Location struct {
	Binary  symbol.Binary  // zero outside every mapping
	Address uint64         // as recorded, but a return address is moved back into its call; 0 if there is none
	Frames  []symbol.Frame // innermost first, and empty if nothing is known; the caller must not change them
}

// A Label is a key with a text or, if Text is empty, a number.
type Label struct {
	Key, Text string
	Number    int64
	Unit      string
}

// SampleTypes returns what the values of each sample measure.
func (p *Profile) SampleTypes() []SampleType { return sampleTypesOf(p.model) }

// Samples iterates over the samples with the frames that they now have, none left out. The caller may keep them.
func (p *Profile) Samples() iter.Seq[Sample] { return samplesOf(p.model) }

func sampleTypesOf(p *model.Profile) []SampleType {
	types := make([]SampleType, len(p.Columns))
	for i, column := range p.Columns {
		types[i] = SampleType(column)
	}
	return types
}

func samplesOf(p *model.Profile) iter.Seq[Sample] {
	return func(yield func(Sample) bool) {
		processes := model.ProcessNames(p.Tasks)
		for _, from := range p.Samples {
			task := &p.Tasks[from.Task]
			sample := Sample{PID: task.PID, TID: task.TID, Thread: task.Comm, Process: processes[from.Task]}
			sample.Values = make([]int64, len(p.Columns))
			copy(sample.Values, from.Values)
			for _, label := range task.Labels {
				sample.Labels = append(sample.Labels, Label(label))
			}
			stack := p.Stacks.At(from.Stack)
			sample.Stack = slices.Grow(sample.Stack, len(stack))
			for _, id := range stack {
				sample.Stack = append(sample.Stack, locationOf(p, &p.Locations[id]))
			}
			if !yield(sample) {
				return
			}
		}
	}
}

func locationOf(p *model.Profile, l *model.Location) Location {
	location := Location{Frames: l.Frames}
	if l.Mapping != model.NoMapping {
		location.Binary = p.Mappings[l.Mapping].Binary
	}
	if !l.Fixed {
		location.Address = l.Address
	}
	return location
}
