package model

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/profsym/profsym/symbol"
)

// Input is what a reader reads, with any outer compression removed. A reader calls either Stream or File.
type Input interface {
	// Stream returns the content from its start, to be read once. It may be a live pipe.
	Stream() io.Reader
	// File returns the content as a regular file and its size, spooling it first if it is not one.
	// The file stays open as long as the profile does; read it by offset.
	File() (*os.File, int64, error)
	// Folder returns the folder that was given as the input, if one was; the content is then its file "data".
	Folder() string
	// Modified returns when the input was last written, or zero if it is a pipe.
	Modified() time.Time
}

// ReadOptions is what a reader is told.
type ReadOptions struct {
	Filter          Filter
	MaxDecompressed int64 // bounds compressed data inside the input; never 0
	TotalsOnly      bool  // no timeline is needed
	// Binaries finds the files that unwinding needs, through requests without addresses. It may be nil.
	Binaries symbol.Symbolizer
}

// Filter selects samples. An empty part selects all.
type Filter struct {
	PIDs, TIDs []int
	Comms      []string
	Processes  []string // applied by package formats, once the reader has named the tasks
	CPUs       []CPURange
	Times      []TimeRange
}

// A CPURange is some processors, both ends included.
type CPURange struct{ First, Last int }

// IsEmpty reports whether the filter selects all samples.
func (f *Filter) IsEmpty() bool {
	return len(f.PIDs)+len(f.TIDs)+len(f.Comms)+len(f.Processes)+len(f.CPUs)+len(f.Times) == 0
}

// KeepsCPU reports whether the filter selects a processor. It does if that is negative, which means unknown.
func (f *Filter) KeepsCPU(cpu int) bool {
	for _, r := range f.CPUs {
		if cpu >= r.First && cpu <= r.Last {
			return true
		}
	}
	return len(f.CPUs) == 0 || cpu < 0
}

// A TimeRange is a span of the recording's clock, both ends included. With Relative set,
// the ends are instead fractions of the time from the first sample to the last.
type TimeRange struct {
	From, To                 time.Duration // To is 0 for an open end
	Relative                 bool
	FromFraction, ToFraction float64
}

// KeepsTask reports whether the filter selects a thread.
func (f *Filter) KeepsTask(pid, tid int, comm string) bool {
	return (len(f.PIDs) == 0 || slices.Contains(f.PIDs, pid)) &&
		(len(f.TIDs) == 0 || slices.Contains(f.TIDs, tid)) &&
		(len(f.Comms) == 0 || slices.Contains(f.Comms, comm))
}

// NeedsSpan reports whether SetSpan must be called before KeepsTime.
func (f *Filter) NeedsSpan() bool {
	return slices.ContainsFunc(f.Times, func(r TimeRange) bool { return r.Relative })
}

// SetSpan turns relative ranges into times, given those of the first and last sample.
func (f *Filter) SetSpan(first, last uint64) {
	f.Times = slices.Clone(f.Times)
	at := func(fraction float64) time.Duration {
		return time.Duration(first) + time.Duration(fraction*float64(last-first))
	}
	for i, r := range f.Times {
		if r.Relative {
			f.Times[i] = TimeRange{From: at(r.FromFraction), To: at(r.ToFraction)}
			if r.ToFraction < 1 {
				f.Times[i].To-- // neighbouring slices share no sample
			}
		}
	}
}

// KeepsTime reports whether the filter selects a time in nanoseconds.
func (f *Filter) KeepsTime(nanoseconds uint64) bool {
	t := time.Duration(nanoseconds)
	for _, r := range f.Times {
		if t >= r.From && (r.To == 0 || t <= r.To) {
			return true
		}
	}
	return len(f.Times) == 0
}

// IgnoredFilter is the note of a reader whose input lacks the field that a flag selects by.
func IgnoredFilter(flag, why string) Note {
	return Note{Code: "filter-ignored", Text: flag + " was not applied: " + why}
}

// WriteOptions is what a writer is told.
type WriteOptions struct {
	Context    context.Context
	Title      string // the input's base name
	SampleType string // the column to show; empty means the default
	Demangle   symbol.DemangleStyle
	NoInline   bool
	Coverage   []string   // the report's lines, for formats that show it
	LeftOut    func(Note) // tells the user what the target cannot hold; never nil

	// Omitted marks, by stack, what --focus and --ignore leave out; nil without them. Only WriteOwn needs it:
	// any other writer gets a profile without those samples.
	Omitted []bool

	// SeveralBuilds says that the profile sums several inputs. Views then match a function by its binary's
	// base name, its name and its file. A profile with negative values is treated so in any case.
	SeveralBuilds bool

	// The rest is for top.
	Rows  int      // how many, the heaviest by self weight; 0 for the usual choice, or AllRows
	By    Grouping // what a row is; empty means ByFunction
	Width int      // the terminal's columns, to which long names are shortened; 0 shortens nothing
}

// AllRows is the WriteOptions.Rows that leaves nothing out.
const AllRows = -1

// A Grouping says what top adds up in a row.
type Grouping string

// The groupings.
const (
	ByFunction Grouping = "function"
	ByLine     Grouping = "line"
	ByFile     Grouping = "file"
	ByBinary   Grouping = "binary"
	ByThread   Grouping = "thread"
	ByProcess  Grouping = "process"
)

// BaseLabel is the key of the label, with the text "true", that pprof gives the negated samples of a base.
const BaseLabel = "pprof::base"

// Column returns the column that options.SampleType names.
func (p *Profile) Column(options WriteOptions) (int, error) {
	if options.SampleType == "" {
		return p.DefaultColumn, nil
	}
	names := make([]string, len(p.Columns))
	for i, column := range p.Columns {
		names[i] = column.Name
		if column.Name == options.SampleType {
			return i, nil
		}
	}
	return 0, fmt.Errorf("no sample type %q; the profile has: %s", options.SampleType, strings.Join(names, ", "))
}
