// Package model is the neutral form of a profile. Every reader fills one and every writer that
// converts between formats reads one, so no format knows another.
package model

import (
	"io"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/profsym/profsym/symbol"
)

type (
	// MappingID is an index into [Profile.Mappings].
	MappingID int32
	// LocationID is an index into [Profile.Locations].
	LocationID int32
	// StackID is an index into [Profile.Stacks].
	StackID int32
	// TaskID is an index into [Profile.Tasks].
	TaskID int32
)

// NoMapping is the mapping of an address that lay in none, and of a frame without an address.
const NoMapping MappingID = -1

// A Profile is a table of locations, a table of stacks, and the samples that weigh them.
type Profile struct {
	Columns       []ValueType
	Headings      []Heading // by column; empty for most formats, so use [Profile.Heading]
	DefaultColumn int       // what top and flame graphs show unless told otherwise
	CountColumns  []int     // their sum weighs a sample in the coverage report; empty means DefaultColumn
	Events        []string
	PeriodType    ValueType
	Period        int64
	Start         time.Time
	Duration      time.Duration

	Envs      []symbol.Environment // one for each machine; never empty
	Mappings  []Mapping
	Locations []Location
	Stacks    Stacks
	Tasks     []Task
	Samples   []Sample  // summed by stack and task
	Timeline  *Timeline // each sample by itself, in time order; nil if the format has no times

	// UserCallersAreCalls says that callers in user space are the first bytes of calls, not moved-back return addresses.
	UserCallersAreCalls bool

	Java    Java
	Pruning Pruning // which frames the views leave out

	// Notes tell the user what the reader skipped, lost or had to guess.
	Notes []Note

	// PostProcess, if set, runs once after symbolizing, for choices that depend on names.
	PostProcess func()
	// WriteOwn, if set, writes the input in its own format with all that it held and the new frames.
	WriteOwn func(w io.Writer, options WriteOptions) error
}

// ValueType names a column of sample values.
type ValueType struct{ Name, Unit string }

// A Heading tells a view what a column measures, beyond its name and unit.
type Heading struct {
	// Description is in plain words, such as "time off CPU". It is empty if the name and unit say it all.
	Description string
	// Events are those of Profile.Events whose samples the column holds: usually one, and on
	// a hybrid processor one for each kind of core. It is empty if the format does not say.
	Events []string
}

// Heading returns a column's heading, which may be empty.
func (p *Profile) Heading(column int) Heading {
	if column < len(p.Headings) {
		return p.Headings[column]
	}
	return Heading{}
}

// A Mapping is a binary at one place in memory.
type Mapping struct {
	Env    int // index into Profile.Envs
	Binary symbol.Binary
	symbol.Mapping
}

// IsModuleFile reports whether a recorded path is named like a kernel module.
func IsModuleFile(path string) bool {
	return slices.ContainsFunc([]string{".ko", ".ko.xz", ".ko.zst", ".ko.gz"}, func(end string) bool { return strings.HasSuffix(path, end) })
}

// IsAnonymous reports whether this is a name for memory that no file on disk backs.
func IsAnonymous(name string) bool {
	for _, prefix := range [...]string{
		"//anon", "[anon", "[heap]", "[stack", "[jit", "/memfd:", "/dev/zero", "/dev/ashmem", "/anon_hugepage", "/SYSV",
	} {
		if strings.HasPrefix(name, prefix) {
			return true
		}
	}
	return false
}

// A Location is an address and what is known of it.
type Location struct {
	Mapping MappingID
	Address uint64         // in the mapping's space; a return address is already moved back
	Time    uint64         // for JIT code: symbol.Address.Time
	Frames  []symbol.Frame // innermost first; from the input until something better is found

	Resolved bool // Frames came from symbolizing, not from the input
	Fixed    bool // Address means nothing, so Frames is all there will be
	// Doubtful says that the input's Frames may be wrong, so a name yields to another name,
	// and lines to whatever a binary with lines says of the address.
	Doubtful bool
	// Wanted has the location symbolized although no stack holds it: a candidate for PostProcess,
	// or a source location outside any stack.
	Wanted bool
	NoCall bool // it stands among callers but is no return address: a signal's trampoline, or what that interrupted
}

// PrefetchFrames brings the frames of a few locations into the processor's cache.
func (p *Profile) PrefetchFrames(ids []LocationID) {
	sum := 0
	for _, id := range ids {
		if frames := p.Locations[id].Frames; len(frames) > 0 {
			inner, outer := &frames[0], &frames[len(frames)-1]
			sum += len(inner.LinkageName) + inner.StartLine + len(outer.LinkageName) + outer.StartLine // a frame takes two cache lines
		}
	}
	runtime.KeepAlive(sum)
}

// A Task is who ran: a thread under one name, with any further labels. Unknown parts are zero.
type Task struct {
	PID, TID int
	Comm     string // the thread's name
	Process  string // the process's name
	Labels   []Label
}

// A Label is a key with a text or, if Text is empty, a number.
type Label struct {
	Key, Text string
	Number    int64
	Unit      string
}

// A Sample is the total of one stack in one task.
type Sample struct {
	Stack  StackID
	Task   TaskID
	Values []int64 // by column; missing ones at the end are 0. Samples of a finished profile may share them.
}

// Value returns the sample's value in a column.
func (s *Sample) Value(column int) int64 {
	if column < len(s.Values) {
		return s.Values[column]
	}
	return 0
}

// A Note is a line of the report.
type Note = symbol.Note

// Close releases the timeline's spool.
func (p *Profile) Close() error {
	if p.Timeline == nil {
		return nil
	}
	return p.Timeline.Close()
}
