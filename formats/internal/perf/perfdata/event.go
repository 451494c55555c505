package perfdata

import (
	"errors"
	"fmt"
	"math/bits"

	"github.com/profsym/profsym/internal/base/binread"
)

// Bits of perf_event_attr.sample_type.
const (
	sampleIP = 1 << iota
	sampleTID
	sampleTime
	sampleAddr
	sampleRead
	sampleCallchain
	sampleID
	sampleCPU
	samplePeriod
	sampleStreamID
	sampleRaw
	sampleBranchStack
	sampleUserRegs
	sampleUserStack
	sampleWeight
	sampleDataSource
	sampleIdentifier
	sampleTransaction
	sampleInterruptRegs
	samplePhysicalAddr
	_ // AUX
	sampleCgroup
	_ // DATA_PAGE_SIZE
	_ // CODE_PAGE_SIZE
	sampleWeightStruct
)

// Bits of perf_event_attr.read_format.
const (
	readTimeEnabled = 1 << iota
	readTimeRunning
	readID
	readGroup
	readLost
)

// Bits of perf_event_attr's flags and of its branch_sample_type.
const (
	flagInherit     = 1 << 1
	flagExclusions  = 7 << 4 // exclude_user, exclude_kernel and exclude_hv
	flagFrequency   = 1 << 10
	flagPreciseIP   = 3 << 15
	flagSampleIDAll = 1 << 18
	flagUseClockID  = 1 << 25
	flagSwitches    = 1 << 26 // context_switch

	branchCallStack = 1 << 11
	branchHWIndex   = 1 << 17
	branchCounters  = 1 << 19
)

// Values of perf_event_attr's type, and of its config for software events.
const (
	kindHardware   = 0
	kindSoftware   = 1
	kindTracepoint = 2
	kindCache      = 3

	softwareCPUClock  = 0
	softwareTaskClock = 1
	softwareSwitches  = 3
	softwareDummy     = 9
	softwareBPFOutput = 10
)

const (
	firstAttrSize  = 64 // PERF_ATTR_SIZE_VER0
	clockMonotonic = 1
)

// An Event is one thing that was counted: a struct perf_event_attr.
type Event struct {
	Index       int    // its place in Info.Events
	UserRegMask uint64 // the registers that a sample's UserRegs holds

	name                 string
	tracepoint           *tracepoint // nil unless the tracing data describes the event
	counters             int         // how many were opened: one for each CPU and thread
	kind                 uint32
	config               uint64
	period               uint64
	fields, readFormat   uint64
	flags, branchFormat  uint64
	clock                uint32
	interruptRegMask     uint64
	sampleTimeAt         uint64 // from the start of a sample's body
	trailerTimeAt, tidAt uint64 // back from the end of another record's body
}

// parseEvent reads a struct perf_event_attr of any age. Fields that it is too old for are 0.
func parseEvent(attr []byte, big bool) (*Event, error) {
	if len(attr) < firstAttrSize {
		return nil, errors.New("an event's attributes are too short")
	}
	c := binread.New(attr, big)
	e := &Event{kind: c.U32()}
	c.Skip(4) // size
	e.config, e.period, e.fields, e.readFormat, e.flags = c.U64(), c.U64(), c.U64(), c.U64(), c.U64()
	if big {
		e.flags = bits.Reverse64(e.flags) // C's bit fields start at the other end
	}
	c.Seek(72)
	e.branchFormat, e.UserRegMask = c.U64(), c.U64()
	c.Skip(4) // sample_stack_user
	e.clock, e.interruptRegMask = c.U32(), c.U64()

	e.sampleTimeAt = e.sizeOf(sampleIdentifier | sampleIP | sampleTID)
	e.trailerTimeAt = e.sizeOf(sampleTime | sampleID | sampleStreamID | sampleCPU | sampleIdentifier)
	e.tidAt = e.trailerTimeAt + 8
	return e, nil
}

func (e *Event) has(fields uint64) bool { return e.fields&fields != 0 }

// sizeOf returns the size of those of these one-word fields that the event records.
func (e *Event) sizeOf(fields uint64) uint64 { return 8 * uint64(bits.OnesCount64(e.fields&fields)) }

// IsDummy reports whether the event only owns the records of mappings and tasks.
func (e *Event) IsDummy() bool { return e.kind == kindSoftware && e.config == softwareDummy }

// CountsTime reports whether the event's periods are nanoseconds.
func (e *Event) CountsTime() bool {
	return e.IsCPUClock() || e.IsOffCPU()
}

// IsCPUClock reports whether the event is cpu-clock or task-clock.
func (e *Event) IsCPUClock() bool {
	return e.kind == kindSoftware && (e.config == softwareCPUClock || e.config == softwareTaskClock)
}

// IsOffCPU reports whether the event is that of perf record --off-cpu.
func (e *Event) IsOffCPU() bool {
	return e.kind == kindSoftware && e.config == softwareBPFOutput && e.BareName() == "offcpu-time"
}

