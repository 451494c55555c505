package perfetto

import (
	"cmp"
	"math"
	"time"

	"github.com/profsym/profsym/formats/internal/model"
)

// A measure says what a logged sample adds to.
type measure struct {
	event  int32 // index into reader.events; undefined for a further weight of the sample before
	column int32 // index into reader.columns; undefined if it has no weight
}

// maxMeasures bounds events and columns, for every total has room for all of them.
const maxMeasures = 256

// A timebase is the perf event that a sequence samples.
type timebase struct {
	measure int32
	period  uint64 // of each sample, if the configuration tells it
	counted bool   // instead the running counter tells it
}

// A counter is what a StackSample's weight counts.
type counter struct {
	primary, follower int32 // measures
	multiplier        uint64
}

// measure returns the ID of a measure. Either part may be empty.
func (r *reader) measure(event string, column model.ValueType) int32 {
	m := measure{undefined, undefined}
	_, hasEvent := r.events.ids[event]
	if !hasEvent && event != "" && len(r.events.values) >= maxMeasures {
		event = "other"
	}
	if event != "" {
		m.event = r.events.id(event)
	}
	switch _, known := r.columns.ids[column]; {
	case column.Name == "":
	case known || len(r.columns.values) < maxMeasures:
		m.column = r.columns.id(column)
	case event != "":
		r.losses.unmeasured++
	}
	return r.measures.id(m)
}

func (r *reader) readDefaults(s *sequence, data []byte) {
	s.clock, s.track, s.timebase, s.counter, s.followers = 0, 0, nil, nil, nil
	for f := fieldsOf(data); f.next(); {
		m := recordOf(f.bytes())
		switch f.number {
		case defaultsClock:
			s.clock = f.value
		case defaultsTrackEvent:
			s.track = m.uint(eventTrack)
		case defaultsPerfSample:
			s.timebase = r.readTimebase(m.bytes(perfTimebase))
		case defaultsStackSample:
			s.counter = r.readCounter(m.bytes(stackDefaultsCounter))
			for g := fieldsOf(m.data); g.next(); {
				if g.number == stackDefaultsFollowers {
					s.followers = append(s.followers, r.readCounter(g.bytes()))
				}
			}
		}
	}
}

func (r *reader) readTimebase(data []byte) *timebase {
	m := recordOf(data)
	event := perfEventName(m.uint(timebaseCounter))
	if m.has(timebaseRaw) {
		event = "raw"
	} else if m.has(timebaseTracepoint) {
		tracepoint := recordOf(m.bytes(timebaseTracepoint))
		event = cmp.Or(tracepoint.text(tracepointName), "tracepoint")
	}
	t := &timebase{period: m.uint(timebasePeriod)}
	frequency := m.uint(timebaseFrequency)
	// A recorder that sets an interval leaves out other processes' samples, so its counter runs ahead.
	t.counted = t.period == 0 && frequency == 0 && m.has(timebaseName)
	if frequency != 0 && isClock(event) {
		t.period = uint64(time.Second) / frequency
	}
	var column model.ValueType
	name := cmp.Or(m.text(timebaseName), event)
	if t.period != 0 || t.counted {
		column = model.ValueType{Name: name + "_event", Unit: "count"}
		if t.counted && isClock(name) || !t.counted && isClock(event) {
			column.Unit = "nanoseconds"
		}
	}
	if t.period != 0 && r.profile.Period == 0 {
		r.profile.PeriodType, r.profile.Period = model.ValueType{Name: name, Unit: column.Unit}, int64(t.period)
	}
	t.measure = r.measure(name, column)
	return t
}

func isClock(event string) bool { return event == "cpu-clock" || event == "task-clock" }

func (r *reader) readCounter(data []byte) *counter {
	m := recordOf(data)
	column := model.ValueType{
		Name: cmp.Or(m.text(counterName), "weight"),
		Unit: cmp.Or(m.text(counterUnitText), unitName(m.uint(counterUnit))),
	}
	return &counter{
		primary: r.measure(column.Name, column), follower: r.measure("", column), multiplier: max(1, m.uint(counterMultiplier)),
	}
}

// newSample starts a sample at the time of the sequence's packet.
func (r *reader) newSample(s *sequence, stack model.StackID, t thread) sample {
	t.machine = s.machine
	return sample{time: s.traceTime(s.now), weight: 1, stack: stack, thread: r.threads.id(t), cpu: -1}
}

func (r *reader) readPerfSample(s *sequence, data []byte) {
	m := recordOf(data)
	if !r.check(m.whole) {
		return
	}
	r.losses.lost += int64(uint32(m.uint(perfLost)))
	if m.has(perfSkipped) && m.uint(perfSkipped) != skipNotInScope {
		r.losses.skipped++
	}
	if s.timebase == nil {
		s.timebase = &timebase{measure: r.measure("cpu", model.ValueType{})}
	}
	cpu, weight := -1, max(1, s.timebase.period)
	if m.has(perfCPU) {
		cpu = max(-1, m.int(perfCPU))
	}
	if count := m.uint(perfCount); s.timebase.counted && m.has(perfCount) {
		weight = count - min(count, s.counts[cpu])
		put(&s.counts, cpu, count)
	}
	if !m.has(perfStack) {
		return
	}
	if stack, ok := r.callstack(&s.tables, m.uint(perfStack)); ok {
		next := r.newSample(s, stack, thread{pid: m.int(perfPID), tid: m.int(perfTID)})
		next.cpu, next.weight, next.measure = int32(cpu), weight, s.timebase.measure
		r.log.add(next)
	}
}

