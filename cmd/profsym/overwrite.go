package main

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/profsym/profsym/formats"
	"github.com/profsym/profsym/internal/base/text"
	"github.com/profsym/profsym/internal/bundle"
	"github.com/profsym/profsym/internal/input"
)

var errOverSymbols = usage("an output would overwrite a file that symbols are read from: give another name")

// checkOutput refuses to write binary to a terminal, two things to one place, and less than a file held over it.
func (p *program) checkOutput(t *task, f symbolizeFlags, sources *sourceFlags) error {
	switch info, _ := infoOf(t.format); {
	case f.report == standard && t.output == standard:
		return usage("the report and the output cannot both go to standard output")
	case p.holdsInput(f.report, t.input), f.report != standard && f.report != os.DevNull && sameFile(f.report, t.output):
		return usage("--report would overwrite an input or an output")
	case sources.names(t.output), sources.names(f.report):
		return errOverSymbols
	case t.profile == nil:
	case t.output == standard && !info.text && p.stdoutIsTerminal():
		return usage("the " + string(t.format) + " format is not for a terminal: give -o FILE, or -f top")
	case !p.holdsInput(t.output, t.input):
	case t.format != t.profile.Format() || f.write.NoInline || !reflect.ValueOf(sources.options.Filter).IsZero() || isReadOnlyForm(t.output, t.format):
		return usage("-o names the input, which would lose a part of what it holds: give another name")
	}
	return nil
}

// holdsInput reports whether an output's path is that of a regular file which an input is read from.
func (p *program) holdsInput(output, input string) bool {
	info, err := os.Stat(output)
	if output == standard || err != nil || !info.Mode().IsRegular() {
		return false
	}
	if input == standard {
		stdin, err := p.stdin.Stat()
		return err == nil && os.SameFile(info, stdin)
	}
	name := filepath.Base(output)
	return sameFile(output, input) || (name == "data" || strings.HasPrefix(name, "data.")) && sameFile(output, filepath.Join(input, name)) // perf record --threads
}

// names reports whether a flag gives this very file as a source of symbols.
func (f *sourceFlags) names(output string) bool {
	given := append([]string{f.options.Kernel.Kallsyms, f.options.Kernel.Vmlinux}, f.options.SymbolPaths...)
	return output != standard && output != os.DevNull && slices.ContainsFunc(given, func(path string) bool { return sameFile(path, output) })
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return a != "" && b != "" && absolute(a) == absolute(b) || errA == nil && errB == nil && infoA.Mode().IsRegular() && os.SameFile(infoA, infoB)
}

// isReadOnlyForm reports whether a file holds its profile in a form that is never written:
// a bundle, or one of the formats that came before pprof's protobuf.
func isReadOnlyForm(path string, format formats.Format) bool {
	in, err := input.Open(context.Background(), path, 0)
	if err != nil {
		return false
	}
	defer in.Close()
	if head, _ := in.Head(); bundle.Recognize(head) || format != formats.Pprof {
		return bundle.Recognize(head)
	}
	// No protobuf starts with a zero, as a gperftools CPU profile does, and none reads as text.
	start, _ := io.ReadAll(io.LimitReader(text.Reader(in), 64))
	return len(start) > 0 && start[0] == 0 || !slices.ContainsFunc(start, func(b byte) bool { return b < '\t' })
}
