package perf

import (
	"math"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/formats/internal/perf/perfdata"
)

// A keptSample is a sample that passed the filter, with all that is needed to make its stack later.
type keptSample struct {
	snapshot
	thread    *thread
	task      model.TaskID
	cpu       int
	weights   []weight
	mode      perfdata.Mode
	ip        uint64
	hasIP     bool
	callchain perfdata.Words
	branches  perfdata.Branches
	hasLBR    bool   // branches stands in for the callchain's user part
	link      uint64 // arm64's x30 in user space, if it was recorded with the callchain
}

// A counterKey names a running total. An inherited event has one for each thread under the same ID.
type counterKey struct {
	id  uint64
	tid int32
}

// A timeSpan is the times of the first and last sample.
type timeSpan struct{ first, last uint64 }

func (s *timeSpan) add(time uint64) {
	if time == 0 || time > math.MaxInt64 { // perf record --off-cpu stamps its sums with the end of time
		return
	}
	if s.first == 0 || time < s.first {
		s.first = time
	}
	s.last = max(s.last, time)
}

func (c *converter) sample(r *perfdata.Record) error {
	if r.Event == nil {
		c.losses.orphans++
		return nil
	}
	s := &c.decoded
	if err := r.Sample(s); err != nil {
		return err
	}
	c.recorded.add(r.Time)
	weights := c.weigh(r.Event, s) // before the filter, since totals run on
	th := c.tasks.thread(s.PID, s.TID)
	if c.offCPU.endsAtSamples {
		c.offCPU.resume(th, r.Time)
	}
	isSwitch := r.Event.IsSwitch()
	if isSwitch {
		c.offCPU.switchSample(r, s, th)
	}
	if len(weights) == 0 || !c.keeps(r, th) {
		c.rejected += int64(len(weights))
		return c.unwinder.pass(s)
	}
	c.kept.add(r.Time)
	var sample keptSample // filled in place, which is faster than copying a literal there
	sample.time, sample.process, sample.user, sample.generated = r.Time, th.process, th.process.space, c.kernel.generated
	sample.thread, sample.task = th, c.tasks.taskOf(th, s.Cgroup, c.builder)
	sample.cpu, sample.weights, sample.mode = s.CPU, weights, r.Mode()
	sample.ip, sample.hasIP, sample.callchain = s.IP, s.HasIP, s.Callchain
	sample.branches, sample.hasLBR = s.Branches, r.Event.HasBranchCallStacks()
	if s.UserABI == perfdata.ABI64 && !r.Event.CopiesStacks() {
		sample.link = linkRegister(c.info.Arch, r.Event.UserRegMask, s.UserRegs)
	}
	if isSwitch {
		c.beginWait(&sample, r.Event)
	}
	if c.info.Simpleperf.HasMetaInfo && s.Callchain.Before(perfdata.ContextUser).Len() < s.Callchain.Len() {
		s.UserABI = perfdata.ABINone // simpleperf has unwound this stack, Java frames and all
	}
	if r.Event.CopiesStacks() || c.unwinder.isBusy() {
		return c.unwinder.add(&sample, r.Event, s)
	}
	c.commit(&sample, nil)
	return nil
}

// beginWait starts the wait that follows a sample of a switch. Other events that the sample read have none.
func (c *converter) beginWait(sample *keptSample, event *perfdata.Event) {
	for i := range sample.weights {
		if w := &sample.weights[i]; w.event == event.Index {
			w.wait = c.offCPU.begin(sample, w.event)
		}
	}
	if c.offCPU.isBatchFull() {
		c.offCPU.addTo(&c.aggregator.current().totals)
	}
}

func (c *converter) keeps(r *perfdata.Record, th *thread) bool {
	f := &c.options.Filter
	return (!r.Event.HasTimes() || f.KeepsTime(r.Time)) &&
		(!r.Event.HasThreads() || f.KeepsTask(int(th.process.pid), int(th.tid), th.comm))
}

// weigh returns what a sample stands for: its period, or the growth of each counter that it read.
// The result is valid until the next call.
func (c *converter) weigh(event *perfdata.Event, s *perfdata.Sample) []weight {
	c.weights = c.weights[:0]
	if len(s.Counters) == 0 {
		c.weights = append(c.weights, weight{event: event.Index, period: s.Period})
	}
	for _, counter := range s.Counters {
		member := c.info.EventByID(counter.ID)
		if member == nil {
			continue
		}
		key := counterKey{id: counter.ID}
		if member.IsInherited() {
			key.tid = s.TID
		}
		growth := counter.Total
		if before := c.counters[key]; before <= growth { // else a new thread has an old one's number
			growth -= before
		}
		c.counters[key] = counter.Total
		if growth > 0 {
			c.weights = append(c.weights, weight{event: member.Index, period: growth})
		}
	}
	return c.weights
}

// commit adds a sample to the profile. Unwound is its user frames, if it had a copied stack.
func (c *converter) commit(sample *keptSample, unwound []uint64) {
	recorded := sample.callchain
	if len(unwound) > 0 {
		recorded = recorded.Before(perfdata.ContextUser) // some recorders ask for both
	} else if sample.hasLBR {
		recorded, unwound = c.branchStacks.split(sample, c.info.BranchDepth)
	}
	c.chain.reset()
	cookie, deferred := c.locator.appendCallchain(&c.chain, recorded, sample.mode, sample)
	c.locator.appendPart(&c.chain, unwound, perfdata.ModeUser, &sample.snapshot)
	if deferred {
		c.await(sample, cookie)
		return
	}
	c.locator.startAtIP(&c.chain, sample)
	c.aggregator.add(sample, &c.chain)
}

// describe fills in all of a timed sample but its stack.
func (sample *keptSample) describe(timed *model.TimedSample, w weight) {
	timed.Time, timed.Task, timed.CPU = sample.time, sample.task, sample.cpu
	timed.Event, timed.Period = w.event, w.period
}