func (r *reader) readStreamingProfile(s *sequence, data []byte) {
	stacks, wholeStacks := repeated(nil, data, streamingStacks)
	deltas, wholeDeltas := repeated(nil, data, streamingDeltas)
	if !r.check(wholeStacks && wholeDeltas) {
		return
	}
	measure := r.measure("cpu", model.ValueType{})
	for i, id := range stacks {
		if i < len(deltas) {
			s.threadTime += deltas[i]
		}
		s.now = reading{monotonicClock, s.threadTime * 1000}
		if stack, ok := r.callstack(&s.tables, id); ok {
			next := r.newSample(s, stack, s.thread)
			next.measure = measure
			r.log.add(next)
		}
	}
}

// inlineOrInterned returns a message that a StackSample gives in one of two fields.
func (t *tables) inlineOrInterned(m *record, inline int, interned entryKey) record {
	if e := t.entries[interned]; e != nil && !m.has(inline) {
		return recordOf(e.data)
	}
	return recordOf(m.bytes(inline))
}

func (r *reader) internedCounter(t *tables, id uint64) *counter {
	e := t.find(internedCounters, id)
	if e == nil {
		return nil
	}
	if !e.settled {
		*e = entry{settled: true, counter: r.readCounter(e.data)}
	}
	return e.counter
}

func (r *reader) readStackSample(s *sequence, data []byte) {
	m := recordOf(data)
	var stack model.StackID
	ok := r.check(m.whole)
	switch {
	case ok && m.has(sampleStack):
		stack, ok = r.callstack(&s.tables, m.uint(sampleStack))
	case ok && m.has(sampleInlineStack):
		stack, ok = r.inlineStack(m.bytes(sampleInlineStack))
	default:
		return
	}
	if !ok {
		return
	}
	task := s.inlineOrInterned(&m, sampleTask, entryKey{internedTasks, m.uint(sampleTaskID)})
	next := r.newSample(s, stack, thread{pid: task.int(taskPID), tid: task.int(taskTID)})
	if execution := s.inlineOrInterned(&m, sampleExecution, entryKey{internedExecutions, m.uint(sampleExecutionID)}); execution.has(executionCPU) {
		next.cpu = int32(max(-1, execution.int(executionCPU)))
	}
	primary := s.counter
	if m.has(sampleCounter) {
		primary = r.readCounter(m.bytes(sampleCounter))
	} else if m.has(sampleCounterID) {
		primary = r.internedCounter(&s.tables, m.uint(sampleCounterID))
	}
	if primary == nil {
		primary = r.readCounter(nil)
	}
	if next.measure, next.weight = primary.primary, m.uint(sampleWeight)*primary.multiplier; !m.has(sampleWeight) {
		next.measure, next.weight = r.measures.id(measure{r.measures.values[primary.primary].event, undefined}), 1
	}
	r.log.add(next)
	if m.has(sampleFollowerWeights) {
		r.logFollowers(s, &m, next)
	}
}

func (r *reader) logFollowers(s *sequence, m *record, next sample) {
	var followers []*counter
	switch {
	case m.has(sampleFollowers):
		for f := fieldsOf(m.data); f.next(); {
			if f.number == sampleFollowers {
				followers = append(followers, r.readCounter(f.bytes()))
			}
		}
	case m.has(sampleFollowerIDs):
		ids, _ := repeated(nil, m.data, sampleFollowerIDs)
		for _, id := range ids {
			followers = append(followers, r.internedCounter(&s.tables, id))
		}
	default:
		followers = s.followers
	}
	weights, _ := repeated(r.numbers[:0], m.data, sampleFollowerWeights)
	for i, follower := range followers[:min(len(followers), len(weights))] {
		if follower != nil {
			next.measure, next.weight = follower.follower, weights[i]*follower.multiplier
			r.log.add(next)
		}
	}
}

func (r *reader) readTrackEvent(s *sequence, data []byte, hasTime bool) {
	var (
		inline                      []byte
		stackID, weight             uint64
		hasStack, weighed, hasTrack bool
		track                       = s.track
	)
	f := fieldsOf(data)
	for f.next() {
		switch f.number {
		case eventTrack:
			track, hasTrack = f.value, true
		case eventDelta:
			if s.threadTime += f.value; !hasTime {
				s.now = reading{monotonicClock, s.threadTime * 1000}
			}
		case eventAbsolute:
			if !hasTime {
				s.now = reading{monotonicClock, f.value * 1000}
			}
		case eventMojo:
			if mojo := recordOf(f.bytes()); mojo.has(mojoSite) {
				r.wantSite(&s.tables, mojo.uint(mojoSite))
			}
		case eventInlineStack:
			inline, hasStack = f.bytes(), true
		case eventStack:
			inline, stackID, hasStack = nil, f.value, f.value != 0
		case eventWeight:
			weight, weighed = f.value, true
		}
	}
	if !hasStack || !r.check(f.whole()) {
		return
	}
	var stack model.StackID
	if inline != nil {
		stack, hasStack = r.inlineStack(inline)
	} else {
		stack, hasStack = r.callstack(&s.tables, stackID)
	}
	if !hasStack {
		return
	}
	who, known := s.machine.tracks[track]
	if !known && !hasTrack {
		who = s.thread
	}
	next := r.newSample(s, stack, who)
	var column model.ValueType
	if rounded := math.Round(math.Float64frombits(weight)); weighed && math.Abs(rounded) < math.MaxInt64 {
		next.weight, column = uint64(int64(rounded)), model.ValueType{Name: "weight", Unit: "count"}
	}
	next.measure = r.measure("track_event", column)
	r.log.add(next)
}
