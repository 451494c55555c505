package answers

import (
	"slices"
	"time"

	"github.com/profsym/profsym/symbol"
)

// A lookup asks the resolver about one entry. It shares no memory with its batch, which may go on without it.
type lookup struct {
	entry     *entry
	questions []question
	weight    float64
	recheck   bool

	replies []reply
	failed  bool // it could not be done
}

// A reply is an answer, and where in its batch it goes.
type reply struct {
	slot   int
	answer Answer
}

// run takes the entry's turn, unless the batch goes on first. From then on, only closing the cache ends the lookup.
func (l *lookup) run(c *Cache, batchGone <-chan struct{}) {
	e := l.entry
	select {
	case e.turn <- struct{}{}:
	default: // a free turn is taken even for a batch that does not wait
		select {
		case e.turn <- struct{}{}:
		case <-batchGone:
			return
		}
	}
	defer func() { <-e.turn }()
	add := func(slot int, a Answer) { l.replies = append(l.replies, reply{slot, a}) }
	questions := e.recall(l.questions, l.recheck, add) // the lookup before may have had the same
	if len(questions) == 0 {
		return
	}
	e.setBusySince(time.Now())
	defer e.setBusySince(time.Time{})
	results, err := c.resolver.Resolve(c.ctx, e.key.request(questions))
	if err != nil {
		l.failed = true
		return
	}
	result := results[0]
	found := stateOf(result.Attempts)
	answers := make([]Answer, len(questions))
	if found != absent {
		doubted := slices.ContainsFunc(result.Attempts, func(a symbol.Attempt) bool { return a.Unverified })
		for i, frames := range result.Frames {
			if !doubted || symbol.HasLines(frames) { // a bare name may be from a kallsyms of another boot
				answers[i] = e.converter.answer(frames)
			}
			answers[i].IsGap = found == complete && !answers[i].HasLines
			add(questions[i].slot, answers[i])
		}
	}
	size, hasAnswers := e.store(questions, answers, found, withoutAbsences(result.Attempts))
	c.resize(e, size, hasAnswers)
}

// request is the inverse of keyOf.
func (k *key) request(questions []question) symbol.Request {
	request := symbol.Request{
		Binary:    k.binary,
		Mappings:  []symbol.Mapping{{Space: k.space, Start: k.start, Limit: k.limit, Offset: k.offset}},
		Addresses: make([]symbol.Address, len(questions)),
	}
	if k.binary.Kind == symbol.KernelImage {
		request.Env.Kernel = symbol.Kernel{BuildID: k.binary.BuildID, Anchor: k.anchor, AnchorAddress: k.anchorAddress}
	}
	for i, q := range questions {
		request.Addresses[i].Value = q.address
	}
	return request
}

// stateOf judges a binary by what was tried for it. The command reports a file that it could not verify,
// but a profile has no place for that doubt, so here such a file counts as none.
func stateOf(attempts []symbol.Attempt) state {
	var used, hasLines, flawed bool
	for _, a := range attempts {
		switch {
		case a.Unverified && a.Role != symbol.RoleKallsyms:
			return absent
		case a.Used() && !a.Unverified:
			used = true
			hasLines = hasLines || a.Outcome == symbol.OK
		case a.Outcome == symbol.ParseError:
			flawed = flawed || slices.ContainsFunc(attempts, func(other symbol.Attempt) bool { return other.Path == a.Path && other.Used() })
		case a.Role == symbol.RoleSupplement && a.Remedy != "":
			flawed = true
		}
	}
	switch {
	case !used:
		return absent
	case !hasLines || flawed:
		return incomplete
	}
	return complete
}

func withoutAbsences(attempts []symbol.Attempt) (kept []symbol.Attempt) {
	for _, a := range attempts {
		isAbsence := a.Outcome == symbol.FileNotFound || a.Outcome == symbol.NotInIndex
		if a.Role == symbol.RoleSupplement && a.Remedy != "" || a.Role != symbol.RoleSupplement && !isAbsence {
			kept = append(kept, a)
		}
	}
	return kept
}