// IsSwitch reports whether a thread is sampled as it leaves the CPU.
func (e *Event) IsSwitch() bool {
	return e.kind == kindSoftware && e.config == softwareSwitches || e.kind == kindTracepoint && e.namesSchedSwitch()
}

// IsPrecise reports whether the processor recorded the sampled address some time before the interrupt.
func (e *Event) IsPrecise() bool { return e.flags&flagPreciseIP != 0 }

// FixedPeriod returns the period that the event was asked for, or 0 if it was asked for a frequency.
func (e *Event) FixedPeriod() uint64 {
	if e.flags&flagFrequency != 0 {
		return 0
	}
	return e.period
}

// HasTimes reports whether samples have a time.
func (e *Event) HasTimes() bool { return e.has(sampleTime) }

// HasThreads reports whether samples name their thread.
func (e *Event) HasThreads() bool { return e.has(sampleTID) }

// CopiesStacks reports whether samples hold the user's registers and stack, for unwinding.
func (e *Event) CopiesStacks() bool { return e.has(sampleUserRegs) && e.has(sampleUserStack) }

// HasBranchCallStacks reports whether the processor's branch recorder took the call stacks.
func (e *Event) HasBranchCallStacks() bool {
	return e.has(sampleBranchStack) && e.branchFormat&branchCallStack != 0
}

// RecordsSwitches reports whether the event asked for PERF_RECORD_SWITCH.
func (e *Event) RecordsSwitches() bool { return e.flags&flagSwitches != 0 }

// IsInherited reports whether each new thread gets a counter of its own.
func (e *Event) IsInherited() bool { return e.flags&flagInherit != 0 }

// UsesMonotonicClock reports whether times are those of CLOCK_MONOTONIC, as with perf record -k mono.
func (e *Event) UsesMonotonicClock() bool {
	return e.flags&flagUseClockID != 0 && e.clock == clockMonotonic
}

// An eventTable finds the event that a record belongs to.
type eventTable struct {
	Events []*Event
	byID   map[uint64]*Event
	// The last answer: a ring buffer's records come in long runs of one ID.
	lastID    uint64
	lastEvent *Event
}

func (t *eventTable) add(e *Event, ids binread.Cursor) error {
	const maxEvents = 1 << 16 // a kernel has a few thousand tracepoints
	if len(t.Events) == maxEvents {
		return fmt.Errorf("there are more than %d events", maxEvents)
	}
	e.Index = len(t.Events)
	t.Events = append(t.Events, e)
	for ids.Len() >= 8 {
		t.byID[ids.U64()] = e
		e.counters++
	}
	return nil
}

// EventByID returns the event that has a counter with this ID, or nil.
func (t *eventTable) EventByID(id uint64) *Event { return t.byID[id] }

// recentEvent is EventByID with a cache, which only the goroutine that reads may use.
func (t *eventTable) recentEvent(id uint64) *Event {
	if id != t.lastID || t.lastEvent == nil {
		t.lastID, t.lastEvent = id, t.byID[id]
	}
	return t.lastEvent
}

// identify fills in a kernel record's event and time.
func (t *eventTable) identify(r *Record) {
	r.Event = t.owner(r)
	if r.Event == nil || !r.Event.has(sampleTime) {
		return
	}
	if r.Type == TypeSample {
		r.Time = r.word(r.Event.sampleTimeAt)
	} else if r.Event.flags&flagSampleIDAll != 0 {
		r.Time = r.wordFromEnd(r.Event.trailerTimeAt)
	}
}

// owner relies on perf's rule that all events of a file have the ID in the same place.
func (t *eventTable) owner(r *Record) *Event {
	if len(t.Events) == 0 {
		return nil
	}
	first := t.Events[0]
	var id uint64
	switch {
	case len(t.Events) == 1 || !first.has(sampleID|sampleIdentifier):
	case r.Type == TypeSample && first.has(sampleIdentifier):
		id = r.word(0)
	case r.Type == TypeSample:
		id = r.word(first.sizeOf(sampleIP | sampleTID | sampleTime | sampleAddr))
	case first.flags&flagSampleIDAll == 0:
	case first.has(sampleIdentifier):
		id = r.wordFromEnd(8)
	default:
		id = r.wordFromEnd(first.sizeOf(sampleID | sampleStreamID | sampleCPU))
	}
	if id == 0 { // what perf synthesizes
		return first
	}
	return t.recentEvent(id)
}

// word returns a word of the body, or 0 if there is none at the offset.
func (r *Record) word(offset uint64) uint64 {
	if size := uint64(len(r.body)); offset > size || size-offset < 8 {
		return 0
	}
	return wordAt(r.body[offset:], r.big)
}

func (r *Record) wordFromEnd(distance uint64) uint64 { return r.word(uint64(len(r.body)) - distance) }
