package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/profsym/profsym/formats"
	"github.com/profsym/profsym/internal/atomicfile"
	"github.com/profsym/profsym/internal/bundle"
	"github.com/profsym/profsym/internal/input"
)

// standard is the name of standard input and output.
const standard = "-"

// A formatInfo is what the command knows of an output format.
type formatInfo struct {
	format  formats.Format
	endings []string // that choose it; the first is also given to new files
	text    bool     // it goes to standard output unless told otherwise
	viewer  string   // how to open FILE
}

func outputFormats() []formatInfo {
	return []formatInfo{
		{formats.Pprof, []string{".pb.gz", ".pprof"}, false, "open it with: go tool pprof -http=: FILE"},
		{formats.Perfetto, []string{".pftrace", ".perfetto-trace"}, false, "open it at https://ui.perfetto.dev"},
		{formats.Flamegraph, []string{".html"}, false, "open it in a browser"},
		{formats.Folded, []string{".folded"}, true, ""},
		{formats.Top, nil, true, ""},
		{formats.PerfScript, nil, true, ""},
	}
}

func infoOf(format formats.Format) (formatInfo, bool) {
	for _, info := range outputFormats() {
		if info.format == format {
			return info, true
		}
	}
	return formatInfo{format: format, text: true}, false
}

func formatNames() []string {
	var names []string
	for _, info := range outputFormats() {
		names = append(names, string(info.format))
	}
	return names
}

// An outputPlan is what -o and -f ask for.
type outputPlan struct {
	format formats.Format // empty for each input's own
	path   string         // empty for the default place
	folder bool
}

func planOutputs(path, format string, inputs int) (outputPlan, error) {
	plan := outputPlan{format: formats.Format(format), path: path}
	if _, known := infoOf(plan.format); format != "" && !known {
		return plan, usage(fmt.Sprintf("unknown format %q: want one of %s", format, strings.Join(formatNames(), ", ")))
	}
	if info, err := os.Stat(path); path != standard && (err == nil && info.IsDir() || path != "" && os.IsPathSeparator(path[len(path)-1])) {
		plan.folder = true
		return plan, nil
	}
	if path == "/dev/stdout" {
		plan.path = standard
	}
	lower := strings.ToLower(path)
	if strings.HasSuffix(lower, ".svg") {
		return plan, usage("profsym writes no SVG: its flame graph is a page, so end the name in .html")
	}
	for _, info := range outputFormats() {
		if plan.format == "" && slices.ContainsFunc(info.endings, func(ending string) bool { return strings.HasSuffix(lower, ending) }) {
			plan.format = info.format
		}
	}
	if info, _ := infoOf(plan.format); inputs > 1 && path != "" && path != os.DevNull && (plan.path != standard || plan.format == "" || !info.text) {
		return plan, usage("several inputs need a folder for -o: end its name with a slash")
	}
	return plan, nil
}

// place chooses the format and the path of each task that has been read. No two get one path, and
// a path that the user did not name is no input's.
func (plan outputPlan) place(tasks []*task) {
	taken := map[string]bool{}
	for _, t := range tasks {
		taken[absolute(t.input)] = true
	}
	prefixes := distinguishingFolders(tasks)
	for i, t := range tasks {
		if t.profile == nil {
			continue
		}
		if t.format = plan.format; t.format == "" {
			t.format = t.profile.Format().DefaultOutput()
		}
		info, _ := infoOf(t.format)
		folder := filepath.Dir(filepath.Clean(t.input))
		switch {
		case plan.folder:
			folder = filepath.Join(plan.path, prefixes[i])
		case plan.path != "":
			t.output = plan.path
			continue
		case info.text || isStream(t.input):
			t.output = standard
			continue
		}
		name, ending := stem(t.input)+".symbolized", append(info.endings, ".txt")[0]
		t.output = filepath.Join(folder, name+ending)
		for n := 2; taken[absolute(t.output)]; n++ {
			t.output = filepath.Join(folder, fmt.Sprint(name, "-", n, ending))
		}
		taken[absolute(t.output)] = true
	}
}

