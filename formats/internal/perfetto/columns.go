package perfetto

import (
	"math"
	"slices"

	"github.com/profsym/profsym/formats/internal/model"
)

// A layout gives a profile the events and columns that have samples.
type layout struct {
	profile *model.Profile
	columns *columns
	targets []target // by measure
	samples int32    // the column of that name
}

// A target is a measure in the terms of the finished profile.
type target struct {
	event int32 // undefined for a further weight of the sample before
	// The columns that count its samples, and those that sum its weights. The last of each is the best to show.
	counts, weights []int32
	isPerfEvent     bool // its weights are periods

	samples, sum, lightest, heaviest uint64 // of the weights so far
}

func (t *target) addWeight(weight uint64) {
	t.samples++
	t.sum += weight
	t.lightest = min(t.lightest, weight)
	t.heaviest = max(t.heaviest, weight)
}

func (r *reader) layOut(c *columns) *layout {
	p := r.profile
	l := &layout{profile: p.Profile, columns: c, targets: make([]target, len(r.measures.values))}
	count, hasOwnCounts := samplesColumn(), false
	for i, m := range r.measures.values {
		if r.log.measures[int32(i)] && m.column != undefined && r.columns.values[m.column].Name == count.Name {
			count = r.columns.values[m.column] // the trace gives each stack's count as a weight
			hasOwnCounts = true
		}
	}
	l.samples = c.id(count)
	var events table[string]
	for i, m := range r.measures.values {
		t := &l.targets[i]
		*t = target{event: undefined, lightest: math.MaxUint64}
		if !r.log.measures[int32(i)] {
			continue
		}
		if m.column != undefined {
			t.weights = []int32{c.id(r.columns.values[m.column])}
		}
		if m.event != undefined {
			t.event = events.id(r.events.values[m.event])
			t.isPerfEvent = r.perfEvents[m.event]
		}
	}
	p.Events = events.values
	l.addCounts(hasOwnCounts)
	l.addCustomaryColumns()
	p.Columns = c.values
	return l
}

// hasOwnWeight reports whether a measure's weight is named like its event, as that of a StackSample is.
func (l *layout) hasOwnWeight(t *target) bool {
	return len(t.weights) > 0 && l.columns.values[t.weights[0]].Name == l.profile.Events[t.event]
}

// addCounts has "samples" count the event that measures CPU time, as profile-guided optimizers expect, or else all.
func (l *layout) addCounts(hasOwnCounts bool) {
	events := l.profile.Events
	var counted []int32
	for _, t := range l.targets {
		if t.isPerfEvent && model.MeasuresCPUTime(parseEvent(events[t.event]).name) {
			counted = l.partsOf(t.event)
			break
		}
	}
	for i := range l.targets {
		t := &l.targets[i]
		if t.event == undefined {
			continue
		}
		if (counted == nil || slices.Contains(counted, t.event)) && (!hasOwnCounts || !l.hasOwnWeight(t)) {
			t.counts = append(t.counts, l.samples)
		}
		if len(events) > 1 {
			t.counts = append(t.counts, l.columns.id(model.ValueType{Name: events[t.event] + "_sample", Unit: "count"}))
		}
	}
}

// addCustomaryColumns adds the types that a perf.data file has too. The first event that would get a name has it.
func (l *layout) addCustomaryColumns() {
	for _, t := range l.targets {
		if !t.isPerfEvent || len(t.weights) == 0 {
			continue
		}
		parts := l.partsOf(t.event)
		column := model.ValueType{Name: parseEvent(l.profile.Events[t.event]).name, Unit: "count"}
		switch {
		case isClock(column.Name):
			column = cpuColumn()
		case column.Name == offCPUEvent:
			column = model.ValueType{Name: "off_cpu", Unit: "nanoseconds"}
		case len(parts) == 1:
			continue
		}
		if slices.ContainsFunc(l.columns.values, func(c model.ValueType) bool { return c.Name == column.Name }) {
			continue
		}
		id := l.columns.id(column)
		for i := range l.targets {
			if part := &l.targets[i]; len(part.weights) > 0 && slices.Contains(parts, part.event) {
				part.weights = append(part.weights, id)
			}
		}
	}
}

func cpuColumn() model.ValueType { return model.ValueType{Name: "cpu", Unit: "nanoseconds"} }

// partsOf returns an event and, on a hybrid processor, the same event on the other kinds of core.
func (l *layout) partsOf(event int32) []int32 {
	own := parseEvent(l.profile.Events[event])
	parts, pmus := []int32{event}, []string{own.pmu}
	for i, name := range l.profile.Events {
		other := parseEvent(name)
		if own.pmu != "" && other.pmu != "" && other.name == own.name && other.modifiers == own.modifiers && !slices.Contains(pmus, other.pmu) {
			parts = append(parts, int32(i))
			pmus = append(pmus, other.pmu)
		}
	}
	return parts
}

// finish adds what depends on the samples.
func (l *layout) finish() {
	for i := range l.targets {
		if t := &l.targets[i]; t.event == 0 {
			l.chooseDefault(t)
		}
	}
	for _, t := range l.targets {
		if t.samples > 0 && len(t.weights) > 1 && slices.Contains(t.counts, l.samples) {
			l.profile.PeriodType = l.profile.Columns[t.weights[1]]
			l.profile.Period = int64(t.sum / t.samples)
			break
		}
	}
	l.addHeadings()
}

// chooseDefault shows the first event. A sum of unlike events, or a count of unequal samples, is a poor default.
func (l *layout) chooseDefault(t *target) {
	p := l.profile
	if l.hasOwnWeight(t) {
		p.DefaultColumn = int(t.weights[0])
		p.CountColumns = []int{int(l.samples)}
		return
	}
	p.DefaultColumn = int(t.counts[len(t.counts)-1])
	if !t.isPerfEvent || len(t.weights) == 0 {
		return
	}
	periods := t.weights[len(t.weights)-1]
	if t.lightest < t.heaviest || len(l.partsOf(t.event)) > 1 || p.Columns[periods].Name == "off_cpu" {
		p.DefaultColumn = int(periods)
	}
}

func (l *layout) addHeadings() {
	p := l.profile
	p.Headings = make([]model.Heading, len(p.Columns))
	for _, t := range l.targets {
		if !t.isPerfEvent {
			continue
		}
		event := p.Events[t.event]
		for _, column := range slices.Concat(t.counts, t.weights) {
			heading := &p.Headings[column]
			if !slices.Contains(heading.Events, event) {
				heading.Events = append(heading.Events, event)
			}
			if isSwitch(parseEvent(event).name) && (column != l.samples || len(p.Events) == 1) {
				heading.Description = "switches, counted"
			}
		}
	}
}
