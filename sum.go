package profsym

import (
	"context"
	"io"
	"iter"

	"github.com/profsym/profsym/formats"
	"github.com/profsym/profsym/internal/base/mmap"
	"github.com/profsym/profsym/report"
)

// SampleTypes returns what the values of each sample measure.
func (p *Profile) SampleTypes() []formats.SampleType { return p.content.SampleTypes() }

// Samples iterates over the profile's samples. Once it is symbolized, they have their frames.
func (p *Profile) Samples() iter.Seq[formats.Sample] { return p.content.Samples() }

// A Sum is a [formats.Sum] of symbolized profiles, which also remembers what their reports say.
type Sum struct {
	content *formats.Sum
	reports report.Digest
}

// NewSum returns an empty sum.
func NewSum(options formats.SumOptions) *Sum { return &Sum{content: formats.NewSum(options)} }

// Add adds a profile, which may then be closed. Symbolize it first. After an error the sum is as it was.
func (s *Sum) Add(p *Profile) error { return s.take(p, s.content.Add) }

// Subtract is Add for a base, as in pprof -diff_base.
func (s *Sum) Subtract(p *Profile) error { return s.take(p, s.content.Subtract) }

func (s *Sum) take(p *Profile, take func(*formats.Profile) error) error {
	if err := mmap.Guard(func() error { return take(p.content) }); err != nil {
		return err
	}
	if p.report != nil {
		s.reports.Add(p.report)
	}
	return nil
}

// SampleTypes returns the sample types that all the profiles have.
func (s *Sum) SampleTypes() []formats.SampleType { return s.content.SampleTypes() }

// Samples iterates over the sum's samples.
func (s *Sum) Samples() iter.Seq[formats.Sample] { return s.content.Samples() }

// Write writes the sum, as pprof unless the options name another format.
func (s *Sum) Write(ctx context.Context, w io.Writer, options formats.WriteOptions) error {
	if options.Coverage == nil {
		options.Coverage = s.reports.Lines()
	}
	return s.content.Write(ctx, w, options)
}