// checkOutput refuses to write binary to a terminal, two things to one place, and less than an input held over it.
func (p *program) checkOutput(t *task, f symbolizeFlags, filter formats.Filter) error {
	switch info, _ := infoOf(t.format); {
	case f.report == standard && t.output == standard:
		return usage("the report and the output cannot both go to standard output")
	case f.report != "" && f.report != standard && f.report != os.DevNull && (sameFile(f.report, t.input) || sameFile(f.report, t.output)):
		return usage("--report would overwrite an input or an output")
	case t.profile == nil:
	case t.output == standard && !info.text && p.stdoutIsTerminal():
		return usage("the " + string(t.format) + " format is not for a terminal: give -o FILE, or -f top")
	case t.output == standard || !isRegular(t.input) || !sameFile(t.input, t.output):
	case t.format != t.profile.Format() || f.write.NoInline || !reflect.ValueOf(filter).IsZero() || isBundle(t.input):
		return usage("-o names the input, which would lose a part of what it holds: give another name")
	}
	return nil
}

func isRegular(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

func isBundle(path string) bool {
	in, err := input.Open(context.Background(), path, 0)
	if err != nil {
		return false
	}
	defer in.Close()
	head, _ := in.Head()
	return bundle.Recognize(head)
}

// isStream reports whether an input has no place that an output could lie beside.
func isStream(input string) bool {
	return input == standard || input == "/dev/stdin" || strings.HasPrefix(input, "/dev/fd/") || strings.HasPrefix(input, "/proc/self/fd/")
}

func absolute(path string) string {
	if whole, err := filepath.Abs(path); err == nil {
		return whole
	}
	return path
}

// stem returns an input's name without the endings that only tell its format.
func stem(input string) string {
	if input == standard {
		return "stdin"
	}
	name := filepath.Base(absolute(input))
	for _, ending := range []string{".gz", ".zst", ".tgz", ".tar", ".bundle", ".pb", ".pprof", ".prof", ".data", ".pftrace", ".perfetto-trace", ".txt", ".log"} {
		if short := strings.TrimSuffix(name, ending); short != "" {
			name = short
		}
	}
	return name
}

// distinguishingFolders returns, for each input, as much of its folder's path as tells it from those of the same stem.
func distinguishingFolders(tasks []*task) []string {
	alike := map[string][]int{}
	for i, t := range tasks {
		alike[stem(t.input)] = append(alike[stem(t.input)], i)
	}
	prefixes := make([]string, len(tasks))
	for _, group := range alike {
		folders := make([][]string, len(group))
		for i, index := range group {
			folder := filepath.Dir(absolute(tasks[index].input))
			folders[i] = strings.Split(strings.TrimPrefix(folder, filepath.VolumeName(folder)), string(filepath.Separator))
		}
		common := 0
		for common < len(folders[0]) && !slices.ContainsFunc(folders, func(f []string) bool { return common == len(f) || f[common] != folders[0][common] }) {
			common++
		}
		for i, index := range group {
			prefixes[index] = filepath.Join(folders[i][common:]...)
		}
	}
	return prefixes
}

// writeTo writes a file atomically, or standard output.
func (p *program) writeTo(ctx context.Context, path string, write func(io.Writer) error) error {
	if path != standard && path != "/dev/stdout" {
		return atomicfile.Write(path, write)
	}
	if p.stdoutIsTerminal() {
		p.console.close()
	}
	return atomicfile.Buffered(interruptible(ctx, p.stdout), write)
}

func (p *program) stdoutIsTerminal() bool { return isTerminal(p.stdout) }

// quoted returns a path as it is typed in a shell.
func quoted(path string) string {
	if strings.ContainsAny(path, " \t\"'$&()*;<>?[]`{|}#!") {
		return "'" + strings.ReplaceAll(path, "'", `'\''`) + "'"
	}
	return path
}
