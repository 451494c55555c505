package logs

import (
	"context"
	"fmt"
	"slices"

	"github.com/profsym/profsym/symbol"
)

// maxEvidence is how many earlier addresses of a binary without a build ID go with each request about it.
// Without them, a file that one stack has ruled out could pass for the next.
const maxEvidence = 64

// answers remembers what a symbolizer said about a stream.
type answers struct {
	symbolizer symbol.Symbolizer
	frames     map[address][]symbol.Frame
	evidence   map[module][]question
}

type question struct {
	address
	caller bool
}

func newAnswers(s symbol.Symbolizer) *answers {
	return &answers{symbolizer: s, frames: map[address][]symbol.Frame{}, evidence: map[module][]question{}}
}

// missing returns the addresses that have not been asked for, those of one binary together.
func (a *answers) missing(lines []line) [][]question {
	if len(a.frames) >= maxRemembered {
		clear(a.frames)
		clear(a.evidence)
	}
	var groups [][]question
	groupOf := map[module]int{}
	add := func(q question) {
		if _, asked := a.frames[q.address]; asked || q.path == "" {
			return
		}
		a.frames[q.address] = nil
		group, known := groupOf[q.module]
		if !known {
			group = len(groups)
			groupOf[q.module] = group
			groups = append(groups, nil)
		}
		groups[group] = append(groups[group], q)
	}
	var callee *line
	for i := range lines {
		l := &lines[i]
		add(question{l.address, l.inStack() && isCaller(l, callee)})
		if l.noCall {
			add(question{address: l.movedBack().address})
		}
		if l.inStack() {
			callee = l
		}
	}
	return groups
}

// isCaller reports whether a frame surely made a call. The one after a signal's trampoline, which is aligned, did not.
func isCaller(l, callee *line) bool {
	const alignment = 16
	return l.number > 0 && !l.noCall && (callee == nil || l.number == 1 || (callee.address.offset+1)%alignment > 1)
}

func (a *answers) ask(ctx context.Context, groups [][]question) error {
	for _, group := range groups {
		binary := group[0].module
		all := slices.Concat(group, a.evidence[binary])
		result, err := a.symbolizer.Symbolize(ctx, requestFor(all))
		if err != nil {
			return fmt.Errorf("symbolizing %q: %w", binary.path, err)
		}
		for i := range min(len(group), len(result.Frames)) {
			a.frames[group[i].address] = result.Frames[i]
		}
		if binary.buildID.Unique() == "" {
			a.evidence[binary] = slices.Clone(all[max(len(all)-maxEvidence, 0):])
		}
	}
	return nil
}

// requestFor returns the request for addresses of one binary.
func requestFor(questions []question) symbol.Request {
	request := symbol.Request{Env: questions[0].environment(), Binary: questions[0].binary()}
	mappingOf := map[base]int{}
	for _, q := range questions {
		mapping, known := mappingOf[q.base]
		if !known {
			mapping = len(request.Mappings)
			mappingOf[q.base] = mapping
			request.Mappings = append(request.Mappings, q.mapping())
		}
		request.Addresses = append(request.Addresses, symbol.Address{Mapping: mapping, Value: q.offset, Caller: q.caller, Weight: 1})
	}
	return request
}
