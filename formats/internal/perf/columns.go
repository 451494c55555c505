package perf

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/formats/internal/perf/perfdata"
	"github.com/profsym/profsym/internal/base/parallel"
)

const (
	// maxIdleEvents is how many events a capture may have before those without samples get no columns.
	maxIdleEvents = 16
	// maxValues bounds stacks times columns where there are more events than that.
	maxValues = 1 << 27
)

// A measure is what a column sums of its events' samples.
type measure uint8

const (
	sampleCount measure = iota
	periodSum
	offCPUTime
)

// A logicalEvent is an event as the user asked for it. On a hybrid processor perf opens one part
// for each kind of core; elsewhere there is one part.
type logicalEvent []*perfdata.Event

func logicalEvents(events []*perfdata.Event) []logicalEvent {
	type identity struct {
		name       string
		exclusions uint64
	}
	const maxParts = 8
	var all []logicalEvent
	latest := map[identity]int{}
	for _, event := range events {
		id, pmu := identity{event.BareName(), event.Exclusions()}, event.CorePMU()
		conflicts := func(part *perfdata.Event) bool { return pmu == "" || part.CorePMU() == "" || part.CorePMU() == pmu }
		if i, seen := latest[id]; seen && len(all[i]) < maxParts && !slices.ContainsFunc(all[i], conflicts) {
			all[i] = append(all[i], event)
			continue
		}
		latest[id] = len(all)
		all = append(all, logicalEvent{event})
	}
	return all
}

// columns lays out a profile's sample types.
type columns struct {
	profile *model.Profile
	totals  []eventTotal // by event
	targets [][]target   // by event
	uses    map[string]int

	anyWaitEnded bool
}

// A target is a column to which an event adds.
type target struct {
	column  int
	measure measure
}

// export fills in the profile's events, columns and samples. With timed, the ends of waits were recorded.
func (t *totals) export(ctx context.Context, p *model.Profile, info *perfdata.Info, timed bool) error {
	events := info.Events
	t.events = extendTo(t.events, len(events))
	c := columns{profile: p, totals: t.events, targets: make([][]target, len(events)), uses: map[string]int{}}
	c.anyWaitEnded = slices.ContainsFunc(t.offCPU, func(time int64) bool { return time > 0 })
	c.addAll(events, timed)
	if info.Simpleperf.TracesOffCPU && timed {
		c.addWallTime(events)
	}
	rows, width := t.joinRows(), len(p.Columns)
	if len(events) > maxIdleEvents && len(rows) > maxValues/width {
		return fmt.Errorf("%d stacks of %d sample types each are too many; select fewer with --pid, --comms or --time", len(rows), width)
	}
	const rowsPerJob = 1 << 13
	jobs := (len(rows) + rowsPerJob - 1) / rowsPerJob
	p.Samples = make([]model.Sample, len(rows))
	return parallel.Each(ctx, jobs, parallel.Workers(jobs), func(_, job int) error {
		start, end := job*rowsPerJob, min((job+1)*rowsPerJob, len(rows))
		c.fill(p.Samples[start:end], rows[start:end], t)
		return nil
	})
}

// fill makes a sample of each row.
func (c *columns) fill(samples []model.Sample, rows []int32, t *totals) {
	var pool valuePool
	values := make([]int64, len(c.profile.Columns))
	for i, first := range rows {
		clear(values)
		for at := first; ; {
			cell := t.cells.at(at)
			for _, to := range c.targets[cell.event] {
				values[to.column] = saturatingAdd(values[to.column], uint64(t.value(at, to.measure)))
			}
			at = cell.next
			if at == 0 {
				break
			}
		}
		cell := t.cells.at(first)
		samples[i] = model.Sample{Stack: cell.stack, Task: cell.task, Values: pool.share(values)}
	}
}

// A valuePool lets samples share their values. With a fixed period, most have the same few.
type valuePool struct {
	recent [64][]int64
	free   []int64
}

// share returns a copy of values, which may be one that it has returned before.
func (p *valuePool) share(values []int64) []int64 {
	var sum uint64
	for _, value := range values {
		sum = (sum + uint64(value)) * 0x9e3779b97f4a7c15
	}
	recent := &p.recent[sum>>58]
	if !slices.Equal(*recent, values) {
		if len(p.free) < len(values) {
			p.free = make([]int64, 256*len(values))
		}
		*recent, p.free = p.free[:len(values):len(values)], p.free[len(values):]
		copy(*recent, values)
	}
	return *recent
}

