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
	waiting []waiter
}

// A waiter is a sample that lacks its user frames.
type waiter struct {
	hit    hit // with the mappings of its time: an execve may replace them before the frames come
	weight weight
	chain  chain // the kernel's part
	place  int   // in the tickQueue
}

// await takes a sample whose frames so far are in c.chain.
func (c *converter) await(h *hit, cookie uint64) {
	var partial chain
	partial.copyFrom(&c.chain)
	d := c.deferralOf(h.thread, cookie)
	books := c.tally.current()
	for _, w := range h.weights {
		waiter := waiter{hit: *h, weight: w, chain: partial}
		waiter.hit.callchain, waiter.hit.weights = perfdata.Words{}, nil // they would keep the input in memory
		waiter.place = books.ticks.reserve(c.tickOf(&waiter, perfdata.Words{}, books))
		d.waiting = append(d.waiting, waiter)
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
	books := c.tally.current()
	for i := range d.waiting {
		w := &d.waiting[i]
		if !d.arrived {
			c.losses.userFrames++
		}
		tick := c.tickOf(w, d.chain, books)
		books.totals.add(tick)
		books.ticks.complete(w.place, tick)
		if wait := w.weight.wait; wait != nil {
			wait.stack, wait.hasStack = tick.Stack, true
		}
	}
	d.waiting = d.waiting[:0]
}

// tickOf returns a waiting sample with user frames, which may be none.
func (c *converter) tickOf(w *waiter, user perfdata.Words, books *books) model.Tick {
	c.chain.copyFrom(&w.chain)
	c.locator.appendCallchain(&c.chain, user, perfdata.ModeUser, &w.hit)
	c.locator.startAtIP(&c.chain, &w.hit)
	tick := w.hit.tick(books.stacks.Intern(c.chain.frames), w.weight)
	if c.chain.skidded {
		tick.Skidded, tick.ChainTop = true, books.stacks.Intern(c.chain.top)
	}
	return tick
}

// maxQueuedTicks bounds the ticks that wait behind the sample of a thread that sleeps in the kernel.
// Beyond it that sample enters the timeline without its user frames; the totals still get them.
const maxQueuedTicks = 1 << 20

// A tickQueue keeps the timeline in order while some of its ticks are incomplete.
type tickQueue struct {
	timeline *model.Timeline
	queued   []queuedTick
	passed   int // how many have left the queue
}

type queuedTick struct {
	model.Tick
	complete bool
}

func (q *tickQueue) add(tick model.Tick) {
	if len(q.queued) == 0 {
		q.timeline.Append(tick)
		return
	}
	q.complete(q.reserve(tick), tick)
}

// reserve adds an incomplete tick and returns its place.
func (q *tickQueue) reserve(tick model.Tick) int {
	if len(q.queued) == maxQueuedTicks {
		q.complete(q.passed, q.queued[0].Tick)
	}
	q.queued = append(q.queued, queuedTick{Tick: tick})
	return q.passed + len(q.queued) - 1
}

func (q *tickQueue) complete(place int, tick model.Tick) {
	if place < q.passed {
		return
	}
	q.queued[place-q.passed] = queuedTick{tick, true}
	for len(q.queued) > 0 && q.queued[0].complete {
		q.timeline.Append(q.queued[0].Tick)
		q.queued = q.queued[1:]
		q.passed++
	}
}
