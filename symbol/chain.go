package symbol

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
)

// A Chain asks its members in order, passing on only the addresses that still lack lines.
// A bare name stands unless a later member has lines.
type Chain []Symbolizer

// Symbolize implements [Symbolizer].
func (c Chain) Symbolize(ctx context.Context, request Request) (Result, error) {
	total := Result{Frames: make([][]Frame, len(request.Addresses))}
	all := request.Addresses
	pending := make([]int, len(all))
	for i := range pending {
		pending[i] = i
	}
	for _, member := range c {
		if err := ctx.Err(); err != nil {
			return total, err
		}
		result, err := member.Symbolize(ctx, request)
		total.Attempts = append(total.Attempts, result.Attempts...)
		if err != nil {
			return total, err
		}
		if len(all) == 0 {
			if slices.ContainsFunc(result.Attempts, func(a Attempt) bool { return a.Outcome == OK }) {
				break
			}
			continue
		}
		if result.Frames == nil {
			continue
		}
		if len(result.Frames) != len(pending) {
			return total, fmt.Errorf("%T answered %d addresses with %d entries", member, len(pending), len(result.Frames))
		}
		if pending = keepBetter(total.Frames, pending, result.Frames); len(pending) == 0 {
			break
		}
		request.Addresses = make([]Address, len(pending))
		for i, at := range pending {
			request.Addresses[i] = all[at]
		}
	}
	return total, nil
}

// keepBetter merges the answers to the pending addresses into best, and returns those still pending.
func keepBetter(best [][]Frame, pending []int, answers [][]Frame) []int {
	rest := pending[:0]
	for i, at := range pending {
		if best[at] = Better(best[at], answers[i]); !HasLines(best[at]) {
			rest = append(rest, at)
		}
	}
	return rest
}

// Better chooses between the frames that an address has and those that a source offers. The offer wins if
// it has lines, keeping the old name where it lacks one, or if it has the first name.
// An offered frame without a LinkageName gets its Function as one.
func Better(have, offer []Frame) []Frame {
	switch offer = withLinkageNames(offer); {
	case HasLines(offer):
		if last := len(offer) - 1; offer[last].LinkageName == "" && HasName(have) {
			offer = slices.Clone(offer)
			offer[last].LinkageName = have[len(have)-1].LinkageName
		}
		return offer
	case HasName(offer) && !HasName(have):
		return offer
	}
	return have
}

func withLinkageNames(frames []Frame) []Frame {
	for i := range frames {
		if frames[i].LinkageName == "" && frames[i].Function != "" {
			frames = slices.Clone(frames) // a source's memory may be shared
			for j := range frames {
				frames[j].LinkageName = cmp.Or(frames[j].LinkageName, frames[j].Function)
			}
			break
		}
	}
	return frames
}

// A Flusher is a [Symbolizer] that keeps files, memory or processes between requests.
type Flusher interface {
	// Flush releases them. The Symbolizer stays usable.
	Flush() error
}

// Flush flushes each member that is a [Flusher].
func (c Chain) Flush() error {
	var errs []error
	for _, member := range c {
		if flusher, ok := member.(Flusher); ok {
			errs = append(errs, flusher.Flush())
		}
	}
	return errors.Join(errs...)
}

// A Variable is the global variable at a data address. Its Name is empty if there is none.
type Variable struct {
	Name        string // the linker's name
	Start, Size uint64 // its link-time extent
	File        string // where it is declared, if debug info says
	Line        int
}

// A DataSymbolizer is a [Symbolizer] that also knows variables.
type DataSymbolizer interface {
	// SymbolizeData returns one entry for each address of the request, or nil if it knows none.
	SymbolizeData(ctx context.Context, request Request) ([]Variable, error)
}

// SymbolizeData gives each address the first answer of a member that is a [DataSymbolizer].
func (c Chain) SymbolizeData(ctx context.Context, request Request) ([]Variable, error) {
	total := make([]Variable, len(request.Addresses))
	for _, member := range c {
		source, ok := member.(DataSymbolizer)
		if !ok || !slices.ContainsFunc(total, func(v Variable) bool { return v.Name == "" }) {
			continue
		}
		variables, err := source.SymbolizeData(ctx, request)
		if err != nil {
			return total, err
		}
		for i := range min(len(variables), len(total)) {
			if total[i].Name == "" {
				total[i] = variables[i]
			}
		}
	}
	return total, nil
}