func (c *columns) addAll(events []*perfdata.Event, timed bool) {
	p := c.profile
	var shown []*perfdata.Event
	for i, event := range events {
		p.Events = append(p.Events, event.Name())
		if c.totals[i].count > 0 || !event.IsDummy() && len(events) <= maxIdleEvents {
			shown = append(shown, event)
		}
	}
	logical := logicalEvents(shown)
	// The views show the main event. The profile-guided optimizers take "samples" for CPU time.
	main := c.firstWithSamples(logical, func(*perfdata.Event) bool { return true })
	counted := c.firstWithSamples(logical, func(e *perfdata.Event) bool { return model.MeasuresCPUTime(e.BareName()) || e.IsCPUClock() })
	if counted == nil {
		counted = main
	}
	c.add("samples", counted, sampleCount) // first, since go build -pgo takes the first type that it knows
	periods := make([]int, len(events))
	repeats := map[string]int{}
	for _, event := range shown {
		name := numbered(event.Name(), repeats)
		c.add(name+"_sample", logicalEvent{event}, sampleCount)
		periods[event.Index] = c.add(name+"_event", logicalEvent{event}, periodSum)
	}
	for _, event := range logical {
		period := c.addPeriods(event, periods[event[0].Index])
		offCPU, hasOffCPU := c.addOffCPU(event, timed)
		total, isCounted := c.total(event), slices.Equal(event, counted)
		if isCounted {
			p.PeriodType, p.Period = p.Columns[period], total.period/total.count
		}
		switch {
		case !slices.Equal(event, main):
		case hasOffCPU && (c.anyWaitEnded || event[0].IsOffCPU()):
			p.DefaultColumn = offCPU
		case total.shortest != total.longest, !isCounted:
			p.DefaultColumn = period
		}
	}
	c.describeSwitches(shown, timed)
}

// firstWithSamples returns the first event of a kind that has samples, or nil.
func (c *columns) firstWithSamples(events []logicalEvent, ofKind func(*perfdata.Event) bool) logicalEvent {
	for _, event := range events {
		if ofKind(event[0]) && c.total(event).count > 0 {
			return event
		}
	}
	return nil
}

// addPeriods gives an event the customary names that no earlier event has. It returns the best
// column of its periods, given that of its first part.
func (c *columns) addPeriods(event logicalEvent, best int) int {
	name := event[0].BareName()
	if strings.HasSuffix(name, "_sample") { // readers sum all such types as counts of samples
		name += "_total"
	}
	if c.uses[name] == 0 || len(event) > 1 {
		best = c.add(name, event, periodSum)
	}
	if event[0].IsCPUClock() && c.uses["cpu"] == 0 {
		best = c.add("cpu", event, periodSum)
	}
	return best
}

// addOffCPU adds the time off CPU of the first event that has samples of it.
func (c *columns) addOffCPU(event logicalEvent, timed bool) (column int, added bool) {
	total := c.total(event)
	measure, description := offCPUTime, "time off CPU"
	switch {
	case c.uses["off_cpu"] > 0 || total.count == 0:
		return 0, false
	case event[0].IsOffCPU():
		measure = periodSum
	case !event[0].IsSwitch() || !timed:
		return 0, false
	case total.longest > 1:
		description = "time off CPU after the sampled switches; record with -c 1 to sample all"
	}
	column = c.add("off_cpu", event, measure)
	c.profile.Headings[column].Description = description
	return column, true
}

// addWallTime adds the sum of the time on and off the CPU, which simpleperf's --trace-offcpu is meant to show.
func (c *columns) addWallTime(events []*perfdata.Event) {
	clock := slices.IndexFunc(events, (*perfdata.Event).IsCPUClock)
	switches := slices.IndexFunc(events, (*perfdata.Event).IsSwitch)
	if clock < 0 || switches < 0 {
		return
	}
	p := c.profile
	column := c.add("wall", logicalEvent{events[clock]}, periodSum)
	c.targets[switches] = append(c.targets[switches], target{column, offCPUTime})
	p.Headings[column].Events = append(p.Headings[column].Events, events[switches].Name())
	p.Headings[column].Description = "time on and off CPU"
	p.DefaultColumn = column
}

// describeSwitches keeps a count of switches from being read as time.
func (c *columns) describeSwitches(events []*perfdata.Event, timed bool) {
	description := "switches, counted: the capture has no switch records; record with --switch-events for the time off CPU"
	if timed {
		description = "switches, counted"
	}
	for _, event := range events {
		for _, to := range c.targets[event.Index] {
			if event.IsSwitch() && to.measure != offCPUTime {
				c.profile.Headings[to.column].Description = description
			}
		}
	}
}

func (c *columns) add(name string, event logicalEvent, m measure) int {
	p := c.profile
	column, unit := len(p.Columns), "count"
	if m == offCPUTime || m == periodSum && event[0].CountsTime() {
		unit = "nanoseconds"
	}
	var heading model.Heading
	for _, part := range event {
		heading.Events = append(heading.Events, part.Name())
		c.targets[part.Index] = append(c.targets[part.Index], target{column, m})
	}
	p.Columns = append(p.Columns, model.ValueType{Name: numbered(name, c.uses), Unit: unit})
	p.Headings = append(p.Headings, heading)
	return column
}

// numbered tells a name's later uses from its first.
func numbered(name string, uses map[string]int) string {
	uses[name]++
	if uses[name] == 1 {
		return name
	}
	return fmt.Sprintf("%s#%d", name, uses[name])
}

func (c *columns) total(event logicalEvent) eventTotal {
	total := eventTotal{shortest: math.MaxUint64}
	for _, part := range event {
		if t := c.totals[part.Index]; t.count > 0 {
			total.count += t.count
			total.period = saturatingAdd(total.period, uint64(t.period))
			total.shortest, total.longest = min(total.shortest, t.shortest), max(total.longest, t.longest)
		}
	}
	return total
}
