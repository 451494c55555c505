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
	tick  model.Tick // its stack is the kernel's part, or the sampled address if there is none
	whole bool       // the stack is only the sampled address, which the user frames repeat
	at    moment     // an execve may replace the mappings before the frames come
	place int        // in the tickQueue
}

// await takes a sample whose frames so far are in c.stack.
func (c *converter) await(h *hit, cookie uint64) {
	whole := len(c.stack) == 0
	if whole && h.hasIP {
		c.stack = append(c.stack, c.locator.inMode(h.mode, h.ip, &h.moment))
	}
	books := c.tally.current()
	stack := books.stacks.Intern(c.stack)
	d := c.deferralOf(h.thread, cookie)
	for _, w := range h.weights {
		tick := h.tick(stack, w)
		d.waiting = append(d.waiting, waiter{tick, whole, h.moment, books.ticks.reserve(tick)})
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
	for _, w := range d.waiting {
		id := w.tick.Stack
		if d.chain.Len() > 0 {
			c.stack = c.stack[:0]
			if !w.whole {
				c.stack = append(c.stack, books.stacks.At(id)...)
			}
			c.stack, _, _ = c.locator.appendCallchain(c.stack, d.chain, perfdata.ModeUser, &w.at)
			id = books.stacks.Intern(c.stack)
		} else if !d.arrived {
			c.losses.userFrames++
		}
		w.tick.Stack = id
		books.totals.add(w.tick)
		books.ticks.complete(w.place, id)
	}
	d.waiting = d.waiting[:0]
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
	q.complete(q.reserve(tick), tick.Stack)
}

// reserve adds an incomplete tick and returns its place.
func (q *tickQueue) reserve(tick model.Tick) int {
	if len(q.queued) == maxQueuedTicks {
		q.complete(q.passed, q.queued[0].Stack)
	}
	q.queued = append(q.queued, queuedTick{Tick: tick})
	return q.passed + len(q.queued) - 1
}

func (q *tickQueue) complete(place int, stack model.StackID) {
	if place < q.passed {
		return
	}
	tick := &q.queued[place-q.passed]
	tick.Stack, tick.complete = stack, true
	for len(q.queued) > 0 && q.queued[0].complete {
		q.timeline.Append(q.queued[0].Tick)
		q.queued = q.queued[1:]
		q.passed++
	}
}
