package formats

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/symbol"
)

// A Summary says what a profile holds, and how much of it has names.
type Summary struct {
	Name        string
	Format      Format
	Env         symbol.Environment // of the first machine
	Events      []string
	SampleTypes []string
	Duration    time.Duration

	// Weight is the total of the samples, in the sample type that WeightType names:
	// "samples" wherever the profile counts them and each weighs the same.
	Weight     float64
	WeightType string
	WeightUnit string

	Processes []Process      // the heaviest first
	Binaries  []symbol.Usage // the heaviest first
	Notes     []symbol.Note
}

// A Process is the part of a profile that one process has.
type Process struct {
	PID    int
	Name   string
	Weight float64
}

// Summary describes the profile as it now is.
func (p *Profile) Summary() Summary {
	m := p.model
	s := Summary{
		Name: p.name, Format: p.format, Env: m.Envs[0], Events: slices.Clone(m.Events), Duration: m.Duration,
		WeightType: "samples", WeightUnit: "count", Binaries: p.usages(), Notes: slices.Clone(m.Notes),
	}
	for _, column := range m.Columns {
		s.SampleTypes = append(s.SampleTypes, column.Name)
	}
	counted := append(slices.Clone(m.CountColumns), m.DefaultColumn)[0]
	if counted < len(m.Columns) {
		s.WeightType, s.WeightUnit = m.Columns[counted].Name, m.Columns[counted].Unit
	}
	taskWeights := make([]float64, len(m.Tasks))
	for i := range m.Samples {
		weight := p.weightOf(&m.Samples[i])
		s.Weight += weight
		if int(m.Samples[i].Task) < len(taskWeights) {
			taskWeights[m.Samples[i].Task] += weight
		}
	}
	s.Processes = processes(m.Tasks, taskWeights)
	return s
}

func processes(tasks []model.Task, weights []float64) []Process {
	var list []Process
	indexOf := map[Process]int{}
	for i, task := range tasks {
		key := Process{PID: task.PID, Name: cmp.Or(task.Process, task.Comm)}
		if weights[i] == 0 || key == (Process{}) {
			continue
		}
		if _, known := indexOf[key]; !known {
			indexOf[key] = len(list)
			list = append(list, key)
		}
		list[indexOf[key]].Weight += weights[i]
	}
	slices.SortStableFunc(list, func(a, b Process) int { return cmp.Compare(b.Weight, a.Weight) })
	return list
}

func (p *Profile) usages() []symbol.Usage {
	var usages []symbol.Usage
	indexOf := map[binaryKey]int{}
	ofMapping := make([]int, len(p.model.Mappings)+1) // one more than the index, by one more than the ID
	weights, used := p.weights, p.used
	for id, weight := range weights {
		l := &p.model.Locations[id]
		if !used[id] {
			continue
		}
		if ofMapping[l.Mapping+1] == 0 {
			key := p.keyOf(l.Mapping)
			if _, known := indexOf[key]; !known {
				indexOf[key] = len(usages)
				usages = append(usages, symbol.Usage{Binary: key.binary, Nameless: l.Mapping != model.NoMapping && key.binary.Name == ""})
			}
			ofMapping[l.Mapping+1] = indexOf[key] + 1
		}
		usage := &usages[ofMapping[l.Mapping+1]-1]
		usage.Frames += weight
		if symbol.HasName(l.Frames) {
			usage.Named += weight
		}
		switch {
		case symbol.HasLines(l.Frames):
			usage.WithLines += weight
		case isStub(l.Frames):
			usage.Stubs += weight
		case l.Fixed:
			usage.Addressless += weight
		}
		if l.Doubtful && !l.Resolved && symbol.HasLines(l.Frames) {
			usage.LacksInlining = true
		}
		if usage.Runtimes == nil && isGo(l.Frames) {
			usage.Runtimes = []symbol.Runtime{symbol.RuntimeGo}
		}
	}
	runtimes := sync.OnceValue(func() []symbol.Runtime { return jitRuntimes(p.model) })
	for i := range usages {
		if usage := &usages[i]; usage.Binary.Kind == symbol.UserJIT && usage.WithLines < usage.Frames {
			usage.Runtimes = runtimes()
		}
	}
	for _, n := range p.needs {
		if index, known := indexOf[n.key]; known {
			usages[index].Attempts = n.attempts
		}
	}
	slices.SortStableFunc(usages, func(a, b symbol.Usage) int { return cmp.Compare(b.Frames, a.Frames) })
	return usages
}
