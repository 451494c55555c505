package collector

import (
	"context"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/profsym/profsym/collector/internal/answers"
	"github.com/profsym/profsym/internal/base/text"
	"github.com/profsym/profsym/internal/locate"
	"github.com/profsym/profsym/symbol"
)

// The first report comes soon, for whoever is setting the pool up. The pauses then double.
const (
	firstReport   = 5 * time.Second
	longestPause  = 10 * time.Minute
	linesInReport = 10
)

// logMissing logs the heaviest binaries that lack lines now and then, and a last time when the context ends.
func logMissing(ctx context.Context, logger *zap.Logger, cache *answers.Cache) {
	for pause := firstReport; ; pause = min(2*pause, longestPause) {
		select {
		case <-time.After(pause):
			report(logger, cache.TakeMissing())
		case <-ctx.Done():
			report(logger, cache.TakeMissing())
			return
		}
	}
}

func report(logger *zap.Logger, missing []answers.Missing) {
	for _, m := range missing[:min(len(missing), linesInReport)] {
		cause, remedy := diagnose(m.Binary, m.Attempts)
		name := text.Printable(m.Binary.Name)
		if m.Binary.Kind == symbol.KernelImage {
			name = "vmlinux" // as the profiler calls it
		}
		logger.Warn("A binary lacks symbols",
			zap.String("binary", name), zap.String("build_id", string(m.Binary.BuildID)),
			zap.Float64("sampled_frames", m.Weight), zap.String("cause", text.Printable(cause)), zap.String("remedy", remedy))
	}
	if len(missing) > linesInReport {
		logger.Warn("More binaries lack symbols", zap.Int("count", len(missing)-linesInReport))
	}
}

// diagnose picks the most telling attempt. The attempts' own remedies are not used, since they name the command's flags.
func diagnose(binary symbol.Binary, attempts []symbol.Attempt) (cause, remedy string) {
	var a symbol.Attempt
	find := func(matches func(symbol.Attempt) bool) bool {
		i := slices.IndexFunc(attempts, matches)
		if i >= 0 {
			a = attempts[i]
		}
		return i >= 0
	}
	findOutcome := func(outcome symbol.Outcome) bool {
		return find(func(a symbol.Attempt) bool { return a.Outcome == outcome && a.Role != symbol.RoleKallsyms })
	}
	switch {
	case binary.BuildID == "":
		return "the profile gives no build ID for it, so nothing proves which file ran",
			"have the agent send build IDs, or set sysroot to a copy of the senders' files"
	case find(func(a symbol.Attempt) bool { return a.Role == symbol.RoleSupplement && !a.Used() }):
		return locate.BaseName(a.Path) + ", a part of its debug info, is missing", "put that file in a folder of symbol_paths"
	case findOutcome(symbol.ParseError):
		return a.Path + " cannot be used: " + a.Detail, "replace it with a whole copy"
	case findOutcome(symbol.Unavailable):
		return a.Path + ": " + a.Detail, "check that the Collector can read symbol_paths, reach debuginfod_urls and write to cache_dir"
	case findOutcome(symbol.NoDebugInfo):
		return a.Path + " has no debug info", supply(binary)
	case findOutcome(symbol.BuildIDMismatch):
		return a.Path + " is of another build", supply(binary)
	}
	return "no file with this ID was found", supply(binary)
}

func supply(binary symbol.Binary) string {
	const (
		where        = " in a folder of symbol_paths, or on a server of debuginfod_urls"
		htlhashWidth = 32
	)
	switch {
	case binary.Kind.InKernel(), locate.IsVDSO(binary.Name):
		return "put the files of the kernel's debug package" + where
	case len(binary.BuildID) == htlhashWidth:
		return "put its debug file" + where + "; if it has no GNU build ID, put the deployed file in symbol_paths too"
	}
	return "put its debug file or an unstripped copy" + where
}
