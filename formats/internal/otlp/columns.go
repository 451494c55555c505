package otlp

import (
	"cmp"
	"math"
	"slices"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/formats/internal/wire"
)

// Each sample type takes room in every sample of the result.
const (
	maxColumns = 1 << 10
	fewColumns = 16
	maxValues  = 1 << 26 // samples times columns, where those are more than a few
)

var countType = model.ValueType{Name: "samples", Unit: "count"}

// columns sums the samples of all profiles, with one column for each sample type, and keeps their times.
type columns struct {
	b           *model.Builder
	ids         map[columnKey]int
	all         []column
	defaultName string
	events      []event
	hasUntimed  bool

	// These are of the current profile.
	sampleType, periodType model.ValueType
	period                 int64
}

type columnKey struct {
	name, unit model.TextRef
	origin     origin
}

// An origin is where a column's values come from.
type origin uint8

const (
	fromValues     origin = iota // or from timestamps, if the unit is a count
	fromTimestamps               // of a profile whose unit is no count
	fromPeriods                  // each timestamp stands for the profile's period
)

type column struct {
	origin    origin
	hasValues bool
	size      float64 // the sum of the values' magnitudes

	// The period is that of the column's first profile.
	periodType    model.ValueType
	period        int64
	periodsDiffer bool

	weighed   int  // the column that has its timestamps times their periods, or unused
	isPartial bool // that column lacks some of them, or has those of another column too
	isUsed    bool
}

// An event is a sample's share at one time.
type event struct {
	time, weight uint64
	stack        model.StackID
	task         model.TaskID
	cpu, column  int32
}

func newColumns(b *model.Builder) columns { return columns{b: b, ids: map[columnKey]int{}} }

// beginScope reads what a scope that was converted from pprof says of its sample types.
func (c *columns) beginScope(m *message, scope []byte) {
	v := wire.Decode(scope)
	var order []int64
	for pair := range each(v.Bytes(scopeHeader), scopeAttributes) {
		for _, label := range m.appendPair(nil, pair) {
			switch label.Key {
			case defaultTypeKey:
				c.defaultName = cmp.Or(c.defaultName, label.Text)
			case typeOrderKey:
				order = append(order, label.Number)
			}
		}
	}
	if len(order) == 0 {
		return
	}
	profiles := slices.Collect(each(scope, scopeProfiles))
	if len(order) != len(profiles) || len(order) > maxAttributes {
		return
	}
	for place := range int64(len(order)) {
		if at := slices.Index(order, place); at >= 0 {
			profile := wire.Decode(profiles[at])
			c.beginProfile(m, &profile)
			c.column(m, c.sampleType, fromValues)
		}
	}
}

func (c *columns) beginProfile(m *message, profile *wire.Record) {
	c.sampleType = m.valueType(profile.Bytes(profileSampleType))
	c.periodType = m.valueType(profile.Bytes(profilePeriodType))
	c.period = max(int64(profile.Uint(profilePeriod)), 0)
	if c.sampleType.Name == "" {
		c.sampleType = model.ValueType{Name: m.keep([]byte(countType.Name)), Unit: cmp.Or(c.sampleType.Unit, m.keep([]byte(countType.Unit)))}
	}
}

// column returns the column of a type, for the current profile.
func (c *columns) column(m *message, t model.ValueType, from origin) int {
	key := columnKey{model.RefOf(t.Name), model.RefOf(t.Unit), from}
	id, known := c.ids[key]
	if known {
		return id
	}
	if len(c.all) == maxColumns {
		m.fail("the file has more than %d sample types", maxColumns)
		return 0
	}
	c.ids[key] = len(c.all)
	c.all = append(c.all, column{origin: from, periodType: c.periodType, period: c.period, weighed: unused})
	c.b.Columns = append(c.b.Columns, t)
	return len(c.all) - 1
}

func (c *columns) add(m *message, s *sample, stack model.StackID, task model.TaskID, cpu int) {
	if len(s.values)+len(s.timestamps) == 0 {
		return
	}
	from := fromValues
	if len(s.values) == 0 && c.sampleType.Unit != countType.Unit {
		from = fromTimestamps
	}
	id := c.column(m, c.sampleType, from)
	weighed := unused
	if len(s.values) == 0 && c.period > 0 && c.periodType.Name != "" {
		weighed = c.column(m, c.periodType, fromPeriods)
	}
	c.all[id].note(weighed, c.periodType, c.period)

	totals := c.b.Values(stack, task)
	if len(totals) > fewColumns && len(c.b.Samples) > maxValues/len(totals) {
		m.fail("%d stacks of %d sample types each are too many", len(c.b.Samples), len(totals))
	}
	increase := func(id int, value int64) {
		totals[id] += value
		c.all[id].size += math.Abs(float64(value))
		if c.all[id].size >= math.MaxInt64 {
			m.fail("the sum of the values of %.80q does not fit in 64 bits", c.b.Columns[id].Name)
		}
	}
	for _, value := range s.values {
		increase(id, value)
		c.all[id].hasValues = true
		c.hasUntimed = c.hasUntimed || len(s.timestamps) == 0 || value < 0
	}
	for i, time := range s.timestamps {
		weight := max(c.period, 1)
		if len(s.values) > 0 {
			weight = s.values[i]
		} else {
			increase(id, 1)
		}
		if weighed != unused {
			increase(weighed, weight)
		}
		if !c.hasUntimed {
			c.events = append(c.events, event{time, uint64(weight), stack, task, int32(cpu), int32(id)})
		}
	}
}

