package perf

import (
	"bytes"
	"cmp"
	"slices"
	"sort"

	"github.com/profsym/profsym/formats/internal/perf/perfdata"
	"github.com/profsym/profsym/internal/source/jit"
	"github.com/profsym/profsym/symbol"
)

// jitCode is the code that one program of one process generated.
type jitCode struct {
	process  *process
	dump     string              // the recorded path of its jitdump file, if any
	mapped   uint64              // when that was mapped; 0 if before the recording
	mappings map[string]*mapping // by name
	arenas   arenas

	sought, hasMap bool // its perf map is sought once it runs code that it inherited

	asked      bool         // for loads
	comparable bool         // the dump's clock is the capture's
	loads      []uint64     // the times at which the dump has new code
	history    *jit.History // serves in their place if the clocks differ; may be nil
}

func (p *process) generated() *jitCode {
	if p.jit == nil {
		p.jit = &jitCode{process: p, mappings: map[string]*mapping{}}
	}
	return p.jit
}

// announce takes in a mapping of the jitdump. Only the first is made as the file is created.
func (j *jitCode) announce(path string, time uint64) {
	if j.dump != path {
		j.dump, j.mapped = path, time
	}
}

// mapping returns the one mapping of all anonymous code of a name, widened to hold a range.
// Runtimes change the protection of their pages all the time, and each change is recorded as a new range.
func (j *jitCode) mapping(name string, start, limit uint64) *mapping {
	m := j.mappings[name]
	if m == nil {
		m = newMapping(symbol.Binary{Kind: symbol.UserJIT, Name: name}, start, limit, 0)
		m.holder, m.jit = j.process, j
		j.mappings[name] = m
	}
	m.Start, m.Limit = min(m.Start, start), max(m.Limit, limit)
	return m
}

// isJITDump reports whether a path ends in jit-PID.dump. In a container the PID is not the recorded one.
func isJITDump(path []byte) bool {
	rest, isDump := bytes.CutSuffix(path, []byte(".dump"))
	prefix := bytes.TrimRight(rest, "0123456789")
	return isDump && len(prefix) < len(rest) && bytes.HasSuffix(prefix, []byte("/jit-"))
}

// liveStep is how long one reading of an address stands while the jitdump may still be growing.
const liveStep = 100_000_000 // nanoseconds

// A jitClock gives generated code the time at which to look it up. All times between two loads of code
// mean the same, so it picks one of them, and locations do not multiply with samples.
type jitClock struct {
	finder *finder
	live   bool // the capture is a stream
	seen   map[liveKey]uint64

	ambiguous bool // the capture has another clock than a jitdump, and that left some code in doubt
}

type liveKey struct {
	code          *jitCode
	address, step uint64
}

func (c *jitClock) timeOf(m *mapping, address, time uint64) uint64 {
	code := m.jit
	if !code.asked {
		code.asked = true
		c.readDump(m)
	}
	if code.history != nil {
		time, ambiguous := code.history.TimeOf(address, time, code.mapped)
		c.ambiguous = c.ambiguous || ambiguous
		return time
	}
	if len(code.loads) == 0 && (!c.live || !code.comparable) {
		return 0
	}
	next := sort.Search(len(code.loads), func(i int) bool { return code.loads[i] > time })
	switch {
	case c.live && next == len(code.loads):
		key := liveKey{code, address, time / liveStep}
		c.seen[key] = cmp.Or(c.seen[key], time)
		return c.seen[key]
	case next == 0:
		return jit.BeforeAllCode
	}
	return code.loads[next-1]
}

func (c *jitClock) readDump(m *mapping) {
	code := m.jit
	code.comparable = slices.ContainsFunc(c.finder.info.Events, (*perfdata.Event).UsesMonotonicClock)
	if !code.comparable && c.live {
		c.ambiguous = true // loads that are still to come may be of the same addresses
		return
	}
	dump, _ := c.finder.jitFiles(m)
	if dump == "" {
		return
	}
	if code.comparable {
		code.loads, _ = jit.LoadTimes(dump)
	} else if history, err := jit.ReadHistory(c.finder.ctx, dump); err == nil {
		code.history = history
	}
}
