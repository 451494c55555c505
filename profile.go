package profsym

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/profsym/profsym/formats"
	"github.com/profsym/profsym/internal/base/mmap"
	"github.com/profsym/profsym/internal/bundle"
	"github.com/profsym/profsym/internal/demangled"
	"github.com/profsym/profsym/internal/input"
	"github.com/profsym/profsym/report"
	"github.com/profsym/profsym/symbol"
)

// A Profile is an input that has been read. Close it when it has been written.
type Profile struct {
	content *formats.Profile
	sources *sources
	report  *report.Report   // nil until it is symbolized
	bundle  *bundle.Unpacked // nil unless it came in one; the sources are then the profile's own
	names   *demangled.Memo  // shared by the profiles that were symbolized together
}

// Open reads a profile or a bundle from a path. The format is recognised by content.
func (s *Symbolizer) Open(ctx context.Context, path string) (*Profile, error) {
	in, err := input.Open(ctx, path, s.options.MaxDecompressed)
	if err != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	p, err := s.Read(ctx, path, in)
	if err != nil {
		return nil, cmp.Or(ctx.Err(), err) // the context may be why a read failed
	}
	return p, nil
}

// Read is Open for a stream. Name is what errors and the report call it.
// If r is a file, it must stay open as long as the profile does.
func (s *Symbolizer) Read(ctx context.Context, name string, r io.Reader) (*Profile, error) {
	s.options.Progress("reading " + name)
	in, err := input.From(r, s.options.MaxDecompressed)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	head, err := in.Head()
	switch {
	case err != nil:
		return nil, errors.Join(fmt.Errorf("%s: %w", name, err), in.Close())
	case bundle.Recognize(head):
		return s.readBundle(ctx, name, in)
	}
	return s.read(ctx, name, in, s.sources)
}

func (s *Symbolizer) read(ctx context.Context, name string, in *input.Input, from *sources) (*Profile, error) {
	content, err := formats.Read(ctx, name, in, formats.ReadOptions{
		Filter: s.options.Filter, Resymbolize: s.options.Resymbolize, Binaries: from.chain, MaxDecompressed: s.options.MaxDecompressed,
		TotalsOnly: s.options.TotalsOnly,
	})
	if err != nil {
		return nil, err
	}
	content.SetProguardMaps(s.proguardMaps...)
	return &Profile{content: content, sources: from}, nil
}

// Format returns the format that the profile was read in.
func (p *Profile) Format() formats.Format { return p.content.Format() }

// Write writes the profile. What the format cannot hold is added to the notes of the profile's report.
func (p *Profile) Write(ctx context.Context, w io.Writer, options formats.WriteOptions) error {
	if p.report != nil {
		if options.Coverage == nil {
			options.Coverage = p.report.Lines(false)
		}
		leftOut := options.LeftOut
		options.LeftOut = func(note symbol.Note) {
			if !slices.Contains(p.report.Notes, note) {
				p.report.Notes = append(p.report.Notes, note)
			}
			if leftOut != nil {
				leftOut(note)
			}
		}
	}
	return mmap.Guard(func() error { return p.content.Write(demangled.Share(ctx, p.names), w, options) })
}

// Close releases the input and any scratch files.
func (p *Profile) Close() error {
	err := p.content.Close()
	if p.bundle != nil {
		err = errors.Join(err, p.sources.flush(), p.bundle.Close())
	}
	return err
}

func (p *Profile) usages(summary formats.Summary) []symbol.Usage {
	if p.bundle != nil {
		for i := range summary.Binaries {
			summary.Binaries[i].Attempts = p.bundle.Relabel(summary.Binaries[i].Attempts, summary.Name)
		}
	}
	return summary.Binaries
}

func (p *Profile) newReport() *report.Report {
	summary := p.content.Summary()
	r := &report.Report{
		Input: summary.Name, Format: string(summary.Format),
		Weight: summary.Weight, WeightType: summary.WeightType, WeightUnit: summary.WeightUnit,
		Notes: slices.Clone(summary.Notes),
	}
	r.Assess(p.usages(summary))
	return r
}
