package profsym

import (
	"context"
	"io"
	"slices"
	"strings"

	"github.com/profsym/profsym/formats"
	"github.com/profsym/profsym/internal/base/text"
	"github.com/profsym/profsym/report"
	"github.com/profsym/profsym/symbol"
)

// FilterLog copies a program's output from r to w as it comes, and symbolizes the stack traces in it.
// At the end, Options.Notify hears of the binaries for which no file could be used, of files that nothing proves to be the right ones,
// or that there was no frame to symbolize. ProGuard maps serve only a log that is read as a profile.
func (s *Symbolizer) FilterLog(ctx context.Context, w io.Writer, r io.Reader, options formats.WriteOptions) error {
	defer s.sources.store().Reserve()() // one stack after another comes back to the same binaries
	watched := watchedSource{source: s.sources.chain}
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
	if len(watched.unverified) > 0 {
		s.options.Notify("unverified, as no build ID proves that the files are those of the log: " + text.Printable(strings.Join(watched.unverified, ", ")))
	}
	if len(s.proguardMaps) > 0 {
		s.options.Notify("ProGuard maps are not applied to a live log, since only the whole log shows which app is meant; give it as a file")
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

// A watchedSource notes the first few binaries for which its source has nothing, and the first few unverified files.
// It serves one request at a time.
type watchedSource struct {
	source     symbol.Symbolizer
	asked      bool
	missed     []symbol.Usage
	unverified []string
}

func (w *watchedSource) Symbolize(ctx context.Context, request symbol.Request) (symbol.Result, error) {
	const most = 16
	w.asked = true
	result, err := w.source.Symbolize(ctx, request)
	served := slices.ContainsFunc(result.Attempts, symbol.Attempt.Used) || slices.ContainsFunc(result.Frames, symbol.HasName)
	known := slices.ContainsFunc(w.missed, func(u symbol.Usage) bool { return u.Binary == request.Binary })
	if err == nil && !served && !known && len(result.Attempts) > 0 && len(w.missed) < most {
		w.missed = append(w.missed, symbol.Usage{Binary: request.Binary, Frames: 1, Attempts: result.Attempts})
	}
	for _, a := range result.Attempts {
		if a.Used() && a.Unverified && len(w.unverified) < most && !slices.Contains(w.unverified, a.Path) {
			w.unverified = append(w.unverified, a.Path)
		}
	}
	return result, err
}
