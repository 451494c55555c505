package perf

import (
	"cmp"
	"slices"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/formats/internal/perf/perfdata"
)

// waitBatch is how many ended waits are collected before they are added to the totals.
const waitBatch = 1 << 16

// A wait is the time from a sampled context switch until its thread runs again. Its end and its
// stack become known in either order, since stacks are unwound and interned in batches.
type wait struct {
	task        model.TaskID
	event       int
	start, end  uint64
	switchedOut bool // start is that of the switch record, which leaves out the time that sampling took

	stack    model.StackID
	hasStack bool
}

// offCPU follows threads from a sampled switch to the next time that they run.
type offCPU struct {
	ended   []*wait // not in the totals yet
	delayed int     // how many of those lacked their stacks at the last attempt
	open    int64   // waits whose end has not been seen
	lastEnd uint64  // of any wait

	// endsAtSamples is for old simpleperf, which recorded no switches: a thread's next sample shows that it runs.
	endsAtSamples bool

	hasSwitchRecords bool
	schedSwitch      *perfdata.Event   // set once a sample has shown which thread runs next
	sampledIdle      bool              // by schedSwitch
	byGlobalTID      map[int32]*thread // as that tracepoint numbers them
	// How often it showed a thread run again after it had left the CPU, and how often it showed it only leave again.
	seenResumes, missedResumes int64
}

// isTimed reports whether the capture shows each time that a sampled thread runs again.
func (o *offCPU) isTimed(info *perfdata.Info) bool {
	if o.hasSwitchRecords || o.endsAtSamples {
		return true
	}
	// A capture does not say whether its tracepoint had a --filter. Lost samples explain a few missed resumes.
	const seenPerMissed = 10
	return o.seenResumes > seenPerMissed*o.missedResumes && o.schedSwitch.FixedPeriod() == 1 && info.IsSystemWide(o.schedSwitch, o.sampledIdle)
}

// begin starts the wait of a sample. The idle task does not wait, nor does a thread that has exited.
func (o *offCPU) begin(sample *keptSample, event int) *wait {
	th := sample.thread
	const maxSwitchEvents = 8 // that sample one switch
	if len(th.waits) == maxSwitchEvents || th.tid <= 0 || th.exited || sample.time == 0 {
		return nil
	}
	w := &wait{task: sample.task, event: event, start: sample.time}
	th.waits = append(th.waits, w)
	o.open++
	return w
}

func (o *offCPU) resume(th *thread, time uint64) {
	for _, w := range th.waits {
		w.end = max(time, w.start)
		o.ended = append(o.ended, w)
		o.open--
		o.lastEnd = max(o.lastEnd, w.end)
	}
	th.waits = th.waits[:0]
}

// switchRecord takes in a PERF_RECORD_SWITCH or PERF_RECORD_SWITCH_CPU_WIDE.
func (o *offCPU) switchRecord(r *perfdata.Record, th *thread) {
	o.hasSwitchRecords = o.hasSwitchRecords || r.Time != 0
	if !r.IsSwitchOut() {
		o.resume(th, r.Time)
		return
	}
	th.waits = slices.DeleteFunc(th.waits, func(w *wait) bool { return w.switchedOut }) // its end was lost
	for _, w := range th.waits {
		w.start, w.switchedOut = r.Time, true
	}
}

// switchSample takes in each sample of a switch, also one that the filter rejects.
func (o *offCPU) switchSample(r *perfdata.Record, s *perfdata.Sample, th *thread) {
	// The thread has run since its last sample, and the capture does not show from when.
	th.waits = slices.DeleteFunc(th.waits, func(w *wait) bool { return w.switchedOut || w.event == r.Event.Index })
	prev, next, ok := r.SwitchedThreads(s)
	if !ok || o.hasSwitchRecords || r.Time == 0 {
		return
	}
	o.schedSwitch = cmp.Or(o.schedSwitch, r.Event)
	o.sampledIdle = o.sampledIdle || prev == 0
	o.byGlobalTID[prev] = th
	resumed := o.byGlobalTID[next]
	if resumed != nil {
		o.resume(resumed, r.Time)
	}
	if r.Event == o.schedSwitch {
		o.countResumes(th, resumed)
	}
}

// countResumes takes in a switch between two threads. The second is nil if it has not been seen.
func (o *offCPU) countResumes(left, resumed *thread) {
	if left.isOffCPU && !left.exited {
		o.missedResumes++
	}
	left.isOffCPU = left.tid > 0
	if resumed != nil && resumed.isOffCPU {
		resumed.isOffCPU = false
		o.seenResumes++
	}
}

func (o *offCPU) isBatchFull() bool { return len(o.ended) >= waitBatch+2*o.delayed }

// addTo moves the ended waits whose stacks are known into the totals.
func (o *offCPU) addTo(t *totals) {
	delayed := o.ended[:0]
	for _, w := range o.ended {
		if !w.hasStack {
			delayed = append(delayed, w)
			continue
		}
		t.addOffCPU(w)
	}
	o.ended, o.delayed = delayed, len(delayed)
}
