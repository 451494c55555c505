package formats

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/profsym/profsym/formats/internal/logs"
	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/internal/base/limit"
	"github.com/profsym/profsym/internal/base/mmap"
	"github.com/profsym/profsym/internal/input"
	"github.com/profsym/profsym/symbol"
)

// ReadOptions says how to read a profile.
type ReadOptions struct {
	Filter Filter
	// Resymbolize also asks for the addresses that already have lines.
	Resymbolize bool
	// TotalsOnly saves time by not keeping when each sample was taken. Only the formats Perfetto and PerfScript show that.
	TotalsOnly bool
	// Binaries finds the files that unwinding copied stacks needs. Without it such stacks end at their first frame.
	Binaries symbol.Symbolizer
	// MaxDecompressed bounds what compressed data may grow to; 0 means 16 GiB.
	MaxDecompressed int64
}

// A Profile is an input that has been read. It is not safe for concurrent use.
type Profile struct {
	name          string
	format        Format
	input         *input.Input
	model         *model.Profile
	needs         []need
	postProcessed bool

	// For each location, the weight of the samples in whose stacks it stands, and whether any stack holds it.
	weights []float64
	used    []bool
}

// Read reads a profile whose format it recognises by content, also inside gzip, zstd, xz or bzip2. Errors begin with name.
// It may read r again, if that is a file, until the profile is closed.
func Read(ctx context.Context, name string, r io.Reader, options ReadOptions) (*Profile, error) {
	options.MaxDecompressed = cmp.Or(options.MaxDecompressed, limit.Decompressed)
	in, err := input.From(r, options.MaxDecompressed)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	p := &Profile{name: name, input: in}
	if err := mmap.Guard(func() error { return p.read(ctx, options) }); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", name, err), in.Close())
	}
	p.findNeeds(options.Resymbolize)
	return p, nil
}

func (p *Profile) read(ctx context.Context, options ReadOptions) error {
	filter, err := options.Filter.inner()
	if err != nil {
		return err
	}
	p.format, err = recognize(p.input)
	if err != nil {
		return err
	}
	source := rowOf(p.format)
	if source.inMemory {
		p.input.HoldInMemory()
	}
	p.model, err = source.read(ctx, p.input, model.ReadOptions{
		Filter: filter, MaxDecompressed: options.MaxDecompressed, Binaries: options.Binaries,
		TotalsOnly: options.TotalsOnly && len(filter.CPUs) == 0, // the timeline shows whether samples have CPUs
	})
	if err == nil {
		p.finishFilter(&filter)
	}
	return err
}

func recognize(in *input.Input) (Format, error) {
	head, err := in.Head()
	if err != nil {
		return "", err
	}
	if len(head) == 0 {
		return "", errors.New("it is empty")
	}
	if format := recognizeHead(head); format != "" {
		return format, nil
	}
	unknown := errors.New("unknown format: not a pprof profile, perf.data, a Perfetto trace or OTLP, and as a log no stack frame was recognised in it")
	if other := input.RecognizeOther(head); other.Name != "" {
		unknown = fmt.Errorf("it is %s, not a profile; %s", other.Name, other.Advice)
		if !IsLog(head) { // any text, even a page, may quote a report further on
			return "", unknown
		}
	}
	file, size, err := in.File()
	if err != nil {
		return "", err
	}
	if format := search(file, size); format != "" {
		return format, nil
	}
	return "", unknown
}

// IsLog reports whether a stream that begins with head is plain text and no profile: one for [FilterLog].
func IsLog(head []byte) bool {
	binary := func(b byte) bool { return b < '\a' || b > '\r' && b < ' ' && b != '\x1b' }
	return len(head) > 0 && !slices.ContainsFunc(head, binary) && recognizeHead(head) == ""
}

// FilterLog copies a program's output from r to w as it comes, and symbolizes the stack traces in it.
func FilterLog(ctx context.Context, w io.Writer, r io.Reader, s symbol.Symbolizer, options WriteOptions) error {
	if options.Format != "" && options.Format != Sanitizer {
		return fmt.Errorf("a log cannot be filtered into the format %s; read it as a profile", options.Format)
	}
	if options.selects() {
		return errWrittenWhole(Sanitizer)
	}
	inner, err := options.inner(ctx, "")
	if err != nil {
		return err
	}
	return logs.Filter(ctx, w, r, s, inner)
}

// Format returns the format that the profile was read in.
func (p *Profile) Format() Format { return p.format }

// Close releases the profile's scratch files.
func (p *Profile) Close() error { return errors.Join(p.model.Close(), p.input.Close()) }
