package perf

import (
	"bytes"

	"github.com/profsym/profsym/symbol"
)

// jitCode is the code that one program of one process generated. A forked child that runs it
// takes its names from the parent, which wrote them down.
type jitCode struct {
	process  *process
	dump     string              // the recorded path of its jitdump file, if any
	mappings map[string]*mapping // by name
}

func (p *process) generated() *jitCode {
	if p.jit == nil {
		p.jit = &jitCode{process: p, mappings: map[string]*mapping{}}
	}
	return p.jit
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

type jitClock struct{}

func (c *jitClock) timeOf(*mapping, uint64, uint64) uint64 { return 0 }
