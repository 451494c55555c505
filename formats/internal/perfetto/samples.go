package perfetto

import (
	"cmp"
	"math"
	"time"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/formats/internal/wire"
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
	s.clock = 0
	s.track = 0
	s.timebase = nil
	s.counter = nil
	s.followers = nil
	for f := wire.Walk(data); f.Next(); {
		m := wire.Decode(f.Bytes())
		switch f.Number {
		case defaultsClock:
			s.clock = f.Value
		case defaultsTrackEvent:
			s.track = m.Uint(eventTrack)
		case defaultsPerfSample:
			s.timebase = r.readTimebase(m.Bytes(perfTimebase))
		case defaultsStackSample:
			s.counter = r.readCounter(m.Bytes(stackDefaultsCounter))
			for g := wire.Walk(m.Data); g.Next(); {
				if g.Number == stackDefaultsFollowers {
					s.followers = append(s.followers, r.readCounter(g.Bytes()))
				}
			}
		}
	}
}

func (r *reader) readTimebase(data []byte) *timebase {
	m := wire.Decode(data)
	event := perfEventName(m.Uint(timebaseCounter))
	if m.Has(timebaseRaw) {
		event = "raw"
	} else if m.Has(timebaseTracepoint) {
		tracepoint := wire.Decode(m.Bytes(timebaseTracepoint))
		event = cmp.Or(tracepoint.Text(tracepointName), "tracepoint")
	}
	t := &timebase{period: m.Uint(timebasePeriod)}
	frequency := m.Uint(timebaseFrequency)
	// A recorder that sets an interval leaves out other processes' samples, so its counter runs ahead.
	t.counted = t.period == 0 && frequency == 0 && m.Has(timebaseName)
	if frequency != 0 && isClock(event) {
		t.period = uint64(time.Second) / frequency
	}
	var column model.ValueType
	name := cmp.Or(m.Text(timebaseName), event)
	if t.period != 0 || t.counted {
		column = model.ValueType{Name: name + "_event", Unit: "count"}
		bare := parseEvent(name).name
		if t.counted && (isClock(bare) || bare == offCPUEvent) || !t.counted && isClock(event) {
			column.Unit = "nanoseconds"
		}
	}
	if t.period != 0 && r.profile.Period == 0 {
		r.profile.PeriodType = model.ValueType{Name: name, Unit: column.Unit}
		r.profile.Period = int64(t.period)
	}
	t.measure = r.measure(name, column)
	put(&r.perfEvents, r.measures.values[t.measure].event, true)
	return t
}

func (r *reader) readCounter(data []byte) *counter {
	m := wire.Decode(data)
	column := model.ValueType{
		Name: cmp.Or(m.Text(counterName), "weight"),
		Unit: cmp.Or(m.Text(counterUnitText), unitName(m.Uint(counterUnit))),
	}
	return &counter{
		primary: r.measure(column.Name, column), follower: r.measure("", column), multiplier: max(1, m.Uint(counterMultiplier)),
	}
}

// newSample starts a sample at the time of the sequence's packet.
func (r *reader) newSample(s *sequence, stack model.StackID, t thread) sample {
	t.machine = s.machine
	return sample{time: s.traceTime(s.now), weight: 1, stack: stack, thread: r.threads.id(t), cpu: -1}
}

func (r *reader) readPerfSample(s *sequence, data []byte) {
	m := wire.Decode(data)
	if !r.check(m.Whole) {
		return
	}
	r.losses.lost += int64(uint32(m.Uint(perfLost)))
	if m.Has(perfSkipped) && m.Uint(perfSkipped) != skipNotInScope {
		r.losses.skipped++
	}
	if s.timebase == nil {
		s.timebase = &timebase{measure: r.measure("cpu", model.ValueType{})}
	}
	cpu, weight := -1, max(1, s.timebase.period)
	if m.Has(perfCPU) {
		cpu = max(-1, m.Int(perfCPU))
	}
	if count := m.Uint(perfCount); s.timebase.counted && m.Has(perfCount) {
		weight = count - min(count, s.counts[cpu])
		put(&s.counts, cpu, count)
	}
	if !m.Has(perfStack) {
		return
	}
	if stack, ok := r.callstack(&s.tables, m.Uint(perfStack)); ok {
		next := r.newSample(s, stack, thread{pid: m.Int(perfPID), tid: m.Int(perfTID)})
		next.cpu = int32(cpu)
		next.weight = weight
		next.measure = s.timebase.measure
		r.log.add(next)
	}
}

