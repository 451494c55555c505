package perf

import (
	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/formats/internal/perf/perfdata"
)

// A deferral is the state of a thread whose user frames the kernel takes only as it returns to user space.
type deferral struct {
	cookie  uint64
	arrived bool // whether the frames of cookie have come; a few samples follow them
	chain   perfdata.Words
	waiting []deferredSample
}

// A deferredSample is a sample that lacks its user frames.
type deferredSample struct {
	sample keptSample // with the mappings of its time: an execve may replace them before the frames come
	weight weight
	chain  chain // the kernel's part
	place  int   // in the timelineQueue
}

// await takes a sample whose frames so far are in c.chain.
func (c *converter) await(sample *keptSample, cookie uint64) {
	var partial chain
	partial.copyFrom(&c.chain)
	d := c.deferralOf(sample.thread, cookie)
	result := c.aggregator.current()
	for _, w := range sample.weights {
		deferred := deferredSample{sample: *sample, weight: w, chain: partial}
		deferred.sample.callchain, deferred.sample.weights = perfdata.Words{}, nil // they would keep the input in memory
		deferred.place = result.timeline.reserve(c.timedSample(&deferred, perfdata.Words{}, result))
		d.waiting = append(d.waiting, deferred)
	}
	if d.arrived {
		c.resolve(d)
	}
}

// deferralOf returns a thread's state for a cookie. What waited for an earlier cookie waited in vain.
func (c *converter) deferralOf(th *thread, cookie uint64) *deferral {
	d := th.deferral
	if d == nil {
		d = &deferral{cookie: cookie}
		th.deferral, c.deferrals = d, append(c.deferrals, d)
	}
	if d.cookie != cookie {
		c.resolve(d)
		*d = deferral{cookie: cookie, waiting: d.waiting}
	}
	return d
}

func (c *converter) deferredFrames(r *perfdata.Record) error {
	cookie, chain, err := r.Deferred()
	if err != nil {
		return err
	}
	if err := c.unwinder.flush(); err != nil { // its batch may hold samples that wait for these frames
		return err
	}
	th := c.tasks.thread(r.Thread())
	d := c.deferralOf(th, cookie)
	d.arrived, d.chain = true, chain
	c.resolve(d)
	return nil
}

// resolve completes the waiting samples, with the user frames if those have come.
func (c *converter) resolve(d *deferral) {
	if len(d.waiting) == 0 {
		return
	}
	result := c.aggregator.current()
	for i := range d.waiting {
		w := &d.waiting[i]
		if !d.arrived {
			c.losses.userFrames++
		}
		timed := c.timedSample(w, d.chain, result)
		result.totals.add(&timed)
		result.timeline.complete(w.place, timed)
		if wait := w.weight.wait; wait != nil {
			wait.stack, wait.hasStack = timed.Stack, true
		}
	}
	d.waiting = d.waiting[:0]
}

// timedSample returns a waiting sample with user frames, which may be none.
func (c *converter) timedSample(w *deferredSample, user perfdata.Words, result *aggregate) model.TimedSample {
	c.chain.copyFrom(&w.chain)
	c.locator.appendCallchain(&c.chain, user, perfdata.ModeUser, &w.sample)
	c.locator.startAtIP(&c.chain, &w.sample)
	timed := model.TimedSample{Stack: result.stacks.Intern(c.chain.frames)}
	w.sample.describe(&timed, w.weight)
	if c.chain.skidded {
		timed.Skidded, timed.ChainTop = true, result.stacks.Intern(c.chain.top)
	}
	return timed
}

// maxQueuedSamples bounds the samples that are queued after one of a thread that sleeps in the kernel.
// Beyond it that sample enters the timeline without its user frames; the totals still get them.
const maxQueuedSamples = 1 << 20

// A timelineQueue keeps the timeline in order while some of its samples are incomplete.
type timelineQueue struct {
	timeline *model.Timeline // nil if none is wanted
	queued   []queuedSample
	passed   int // how many have left the queue
}

type queuedSample struct {
	model.TimedSample
	complete bool
}

func (q *timelineQueue) addAll(samples []model.TimedSample) {
	if q.timeline == nil {
		return
	}
	for _, timed := range samples {
		if len(q.queued) == 0 {
			q.timeline.Append(timed)
		} else {
			q.complete(q.reserve(timed), timed)
		}
	}
}

// reserve adds an incomplete sample and returns its place.
func (q *timelineQueue) reserve(timed model.TimedSample) int {
	if q.timeline == nil {
		return -1
	}
	if len(q.queued) == maxQueuedSamples {
		q.complete(q.passed, q.queued[0].TimedSample)
	}
	q.queued = append(q.queued, queuedSample{TimedSample: timed})
	return q.passed + len(q.queued) - 1
}

func (q *timelineQueue) complete(place int, timed model.TimedSample) {
	if place < q.passed {
		return
	}
	q.queued[place-q.passed] = queuedSample{timed, true}
	for len(q.queued) > 0 && q.queued[0].complete {
		q.timeline.Append(q.queued[0].TimedSample)
		q.queued = q.queued[1:]
		q.passed++
	}
}
