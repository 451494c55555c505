package answers

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/profsym/profsym/symbol"
)

// A Batch holds the answers to the requests of one message. The zero value is ready, and it can be filled again.
type Batch struct {
	answers   []Answer // the addresses of all requests in a row; an index is a slot
	requests  []asked
	byMapping [][]question

	results  []symbol.Result
	frames   [][]symbol.Frame // by slot
	standIns []symbol.Frame   // by slot
}

// asked is one request of a batch.
type asked struct {
	from, to int    // its slots
	entry    *entry // that of its first mapping
}

// Wait tells how a batch fared with the answers that were not in memory.
type Wait struct {
	Needed bool // there were some
	GaveUp bool // it went on without some
	Time   time.Duration
}

// Fill answers the requests as far as it can in time. The lookups that it has started go on.
func (c *Cache) Fill(ctx context.Context, b *Batch, requests []symbol.Request) Wait {
	start := time.Now()
	b.reset(requests)
	var wait Wait
	var lookups []*lookup
	for i := range requests {
		request := &requests[i]
		for mapping, questions := range b.questions(request, b.requests[i].from) {
			e := c.entry(keyOf(request, &request.Mappings[mapping]))
			b.requests[i].entry = cmp.Or(b.requests[i].entry, e)
			recheck, busy := e.status(start)
			open := e.recall(questions, recheck, b.set)
			switch {
			case len(open) == 0:
			case busy > c.wait: // as in a long download, for which not every batch need wait in vain
				wait.Needed, wait.GaveUp = true, true
			default:
				l := &lookup{entry: e, questions: open, recheck: recheck}
				for _, q := range open {
					l.weight += request.Addresses[q.slot-b.requests[i].from].Weight
				}
				lookups = append(lookups, l)
			}
		}
	}
	if len(lookups) > 0 {
		ctx, cancel := context.WithDeadline(ctx, start.Add(c.wait))
		defer cancel()
		answered := c.await(ctx, b, lookups)
		wait = Wait{Needed: true, GaveUp: wait.GaveUp || !answered, Time: time.Since(start)}
	}
	return wait
}

// await runs lookups, the heaviest first, and reports whether all have ended before the context.
func (c *Cache) await(ctx context.Context, b *Batch, lookups []*lookup) (answered bool) {
	slices.SortStableFunc(lookups, func(x, y *lookup) int { return cmp.Compare(y.weight, x.weight) })
	ended := make(chan *lookup, len(lookups))
	launched := 0
	for _, l := range lookups {
		run := func() {
			l.run(c, ctx.Done())
			ended <- l
		}
		if c.launch(l.entry, run) {
			launched++
		}
	}
	answered = launched == len(lookups)
	for range launched {
		select {
		case l := <-ended:
			for _, r := range l.replies {
				b.set(r.slot, r.answer)
			}
			answered = answered && !l.failed && ctx.Err() == nil
		case <-ctx.Done():
			return false
		}
	}
	return answered
}

func (b *Batch) reset(requests []symbol.Request) {
	clear(b.requests)
	b.requests = b.requests[:0]
	slots := 0
	for i := range requests {
		b.requests = append(b.requests, asked{from: slots, to: slots + len(requests[i].Addresses)})
		slots += len(requests[i].Addresses)
	}
	b.answers = resized(b.answers, slots)
	clear(b.answers)
}

// resized returns a slice of a length, which may hold old values.
func resized[T any](s []T, length int) []T { return slices.Grow(s[:0], length)[:length] }

func (b *Batch) set(slot int, a Answer) { b.answers[slot] = a }

// questions returns a request's addresses by mapping. They last until the next call.
func (b *Batch) questions(request *symbol.Request, firstSlot int) [][]question {
	b.byMapping = resized(b.byMapping, len(request.Mappings))
	for i := range b.byMapping {
		b.byMapping[i] = b.byMapping[i][:0]
	}
	for i := range request.Addresses {
		a := &request.Addresses[i]
		b.byMapping[a.Mapping] = append(b.byMapping[a.Mapping], question{a.Value, firstSlot + i})
	}
	return b.byMapping
}

// standInName is the name of a stand-in whose answer has names of its own.
const standInName = "\x00"

// Results returns a result for each request, to apply the rules for frames to. The rules ask only whether an answer
// has lines and an outer name, so one frame stands in for it, from which [Batch.Answer] leads back.
func (b *Batch) Results() []symbol.Result {
	b.frames = resized(b.frames, len(b.answers))
	b.standIns = resized(b.standIns, len(b.answers))
	for slot := range b.answers {
		a, standIn := &b.answers[slot], &b.standIns[slot]
		standIn.Offset, standIn.LinkageName, standIn.Line = uint64(slot), "", 0
		if a.HasName {
			standIn.LinkageName = standInName
		}
		if a.HasLines {
			standIn.Line = 1
		}
		b.frames[slot] = b.standIns[slot : slot+1]
	}
	b.results = b.results[:0]
	atHand := []symbol.Attempt{{Outcome: symbol.OK}}
	for _, r := range b.requests {
		result := symbol.Result{Frames: b.frames[r.from:r.to]}
		if !slices.ContainsFunc(b.answers[r.from:r.to], func(a Answer) bool { return !a.HasLines && !a.IsGap }) {
			result.Attempts = atHand // so that the rules take no frames to mean no function
		}
		b.results = append(b.results, result)
	}
	return b.results
}

// Answer returns the lines that frames from [Batch.Results] stand for, and the name that the rules
// have given the outermost if it had none.
func (b *Batch) Answer(standIn []symbol.Frame) (lines []Line, outerName string) {
	if len(standIn) == 0 {
		return nil, ""
	}
	a := &b.answers[standIn[0].Offset]
	if a.HasName {
		return a.Lines, ""
	}
	return a.Lines, standIn[0].LinkageName
}

// NoteMissing records the weight of a request's frames that went without lines, for [Cache.TakeMissing].
func (b *Batch) NoteMissing(request int, weight float64) {
	b.requests[request].entry.noteMissing(weight)
}
