package answers

import (
	"container/list"
	"slices"
	"sync"
	"time"

	"github.com/profsym/profsym/symbol"
)

// How long it stands that a binary has no better answers.
const (
	// The symbolizer remembers its searches and the servers' misses, so asking it again costs a few stat calls.
	recheckIncomplete = 2 * time.Second
	// Only a second file of the binary could fill the gaps in complete debug info.
	recheckComplete = 5 * time.Minute
)

// A key is all that an address's answer depends on.
type key struct {
	binary               symbol.Binary
	anchor               string
	anchorAddress        uint64
	space                symbol.Space
	start, limit, offset uint64
}

func keyOf(request *symbol.Request, mapping *symbol.Mapping) key {
	k := key{binary: request.Binary, anchor: request.Env.Kernel.Anchor, anchorAddress: request.Env.Kernel.AnchorAddress, space: mapping.Space}
	if mapping.Space != symbol.LinkTime {
		k.start, k.limit, k.offset = mapping.Start, mapping.Limit, mapping.Offset
	}
	return k
}

// provesCode reports whether all senders with this key ran the same code at an address. Otherwise no answer is remembered.
func (k *key) provesCode() bool {
	return k.binary.BuildID != "" && (k.binary.Kind != symbol.KernelImage || k.anchor != "")
}

// size estimates the memory of an entry that has nothing but its key.
func (k *key) size() int64 {
	const overhead = 768
	return int64(overhead + len(k.binary.Name) + len(k.binary.BuildID) + len(k.anchor))
}

// A state is what the last lookup found of a binary.
type state uint8

const (
	unknown    state = iota // no lookup has ended
	absent                  // no file that can be trusted
	incomplete              // a file, but not all the debug info
	complete
)

// An entry holds the answers for one key.
type entry struct {
	key key

	// The cache's lock guards these. An evicted entry has no shelf.
	shelf *shelf
	place *list.Element
	size  int64

	turn      chan struct{} // full while a lookup runs
	converter converter     // for whoever has the turn

	mu        sync.RWMutex
	answers   table
	state     state
	attempts  []symbol.Attempt
	recheckAt time.Time
	busySince time.Time // when the running lookup began; zero without one
	missing   float64   // the weight of the frames without lines since the last report
}

// A question is an address, and where in its batch the answer goes.
type question struct {
	address uint64
	slot    int
}

// recall fills in the answers that are remembered, and returns the questions that are worth a lookup.
// With recheck, those include the ones whose answers a file that has appeared since could improve.
func (e *entry) recall(questions []question, recheck bool, set func(slot int, a Answer)) (open []question) {
	e.mu.RLock()
	defer e.mu.RUnlock()
	for _, q := range questions {
		a, known := e.answers.get(q.address)
		if known {
			set(q.slot, a)
		}
		if final := a.HasLines && e.state != incomplete; !known && e.state != absent || recheck && !final {
			open = append(open, q)
		}
	}
	return open
}

// status reports whether the caller is to recheck the entry, which one caller is in each interval,
// and for how long a lookup has been running.
func (e *entry) status(now time.Time) (recheck bool, busy time.Duration) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if !e.busySince.IsZero() {
		return false, max(now.Sub(e.busySince), 1)
	}
	if e.state == unknown || now.Before(e.recheckAt) {
		return false, 0
	}
	e.putOffRecheck(now)
	return true, 0
}

func (e *entry) putOffRecheck(now time.Time) {
	if e.state == complete {
		e.recheckAt = now.Add(recheckComplete)
	} else {
		e.recheckAt = now.Add(recheckIncomplete)
	}
}

func (e *entry) setBusySince(t time.Time) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.busySince = t
}

// store remembers the outcome of a lookup, and returns the entry's size. The caller has the turn.
func (e *entry) store(questions []question, answers []Answer, found state, attempts []symbol.Attempt) (size int64, hasAnswers bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if found != e.state {
		// What was learned from lesser files must go. An answer outlives its file, though.
		if found != absent && e.state != complete {
			e.answers = table{}
		}
		e.state = found
		e.putOffRecheck(time.Now())
	}
	e.attempts = attempts
	if found != absent && e.key.provesCode() {
		e.remember(questions, answers)
	} else if e.answers.isEmpty() {
		e.converter = converter{}
	}
	size = e.key.size() + e.answers.size() + e.converter.size
	for _, a := range attempts {
		const overhead = 128
		size += int64(overhead + len(a.Path) + len(a.Detail) + len(a.Remedy))
	}
	return size, !e.answers.isEmpty()
}

func (e *entry) remember(questions []question, answers []Answer) {
	for i, q := range questions {
		if old, known := e.answers.get(q.address); known && !old.equal(answers[i]) {
			e.answers = table{} // the files have changed, so other answers may be out of date too
		}
	}
	for i, q := range questions {
		e.answers.add(q.address, answers[i])
	}
}

func (e *entry) noteMissing(weight float64) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.missing += weight
}

// takeMissing has no weight for a binary that is still loading, or whose gaps no file would fill.
func (e *entry) takeMissing() Missing {
	e.mu.Lock()
	defer e.mu.Unlock()
	m := Missing{Binary: e.key.binary, Attempts: slices.Clone(e.attempts)}
	if e.state == absent || e.state == incomplete {
		m.Weight = e.missing
	}
	e.missing = 0
	return m
}
