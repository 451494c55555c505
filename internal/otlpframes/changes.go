package otlpframes

import (
	"fmt"
	"slices"

	"github.com/profsym/profsym/symbol"
)

// Changes says how to edit a message's dictionary. Apply Added first, since it copies locations as they came.
// The frames may share memory with the results.
type Changes struct {
	// Added are to be appended to the location table, in this order.
	Added []Added
	// Frames has, for each location of the message, what replaces its lines, innermost first. Nil leaves them,
	// and an empty slice removes them, which only a result that [IsComplete] leads to.
	// A frame's LinkageName is its function's system name, and StartLine its start line.
	Frames [][]symbol.Frame
	// Moves are the stack entries that must point to an added location.
	Moves []Move

	Counts  Counts
	Missing []Missing // in the order of the requests
}

// Added is a copy of a location, with its mapping and attributes, and another address and lines.
type Added struct {
	From    int32
	Address uint64
	Frames  []symbol.Frame // nil keeps the lines that From came with
}

// A Move sets one entry of a stack.
type Move struct{ Stack, Depth, Location int32 }

// Counts has the locations that stacks hold, by outcome. One that is needed at two addresses counts twice.
type Counts struct {
	Lines      int // got files and lines
	Names      int // got only a name
	Unresolved int // were asked about in vain
	Kept       int // were not asked about: they had lines, were interpreted or had no mapping
}

// Missing is a binary that gave some of its addresses no lines.
type Missing struct {
	Request   int // index into the requests and results, which have its identity and the attempts
	Locations int
	Weight    float64 // the sum over the stack entries, so a sample counts once for each frame that lacks lines
}

// Resolve takes one result for each request. The zero result, as for a binary that is still loading, changes nothing.
func (p *Plan) Resolve(results []symbol.Result) (*Changes, error) {
	if len(results) != len(p.Requests) {
		return nil, fmt.Errorf("%d results for %d requests", len(results), len(p.Requests))
	}
	for i, result := range results {
		if request := &p.Requests[i]; result.Frames != nil && len(result.Frames) != len(request.Addresses) {
			return nil, fmt.Errorf("%d answers for the %d addresses of %s", len(result.Frames), len(request.Addresses), request.Binary.Name)
		}
	}
	complete := make([]bool, len(results))
	for i, result := range results {
		complete[i] = IsComplete(result)
	}
	return p.ResolveBy(func(location int32, exact bool) (frames []symbol.Frame, isAtHand bool) {
		s := &p.sites[location]
		request := p.targets[s.target].request
		all := results[request].Frames
		switch {
		case all == nil:
			return nil, false
		case exact:
			return all[s.exact.address], complete[request]
		}
		return all[s.asSent.address], complete[request]
	}), nil
}

// IsComplete reports whether a result is all that a binary with lines says: one of its attempts is [symbol.OK].
// So a caller that has answers for only some addresses leaves the attempts out.
func IsComplete(result symbol.Result) bool {
	return slices.ContainsFunc(result.Attempts, func(a symbol.Attempt) bool { return a.Outcome == symbol.OK }) &&
		slices.ContainsFunc(result.Frames, symbol.HasLines)
}

// An Answer returns the frames for a location, at its address or, if exact, at that plus 1.
// isAtHand says that its binary was asked, so that no frames mean that no function lies there.
type Answer func(location int32, exact bool) (frames []symbol.Frame, isAtHand bool)

// ResolveBy is Resolve for a caller that has asked in its own way.
func (p *Plan) ResolveBy(framesOf Answer) *Changes {
	r := resolver{Plan: p, framesOf: framesOf, missing: make([]Missing, len(p.Requests))}
	r.changes.Frames = make([][]symbol.Frame, len(p.sites))
	for i := range p.sites {
		r.resolve(int32(i))
	}
	r.moveEntries()
	for i, missing := range r.missing {
		if missing.Locations > 0 {
			missing.Request = i
			r.changes.Missing = append(r.changes.Missing, missing)
		}
	}
	return &r.changes
}

// A resolver is one run of Resolve.
type resolver struct {
	*Plan
	framesOf Answer
	changes  Changes
	missing  []Missing // by request
	copies   []int32   // by location: its added copy, or 0; nil until there is one
}

func (r *resolver) resolve(location int32) {
	s := &r.sites[location]
	if !s.wanted {
		if s.asSent.used {
			r.changes.Counts.Kept++
		}
		return
	}
	l := &r.message.Locations[location]
	asSent := r.answer(location, &s.asSent)
	exact := r.answer(location, &s.exact)
	r.changes.Frames[location] = asSent
	if !s.exact.used || exact == nil && asSent == nil {
		return
	}
	added := Added{From: location, Address: l.Address, Frames: exact}
	// Only lines show a later reader that the address is corrected. Without them it would add 1 again.
	if symbol.HasLines(exact) {
		added.Address++
	}
	if r.copies == nil {
		r.copies = make([]int32, len(r.sites))
	}
	r.copies[location] = int32(len(r.sites) + len(r.changes.Added))
	r.changes.Added = append(r.changes.Added, added)
}

// answer returns the frames for one use of a location, or nil if they are no better than what it came with.
func (r *resolver) answer(location int32, u *use) []symbol.Frame {
	if !u.used {
		return nil
	}
	l := &r.message.Locations[location]
	s := &r.sites[location]
	request := r.targets[s.target].request
	frames, isAtHand := r.framesOf(location, u == &s.exact)
	frames = symbol.Better(nil, frames)
	if symbol.HasLines(frames) {
		r.changes.Counts.Lines++
		if frames[len(frames)-1].LinkageName == "" && l.Function != "" {
			return symbol.Better([]symbol.Frame{{LinkageName: l.Function}}, frames)
		}
		return frames
	}
	r.missing[request].Locations++
	r.missing[request].Weight += u.weight
	if frames != nil && !l.HasLines && (l.Function == "" || u == &s.exact) { // a name from one byte earlier may be the neighbour's
		r.changes.Counts.Names++
		return frames
	}
	r.changes.Counts.Unresolved++
	if isAtHand && frames == nil && l.HasLines && l.Type == Go && r.targets[s.target].FromProfiler {
		return []symbol.Frame{} // they are those of another address
	}
	return nil
}

func (r *resolver) moveEntries() {
	if r.copies == nil {
		return
	}
	for i, stack := range r.message.Stacks {
		for depth, location := range stack.Locations {
			if r.copies[location] != 0 && r.IsShort(stack.Locations, depth) {
				r.changes.Moves = append(r.changes.Moves, Move{Stack: int32(i), Depth: int32(depth), Location: r.copies[location]})
			}
		}
	}
}