func (r *reader) readStreamingProfile(s *sequence, data []byte) {
	stacks, wholeStacks := wire.Repeated(nil, data, streamingStacks)
	deltas, wholeDeltas := wire.Repeated(nil, data, streamingDeltas)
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
			next := r.newSample(s, r.moveCallersBack(stack), s.thread)
			next.measure = measure
			r.log.add(next)
		}
	}
}

// inlineOrInterned returns a message that a StackSample gives in one of two fields.
func (t *tables) inlineOrInterned(m *wire.Record, inline int, interned entryKey) wire.Record {
	if e := t.entries[interned]; e != nil && !m.Has(inline) {
		return wire.Decode(e.data)
	}
	return wire.Decode(m.Bytes(inline))
}

func (r *reader) internedCounter(t *tables, id uint64) *counter {
	e := t.find(internedCounters, id)
	if e == nil {
		return nil
	}
	if !e.decoded {
		*e = entry{decoded: true, counter: r.readCounter(e.data)}
	}
	return e.counter
}

func (r *reader) readStackSample(s *sequence, data []byte) {
	m := wire.Decode(data)
	var stack model.StackID
	ok := r.check(m.Whole)
	switch {
	case ok && m.Has(sampleStack):
		stack, ok = r.callstack(&s.tables, m.Uint(sampleStack))
	case ok && m.Has(sampleInlineStack):
		stack, ok = r.inlineStack(m.Bytes(sampleInlineStack))
	default:
		return
	}
	if !ok {
		return
	}
	task := s.inlineOrInterned(&m, sampleTask, entryKey{internedTasks, m.Uint(sampleTaskID)})
	next := r.newSample(s, stack, thread{pid: task.Int(taskPID), tid: task.Int(taskTID)})
	if execution := s.inlineOrInterned(&m, sampleExecution, entryKey{internedExecutions, m.Uint(sampleExecutionID)}); execution.Has(executionCPU) {
		next.cpu = int32(max(-1, execution.Int(executionCPU)))
	}
	primary := s.counter
	if m.Has(sampleCounter) {
		primary = r.readCounter(m.Bytes(sampleCounter))
	} else if m.Has(sampleCounterID) {
		primary = r.internedCounter(&s.tables, m.Uint(sampleCounterID))
	}
	if primary == nil {
		primary = r.readCounter(nil)
	}
	next.measure = primary.primary
	next.weight = m.Uint(sampleWeight) * primary.multiplier
	if !m.Has(sampleWeight) {
		next.measure = r.measures.id(measure{r.measures.values[primary.primary].event, undefined})
		next.weight = 1
	}
	r.log.add(next)
	if m.Has(sampleFollowerWeights) {
		r.logFollowers(s, &m, next)
	}
}

func (r *reader) logFollowers(s *sequence, m *wire.Record, next sample) {
	var followers []*counter
	switch {
	case m.Has(sampleFollowers):
		for f := wire.Walk(m.Data); f.Next(); {
			if f.Number == sampleFollowers {
				followers = append(followers, r.readCounter(f.Bytes()))
			}
		}
	case m.Has(sampleFollowerIDs):
		ids, _ := wire.Repeated(nil, m.Data, sampleFollowerIDs)
		for _, id := range ids {
			followers = append(followers, r.internedCounter(&s.tables, id))
		}
	default:
		followers = s.followers
	}
	weights, _ := wire.Repeated(r.numbers[:0], m.Data, sampleFollowerWeights)
	for i, follower := range followers[:min(len(followers), len(weights))] {
		if follower != nil {
			next.measure = follower.follower
			next.weight = weights[i] * follower.multiplier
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
	f := wire.Walk(data)
	for f.Next() {
		switch f.Number {
		case eventTrack:
			track = f.Value
			hasTrack = true
		case eventDelta:
			s.threadTime += f.Value
			if !hasTime {
				s.now = reading{monotonicClock, s.threadTime * 1000}
			}
		case eventAbsolute:
			if !hasTime {
				s.now = reading{monotonicClock, f.Value * 1000}
			}
		case eventMojo:
			if mojo := wire.Decode(f.Bytes()); mojo.Has(mojoSite) {
				r.wantSite(&s.tables, mojo.Uint(mojoSite))
			}
		case eventInlineStack:
			inline = f.Bytes()
			hasStack = true
		case eventStack:
			inline = nil
			stackID = f.Value
			hasStack = f.Value != 0
		case eventWeight:
			weight = f.Value
			weighed = true
		}
	}
	if !hasStack || !r.check(f.Whole()) {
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
		next.weight = uint64(int64(rounded))
		column = model.ValueType{Name: "weight", Unit: "count"}
	}
	next.measure = r.measure("track_event", column)
	r.log.add(next)
}
