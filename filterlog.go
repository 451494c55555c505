package profsym

import (
	"context"
	"io"
	"slices"

	"github.com/profsym/profsym/formats"
	"github.com/profsym/profsym/report"
	"github.com/profsym/profsym/symbol"
)

// FilterLog copies a program's output from r to w as it comes, and symbolizes the stack traces in it.
// At the end, Options.Notify hears of the binaries for which no file could be used, or that there was no frame to symbolize.
func (s *Symbolizer) FilterLog(ctx context.Context, w io.Writer, r io.Reader, options formats.WriteOptions) error {
	defer s.sources.store().Reserve()() // one stack after another comes back to the same binaries
	watched := missWatcher{source: s.sources.chain}
	out := watchedWriter{Writer: w}
	err := formats.FilterLog(ctx, &out, r, &watched, options)
	if s.options.Notify == nil {
		return err
	}
	if err == nil && out.written && !watched.asked {
		s.options.Notify("no stack frame that needs symbols was recognised in the log")
	}
	var missed report.Report
	missed.Assess(watched.missed)
	for _, binary := range missed.Binaries {
		s.options.Notify(binary.Cause + "; " + binary.Remedy)
	}
	return err
}

type watchedWriter struct {
	io.Writer
	written bool
}

func (w *watchedWriter) Write(data []byte) (int, error) {
	w.written = w.written || len(data) > 0
	return w.Writer.Write(data)
}

// A missWatcher notes the first few binaries for which its source has nothing. It serves one request at a time.
type missWatcher struct {
	source symbol.Symbolizer
	asked  bool
	missed []symbol.Usage
}

func (m *missWatcher) Symbolize(ctx context.Context, request symbol.Request) (symbol.Result, error) {
	const most = 16
	m.asked = true
	result, err := m.source.Symbolize(ctx, request)
	served := slices.ContainsFunc(result.Attempts, symbol.Attempt.Used) || slices.ContainsFunc(result.Frames, symbol.HasName)
	known := slices.ContainsFunc(m.missed, func(u symbol.Usage) bool { return u.Binary == request.Binary })
	if err == nil && !served && !known && len(result.Attempts) > 0 && len(m.missed) < most {
		m.missed = append(m.missed, symbol.Usage{Binary: request.Binary, Frames: 1, Attempts: result.Attempts})
	}
	return result, err
}
