package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/profsym/profsym/formats"
	"github.com/profsym/profsym/internal/base/atomicfile"
	"github.com/profsym/profsym/internal/base/parallel"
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

// writeTo writes a file atomically, and standard output or another stream as it comes.
func (p *program) writeTo(ctx context.Context, path string, write func(io.Writer) error) error {
	if path == standard || path == "/dev/stdout" {
		if p.stdoutIsTerminal() {
			p.console.close()
		}
		return atomicfile.Buffered(interruptible(ctx, p.stdout), write)
	}
	if err := atomicfile.Write(path, write); !errors.Is(err, atomicfile.ErrStream) {
		return err
	}
	file, err := parallel.Blocking(ctx, func() (*os.File, error) { return os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0) }) // a FIFO waits for its reader
	if err != nil {
		return err
	}
	return errors.Join(atomicfile.Buffered(interruptible(ctx, file), write), file.Close())
}

func (p *program) stdoutIsTerminal() bool { return isTerminal(p.stdout) }

// quoted returns a path as it is typed in a shell.
func quoted(path string) string {
	if strings.ContainsAny(path, " \t\"'$&()*;<>?[]`{|}#!") {
		return "'" + strings.ReplaceAll(path, "'", `'\''`) + "'"
	}
	return path
}
