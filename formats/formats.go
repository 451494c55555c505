// Package formats reads and writes profiles.
//
// A [Profile] lists what it lacks as requests, takes their results, and is written in its own format,
// with all that it held, or in another.
package formats

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/symbol"
)

// Format names a format as --format and the report spell it.
type Format string

// The formats.
const (
	Pprof      Format = "pprof"       // read, with its legacy forms and jemalloc's, and written
	Perfetto   Format = "perfetto"    // read and written
	OTLP       Format = "otlp"        // OpenTelemetry profiles: read and written
	PerfData   Format = "perf.data"   // read only
	Sanitizer  Format = "sanitizer"   // any log with stack traces; read, and written only from itself
	Top        Format = "top"         // written only, as are those below
	Folded     Format = "folded"      // one line a stack
	PerfScript Format = "perf-script" // the text that perf script prints
	Flamegraph Format = "flamegraph"  // one HTML page
)

// WriteOptions says how to write a profile.
type WriteOptions struct {
	// Format is the format to write. Empty means the profile's own, and Pprof for perf.data.
	Format Format
	// SampleType names the value that Top, Folded and Flamegraph show. Empty means the profile's default.
	SampleType string
	// Demangle is how names are shown. Empty means what the format's users expect.
	Demangle symbol.DemangleStyle
	// NoInline keeps only the outermost function of each address.
	NoInline bool
	// Focus keeps only the samples whose stack has a function with a matching name, and Ignore drops those.
	// Either may be nil. A Perfetto trace or a log cannot be written in its own format with them.
	Focus, Ignore *regexp.Regexp
	// Rows is how many rows Top has: 0 for the usual choice, or AllRows.
	Rows int
	// By is what a row of Top adds up. Empty means ByFunction.
	By Grouping
	// Width is the number of columns to which Top shortens long names. 0 shortens nothing.
	Width int
	// Coverage is text for the formats that show a report, such as Flamegraph.
	Coverage []string
	// LeftOut, if set, is told what the format cannot hold.
	LeftOut func(symbol.Note)
}

// AllRows is the [WriteOptions.Rows] that leaves nothing out.
const AllRows = model.AllRows

// A Grouping says what a row of Top adds up.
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

// DefaultOutput returns the format in which an input of this format is written unless another is asked for.
func (f Format) DefaultOutput() Format {
	if f == PerfData {
		return Pprof
	}
	return f
}

// Write writes the profile. It may be called more than once.
func (p *Profile) Write(ctx context.Context, w io.Writer, options WriteOptions) error {
	options.Format = cmp.Or(options.Format, p.format.DefaultOutput())
	inner, err := options.inner(ctx, p.name)
	if err != nil {
		return err
	}
	if options.Format != p.format || p.model.WriteOwn == nil {
		return options.convert(w, p.model, inner)
	}
	if _, err := p.model.Column(inner); err != nil {
		return err
	}
	if options.selects() && p.format != Pprof && p.format != OTLP {
		return errWrittenWhole(p.format)
	}
	if _, err := options.selectStacks(p.model, &inner); err != nil {
		return err
	}
	return p.model.WriteOwn(stoppable{ctx, w}, inner)
}

func errWrittenWhole(format Format) error {
	return fmt.Errorf("a %s input is written again with all that it holds, so --focus and --ignore need another format, such as -f pprof or -f top", format)
}

// convert writes a profile from its model alone.
func (o WriteOptions) convert(w io.Writer, p *model.Profile, inner model.WriteOptions) error {
	if _, err := p.Column(inner); err != nil {
		return err
	}
	target := rowOf(o.Format)
	switch {
	case target.Format == "":
		return fmt.Errorf("unknown format %q", o.Format)
	case target.write == nil:
		return errors.New("nothing is converted to the format " + string(o.Format))
	}
	if !target.sharedFrames && !o.NoInline {
		if err := p.CheckInlining(); err != nil {
			return err
		}
	}
	selected, err := o.selectStacks(p, &inner)
	if err != nil {
		return err
	}
	return target.write(stoppable{inner.Context, w}, selected, inner)
}

func (o WriteOptions) inner(ctx context.Context, name string) (model.WriteOptions, error) {
	switch o.Demangle {
	case "", symbol.DemangleShort, symbol.DemangleTemplates, symbol.DemangleFull, symbol.DemangleLLVM, symbol.DemangleNone:
	default:
		return model.WriteOptions{}, fmt.Errorf("unknown demangling style %q", o.Demangle)
	}
	inner := model.WriteOptions{
		Context: ctx, Title: filepath.Base(name), SampleType: o.SampleType, Demangle: o.Demangle, NoInline: o.NoInline,
		Rows: o.Rows, By: model.Grouping(o.By), Width: o.Width, Coverage: o.Coverage, LeftOut: o.LeftOut,
	}
	if inner.LeftOut == nil {
		inner.LeftOut = func(symbol.Note) {}
	}
	return inner, nil
}

// stoppable ends any writer's work with the context.
type stoppable struct {
	ctx context.Context
	w   io.Writer
}

func (s stoppable) Write(p []byte) (int, error) {
	if err := s.ctx.Err(); err != nil {
		return 0, err
	}
	return s.w.Write(p)
}
