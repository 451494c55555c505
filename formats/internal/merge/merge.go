// Package merge adds up profiles one at a time. It keeps nothing that points into an input, so its
// memory is that of the result.
package merge

import (
	"errors"
	"math"
	"slices"

	"github.com/profsym/profsym/formats/internal/model"
)

// The labels that say where a sample came from.
const (
	fileLabel = "file"
	hostLabel = "host"
)

// A Merger holds a sum.
type Merger struct {
	builder    *model.Builder
	withLabels bool
	columns    columns
	code       *code
}

// New returns an empty sum. Without labels, tasks keep only their names.
func New(withLabels bool) *Merger {
	builder := model.NewBuilder()
	return &Merger{builder: builder, withLabels: withLabels, code: newCode(builder)}
}

// Add adds a profile, or subtracts a base. After an error the sum is as it was.
func (m *Merger) Add(p *model.Profile, name string, isBase bool) error {
	if len(p.Samples) == 0 { // its sample types may be mere placeholders
		m.columns.addEmpty(p)
		if isBase {
			m.addTask(model.Task{}, name, "", true) // by which the views know of it
		}
		return nil
	}
	matches, err := m.columns.match(p)
	if err != nil {
		return err
	}
	if !m.fits(p, matches) {
		return errors.New("the sum of its values and the others' does not fit in 64 bits")
	}
	m.addHeader(p, len(m.builder.Samples) == 0)
	m.columns.accept(p, name, matches)
	m.builder.Columns = m.columns.types()
	m.rescale(matches)

	sign := int64(1)
	if isBase {
		sign = -1
	}
	from := m.code.from(p)
	processes := model.ProcessNames(p.Tasks)
	tasks := slices.Repeat([]model.TaskID{-1}, len(p.Tasks))
	for i := range p.Samples {
		sample := &p.Samples[i]
		if tasks[sample.Task] < 0 {
			task := p.Tasks[sample.Task]
			task.Process = processes[sample.Task] // a PID names nothing among several machines
			tasks[sample.Task] = m.addTask(task, name, hostOf(p), isBase)
		}
		values := m.builder.Values(from.stack(sample.Stack), tasks[sample.Task])
		for _, match := range matches {
			values[match.to] += sign * match.scale * sample.Value(match.from)
		}
	}
	return nil
}

// fits reports whether no total could overflow.
func (m *Merger) fits(p *model.Profile, matches []match) bool {
	for i := range matches {
		match := &matches[i]
		for j := range p.Samples {
			match.size += math.Abs(float64(p.Samples[j].Value(match.from))) * float64(match.scale)
		}
		if match.size >= math.MaxInt64 {
			return false
		}
	}
	return true
}

// rescale converts the sum's values where a profile has brought a finer unit.
func (m *Merger) rescale(matches []match) {
	for _, match := range matches {
		if match.rescale == 1 {
			continue
		}
		for _, sample := range m.builder.Samples {
			sample.Values[match.to] *= match.rescale
		}
	}
}

// addHeader follows pprof: the earliest start, the sum of the durations, and the first profile's frames to drop.
func (m *Merger) addHeader(p *model.Profile, isFirst bool) {
	sum := m.builder.Profile
	if isFirst {
		sum.Pruning = model.Pruning{DropFrames: m.code.text(p.Pruning.DropFrames), KeepFrames: m.code.text(p.Pruning.KeepFrames)}
	}
	if !p.Start.IsZero() && (sum.Start.IsZero() || p.Start.Before(sum.Start)) {
		sum.Start = p.Start
	}
	sum.Duration += p.Duration
}

// hostOf returns the machine that recorded a profile, or "" if there were several.
func hostOf(p *model.Profile) string {
	for _, env := range p.Envs {
		if env.Hostname != p.Envs[0].Hostname {
			return ""
		}
	}
	return p.Envs[0].Hostname
}

func (m *Merger) addTask(from model.Task, file, host string, isBase bool) model.TaskID {
	text := m.code.text
	task := model.Task{Comm: text(from.Comm), Process: text(from.Process)}
	for _, l := range from.Labels {
		if m.withLabels || l.Key == model.BaseLabel {
			task.Labels = append(task.Labels, model.Label{Key: text(l.Key), Text: text(l.Text), Number: l.Number, Unit: text(l.Unit)})
		}
	}
	// The samples of an earlier sum already know better where they came from.
	label := func(key, value string) {
		if value != "" && !slices.ContainsFunc(task.Labels, func(l model.Label) bool { return l.Key == key }) {
			task.Labels = append(task.Labels, model.Label{Key: key, Text: text(value)})
		}
	}
	if m.withLabels {
		task.PID = from.PID
		task.TID = from.TID
		label(fileLabel, file)
		label(hostLabel, host)
	}
	if isBase {
		label(model.BaseLabel, "true")
	}
	return m.builder.Task(task)
}

// Profile returns the sum so far, with notes on its sample types. It is valid until the next Add.
func (m *Merger) Profile() *model.Profile {
	p := *m.builder.Profile
	shared := m.columns.describe(&p)
	if len(shared) == len(m.builder.Columns) {
		return &p
	}
	p.Samples = slices.Clone(p.Samples)
	values := make([]int64, 0, len(p.Samples)*len(shared))
	for i := range p.Samples {
		for _, column := range shared {
			values = append(values, p.Samples[i].Values[column])
		}
		p.Samples[i].Values = values[i*len(shared):][:len(shared):len(shared)]
	}
	return &p
}
