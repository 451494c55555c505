package formats

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"path/filepath"

	"github.com/profsym/profsym/formats/internal/merge"
)

// SumOptions configures a [Sum].
type SumOptions struct {
	// NoLabels keeps of each sample's origin only the names of its thread and process. Top, Folded and Flamegraph
	// show no more, and a stack is then stored once, not once for each profile that has it.
	NoLabels bool
}

// A Sum adds up profiles of any formats, and subtracts others. It copies what it needs, so close each profile
// once it is added. It has the sample types that all its profiles have, and each sample has the labels "file"
// and, where that is known, "host". It is not safe for concurrent use.
type Sum struct {
	merger       *merge.Merger
	added, bases inputNames
}

// inputNames is enough of a list of inputs to make a title.
type inputNames struct {
	first string
	count int
}

func (n *inputNames) add(name string) {
	if n.count == 0 {
		n.first = name
	}
	n.count++
}

func (n inputNames) title(withFolder bool) string {
	switch {
	case n.count != 1:
		return fmt.Sprint(n.count, " profiles")
	case withFolder:
		return filepath.Join(filepath.Base(filepath.Dir(n.first)), filepath.Base(n.first))
	}
	return filepath.Base(n.first)
}

// NewSum returns an empty sum.
func NewSum(options SumOptions) *Sum { return &Sum{merger: merge.New(!options.NoLabels)} }

// Add adds a profile with the frames that it now has. After an error the sum is as it was.
func (s *Sum) Add(p *Profile) error { return s.add(p, &s.added, false) }

// Subtract is Add for a base, as in pprof -diff_base: its values are negated and its samples labelled "pprof::base".
func (s *Sum) Subtract(p *Profile) error { return s.add(p, &s.bases, true) }

func (s *Sum) add(p *Profile, names *inputNames, isBase bool) error {
	if err := s.merger.Add(p.model, p.name, isBase); err != nil {
		return fmt.Errorf("%s: %w", p.name, err)
	}
	names.add(p.name)
	return nil
}

// SampleTypes returns what the values of each sample measure.
func (s *Sum) SampleTypes() []SampleType { return sampleTypesOf(s.merger.Profile()) }

// Samples is like [Profile.Samples]. Addresses are those of the first profile that had the binary.
func (s *Sum) Samples() iter.Seq[Sample] { return samplesOf(s.merger.Profile()) }

// Write writes the sum, as Pprof unless the options name another format.
// Their LeftOut is also told of the sample types that not every profile had.
func (s *Sum) Write(ctx context.Context, w io.Writer, options WriteOptions) error {
	switch {
	case options.Format == "":
		options.Format = Pprof
	case options.Format == PerfScript:
		return errors.New("perf-script text lists samples by time, and a sum of profiles has no times; use --format folded")
	case options.Format == Perfetto && s.bases.count > 0:
		return errors.New("a trace cannot hold the negative values of a difference; write pprof, top or a flame graph")
	}
	inner, err := options.inner(ctx, "")
	if err != nil {
		return err
	}
	inner.SeveralBuilds = true
	inner.Title = s.title()
	p := s.merger.Profile()
	column, err := p.Column(inner)
	if err != nil {
		return err
	}
	showsOneType := options.Format == Top || options.Format == Folded
	for _, note := range p.Notes {
		if note.Code != merge.UnlikeSamples || !showsOneType || merge.CountsSamples(p.Columns[column]) {
			tell(&inner, note)
		}
	}
	if matchesByBinary := options.Format == Top || options.Format == Flamegraph; matchesByBinary && s.bases.count > 0 {
		if note, found := merge.RenamedBinary(p, column); found {
			tell(&inner, note)
		}
	}
	return options.convert(w, p, inner)
}

func (s *Sum) title() string {
	if s.bases.count == 0 {
		return s.added.title(false)
	}
	alike := s.added.title(false) == s.bases.title(false)
	return s.added.title(alike) + " minus " + s.bases.title(alike)
}
