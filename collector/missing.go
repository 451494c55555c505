package collector

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/profsym/profsym/collector/internal/answers"
	"github.com/profsym/profsym/internal/base/text"
	"github.com/profsym/profsym/internal/locate"
	"github.com/profsym/profsym/internal/locate/fetch"
	"github.com/profsym/profsym/symbol"
)

// The first report comes soon, for whoever is setting the pool up. The pauses then double.
const (
	firstReport   = 5 * time.Second
	longestPause  = 10 * time.Minute
	linesInReport = 10
)

const htlhashWidth = 32 // hex digits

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
	case binary.BuildID == "" && !find(func(a symbol.Attempt) bool { return a.Used() && !a.Unverified }):
		return "the profile gives no build ID for it, so nothing proves which file ran",
			"have the agent send build IDs, or put a copy of the file at its path in sysroot; only the agent can name generated code"
	case find(func(a symbol.Attempt) bool { return a.Role == symbol.RoleSupplement && !a.Used() }):
		return locate.BaseName(a.Path) + ", a part of its debug info, is missing", "put that file in a folder of symbol_paths"
	case findOutcome(symbol.ParseError):
		return a.Path + " cannot be used: " + withoutFlags(a.Detail), "replace it with a whole, unpacked copy"
	case findOutcome(symbol.Unavailable):
		return a.Path + ": " + withoutFlags(a.Detail), makeAvailable(binary, a)
	case find(func(a symbol.Attempt) bool { return a.Unverified && a.Role != symbol.RoleKallsyms }):
		return "nothing proves that " + a.Path + " is of this build", "give the binary a build ID, or a debug link to that file"
	case findOutcome(symbol.NoDebugInfo):
		return a.Path + " has no debug info", supply(binary)
	case findOutcome(symbol.BuildIDMismatch) && len(binary.BuildID) != htlhashWidth: // its own debug file has another hash too
		return a.Path + " is of another build", supply(binary)
	}
	return "no file with this ID was found", supply(binary)
}

var adviceWithFlag = regexp.MustCompile(`; [^;]* --[a-z].*`)

func withoutFlags(detail string) string { return adviceWithFlag.ReplaceAllString(detail, "") }

func makeAvailable(binary symbol.Binary, a symbol.Attempt) string {
	switch {
	case strings.Contains(a.Detail, fetch.ErrOverloaded.Error()):
		return "if this lasts, check that the servers of debuginfod_urls answer, and which sender has so many unknown build IDs"
	case strings.Contains(a.Path, "://"):
		return "check that the Collector can reach debuginfod_urls and write to cache_dir"
	}
	return "if its debug file is there, make that readable and unpack it; else " + supply(binary)
}

func supply(binary symbol.Binary) string {
	const where = " in a folder of symbol_paths, or on a server of debuginfod_urls"
	switch {
	case binary.BuildID == "":
		return "put an unstripped copy at its path in sysroot"
	case binary.Kind.InKernel(), locate.IsVDSO(binary.Name):
		return "put the files of the kernel's debug package" + where
	case len(binary.BuildID) == htlhashWidth:
		return "put its debug file" + where + "; if it has no GNU build ID, put both that and the deployed file in symbol_paths"
	}
	return "put its debug file or an unstripped copy" + where
}
