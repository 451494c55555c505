package profsym

import (
	"context"
	"slices"

	"github.com/profsym/profsym/internal/locate"
	"github.com/profsym/profsym/report"
	"github.com/profsym/profsym/symbol"
)

// Inspect says what a profile holds and which files would be found for it, without symbolizing it.
func (s *Symbolizer) Inspect(ctx context.Context, p *Profile) (*report.Inspection, error) {
	requests := p.content.Requests()
	found, err := s.probe(ctx, p.sources, requests)
	if err != nil {
		return nil, err
	}
	attempts := map[symbol.Binary][]symbol.Attempt{}
	for i, request := range requests {
		attempts[request.Binary] = found[i].Attempts
	}
	summary := p.content.Summary()
	var frames float64
	for i := range summary.Binaries {
		usage := &summary.Binaries[i]
		usage.Attempts = attempts[usage.Binary]
		frames += usage.Frames
	}
	inspection := &report.Inspection{
		Input: summary.Name, Format: string(summary.Format), Events: notNil(summary.Events), SampleTypes: notNil(summary.SampleTypes),
		Seconds: summary.Duration.Seconds(), Weight: summary.Weight, WeightType: summary.WeightType, WeightUnit: summary.WeightUnit,
		OSRelease: summary.Env.OSRelease, Arch: summary.Env.Arch,
		Processes: []report.Process{}, Binaries: []report.Need{}, Notes: notNil(slices.Clone(summary.Notes)),
	}
	for _, process := range summary.Processes {
		inspection.Processes = append(inspection.Processes, report.Process{PID: process.PID, Name: process.Name, Share: 100 * process.Weight / summary.Weight})
	}
	for _, usage := range p.usages(summary) {
		need := report.Need{Name: usage.Binary.Name, Nameless: usage.Nameless, BuildID: usage.Binary.BuildID, Attempts: notNil(usage.Attempts)}
		need.Status, need.Path = statusOf(usage)
		if frames > 0 {
			need.Share = 100 * usage.Frames / frames
		}
		inspection.Binaries = append(inspection.Binaries, need)
	}
	return inspection, nil
}

// statusOf returns what the attempts of a request without addresses have found, and the best file.
func statusOf(u symbol.Usage) (report.Status, string) {
	lines := slices.IndexFunc(u.Attempts, func(a symbol.Attempt) bool { return a.Outcome == symbol.OK })
	switch names := slices.IndexFunc(u.Attempts, symbol.Attempt.Used); {
	case u.WithLines+u.Addressless == u.Frames && len(u.Attempts) == 0, u.Binary.Kind == symbol.KernelJIT:
		return report.NotNeeded, ""
	case lines >= 0:
		return report.FoundLines, u.Attempts[lines].Path
	case names >= 0:
		return report.FoundNames, u.Attempts[names].Path
	case len(u.Attempts) > 0, locate.IsVDSO(u.Binary.Name):
		return report.NotFound, ""
	}
	return report.NoFile, ""
}

// notNil copies a list so that JSON shows an empty one as [], not as null.
func notNil[T any](list []T) []T { return append([]T{}, list...) }
