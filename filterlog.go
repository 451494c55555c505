package profsym

import (
	"context"
	"io"
	"slices"

	"github.com/profsym/profsym/formats"
	"github.com/profsym/profsym/report"
	"github.com/profsym/profsym/symbol"
)

// FilterLog copies a program's output from r to w as it comes, and symbolizes the sanitizer reports in it.
// At the end, Options.Notify hears of the binaries for which no file could be used.
func (s *Symbolizer) FilterLog(ctx context.Context, w io.Writer, r io.Reader, options formats.WriteOptions) error {
	defer s.sources.store().Reserve()() // one stack after another comes back to the same binaries
	watched := missWatcher{source: s.sources.chain}
	err := formats.FilterLog(ctx, w, r, &watched, options)
	if s.options.Notify != nil {
		var missed report.Report
		missed.Assess(watched.missed)
		for _, binary := range missed.Binaries {
			s.options.Notify(binary.Cause + "; " + binary.Remedy)
		}
	}
	return err
}

// A missWatcher notes the first few binaries for which its source has nothing. It serves one request at a time.
type missWatcher struct {
	source symbol.Symbolizer
	missed []symbol.Usage
}

func (m *missWatcher) Symbolize(ctx context.Context, request symbol.Request) (symbol.Result, error) {
	const most = 16
	result, err := m.source.Symbolize(ctx, request)
	served := slices.ContainsFunc(result.Attempts, symbol.Attempt.Used) || slices.ContainsFunc(result.Frames, symbol.HasName)
	known := slices.ContainsFunc(m.missed, func(u symbol.Usage) bool { return u.Binary == request.Binary })
	if err == nil && !served && !known && len(result.Attempts) > 0 && len(m.missed) < most {
		m.missed = append(m.missed, symbol.Usage{Binary: request.Binary, Frames: 1, Attempts: result.Attempts})
	}
	return result, err
}
