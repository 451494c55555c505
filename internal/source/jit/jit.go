// Package jit names code that a process generated, from the perf map or jitdump that its runtime wrote.
package jit

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/profsym/profsym/internal/locate"
	"github.com/profsym/profsym/symbol"
)

// A Source is a [symbol.Symbolizer] for requests of the kind [symbol.UserJIT]. It keeps nothing between requests.
type Source struct{ finder *locate.Finder }

// New returns a source that searches the finder's places.
func New(finder *locate.Finder) *Source { return &Source{finder} }

// A process is the owner of some of a request's mappings.
type process struct {
	pid  int
	dump string
}

// A query is an address that waits for its frames.
type query struct {
	address, time uint64
	frames        *[]symbol.Frame
	ambiguous     bool // a file has several names for it, and nothing tells which one ran
}

// Symbolize implements [symbol.Symbolizer]. It knows nothing of other kinds of code.
func (s *Source) Symbolize(ctx context.Context, request symbol.Request) (symbol.Result, error) {
	if request.Binary.Kind != symbol.UserJIT {
		return symbol.Result{}, nil
	}
	result := symbol.Result{Frames: make([][]symbol.Frame, len(request.Addresses))}
	queries := map[process][]query{}
	for _, m := range request.Mappings {
		queries[process{m.PID, m.JITDump}] = nil
	}
	for i, address := range request.Addresses {
		if uint(address.Mapping) < uint(len(request.Mappings)) {
			m := &request.Mappings[address.Mapping]
			owner := process{m.PID, m.JITDump}
			queries[owner] = append(queries[owner], query{address: address.Value, time: address.Time, frames: &result.Frames[i]})
		}
	}
	for _, owner := range slices.SortedFunc(maps.Keys(queries), func(a, b process) int {
		return cmp.Or(cmp.Compare(a.pid, b.pid), cmp.Compare(a.dump, b.dump))
	}) {
		result.Attempts = append(result.Attempts, s.resolve(ctx, request.Env, owner, queries[owner])...)
		if err := ctx.Err(); err != nil {
			return result, err
		}
	}
	return result, nil
}

// resolve asks the jitdump, which has times and lines, and then the map.
func (s *Source) resolve(ctx context.Context, env symbol.Environment, owner process, queries []query) []symbol.Attempt {
	search := newSearch(ctx, s.finder, env, owner.pid)
	if owner.dump != "" && search.forDump(owner.dump, func(path string) error { return resolveByDump(ctx, path, queries) }) {
		asked := len(queries)
		queries = slices.DeleteFunc(queries, func(q query) bool { return *q.frames != nil || q.ambiguous })
		if asked > 0 && len(queries) == 0 {
			return search.attempts
		}
		search.optional = true
	}
	found := owner.pid > 0 && search.forMap(func(path string) error { return resolveByMap(ctx, path, queries) })
	switch {
	case found && slices.ContainsFunc(queries, func(q query) bool { return q.ambiguous }):
		search.advise("several functions had some of the sampled addresses, and a map has no times; " +
			"have the runtime write a jitdump, and record with perf record -k mono")
	case found && slices.ContainsFunc(queries, func(q query) bool { return *q.frames == nil }):
		search.advise("the map lacks some of the sampled code; write it, or copy it, after the recording has ended")
	}
	return search.attempts
}

// Files returns the paths of the jitdump and the perf map that a mapping would be named from, as far as they are found.
func (s *Source) Files(ctx context.Context, env symbol.Environment, m symbol.Mapping) (dump, perfMap string) {
	keepIfSound := func(kept *string, resolve func(context.Context, string, []query) error) func(string) error {
		return func(path string) error {
			err := resolve(ctx, path, nil)
			if err == nil {
				*kept = path
			}
			return err
		}
	}
	search := newSearch(ctx, s.finder, env, m.PID)
	if m.JITDump != "" {
		search.forDump(m.JITDump, keepIfSound(&dump, resolveByDump))
	}
	if m.PID > 0 {
		search.forMap(keepIfSound(&perfMap, resolveByMap))
	}
	return dump, perfMap
}