// note compares the period of a sample with those of the column's earlier ones.
func (c *column) note(weighed int, periodType model.ValueType, period int64) {
	if !c.isUsed {
		c.isUsed = true
		c.weighed = weighed
	}
	c.isPartial = c.isPartial || weighed != c.weighed
	c.periodsDiffer = c.periodsDiffer || period != c.period || model.RefOf(periodType.Name) != model.RefOf(c.periodType.Name)
}

func (c *columns) finish() {
	p := c.b.Profile
	if len(p.Columns) == 0 {
		p.Columns = []model.ValueType{countType}
		return
	}
	c.nameCounts()
	eventOf := c.nameEvents()
	c.chooseDefault()
	c.dropMisleading()
	if c.hasUntimed {
		return
	}
	slices.SortStableFunc(c.events, func(a, b event) int { return cmp.Compare(a.time, b.time) })
	p.Timeline = &model.Timeline{}
	for _, e := range c.events {
		p.Timeline.Append(model.TimedSample{Time: e.time, Stack: e.stack, Task: e.task, CPU: int(e.cpu), Event: eventOf[e.column], Period: e.weight})
	}
}

// nameCounts calls the first column of bare timestamps "samples". Others keep their names, since they count other events.
func (c *columns) nameCounts() {
	p := c.b.Profile
	p.Headings = make([]model.Heading, len(p.Columns))
	for id, column := range c.all {
		name := p.Columns[id].Name
		switch {
		case column.hasValues || !column.isUsed:
		case !slices.ContainsFunc(p.Columns, func(t model.ValueType) bool { return t.Name == countType.Name }), name == countType.Name:
			p.Columns[id] = countType
			if name != countType.Name {
				p.Headings[id].Description = name
			}
		case column.origin == fromTimestamps:
			p.Columns[id] = model.ValueType{Name: name + "_samples", Unit: countType.Unit}
		}
	}
}

// nameEvents makes an event of each column that has samples at times, and returns its index by column.
func (c *columns) nameEvents() []int {
	p := c.b.Profile
	eventOf := make([]int, len(c.all))
	for id, column := range c.all {
		if !column.isUsed || c.hasUntimed {
			continue
		}
		name := cmp.Or(p.Headings[id].Description, p.Columns[id].Name)
		if name == countType.Name && !column.hasValues {
			name = cmp.Or(column.periodType.Name, name)
		}
		eventOf[id] = len(p.Events)
		p.Events = append(p.Events, name)
		p.Headings[id].Events = []string{name}
		if column.weighed != unused {
			p.Headings[column.weighed].Events = append(p.Headings[column.weighed].Events, name)
		}
	}
	return eventOf
}

// isMisleading reports whether a column of periods lacks some samples, mixes events, or has the name of another column.
func (c *columns) isMisleading(id int) bool {
	if c.all[id].origin != fromPeriods {
		return false
	}
	sources := 0
	for other, column := range c.all {
		if other != id && c.b.Columns[other].Name == c.b.Columns[id].Name || column.isPartial {
			return true
		}
		sources += flag(column.weighed == id)
	}
	return sources != 1
}

// chooseDefault prefers counts to the first type, since a profiler sends its kinds of profile in no fixed order.
func (c *columns) chooseDefault() {
	p := c.b.Profile
	for _, name := range []string{countType.Name, c.defaultName} {
		for id, t := range p.Columns {
			if t.Name == name && c.all[id].origin != fromPeriods {
				p.DefaultColumn = id
			}
		}
	}
	switch main := &c.all[p.DefaultColumn]; {
	case !main.periodsDiffer:
		p.PeriodType = main.periodType
		p.Period = main.period
	case main.weighed != unused && !c.isMisleading(main.weighed): // hosts that sample at different rates
		p.DefaultColumn = main.weighed
	}
}

func (c *columns) dropMisleading() {
	p := c.b.Profile
	var kept []int
	for id := range c.all {
		if !c.isMisleading(id) {
			kept = append(kept, id)
		}
	}
	p.Columns = keepOnly(p.Columns, kept)
	p.Headings = keepOnly(p.Headings, kept)
	p.DefaultColumn = max(slices.Index(kept, p.DefaultColumn), 0)
	for i := range p.Samples {
		p.Samples[i].Values = keepOnly(p.Samples[i].Values, kept)
	}
}

// keepOnly keeps, in place, the elements at some ascending indices. The slice may be too short for the last ones.
func keepOnly[T any](all []T, indices []int) []T {
	kept := all[:0]
	for _, index := range indices {
		if index >= len(all) {
			break
		}
		kept = append(kept, all[index])
	}
	return kept
}
