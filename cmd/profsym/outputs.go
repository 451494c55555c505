package main

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/profsym/profsym/formats"
	"github.com/profsym/profsym/internal/base/compression"
)

// standard is the name of standard input and output.
const standard = "-"

// infoOf returns the zero value for an unknown format.
func infoOf(format formats.Format) formats.Info {
	for _, info := range formats.List() {
		if info.Format == format {
			return info
		}
	}
	return formats.Info{}
}

// formatNames returns what -f takes.
func formatNames() []string {
	var names []string
	for _, info := range formats.List() {
		if info.Writable {
			names = append(names, string(info.Format))
		}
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
	if format != "" && !infoOf(plan.format).Writable {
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
	for _, info := range formats.List() {
		hasEnding := slices.ContainsFunc(info.Endings, func(ending string) bool { return strings.HasSuffix(lower, ending) })
		if plan.format == "" && info.Writable && hasEnding {
			plan.format = info.Format
		}
	}
	if inputs > 1 && path != "" && path != os.DevNull && (plan.path != standard || !infoOf(plan.format).Text) {
		return plan, usage("several inputs need a folder for -o: end its name with a slash")
	}
	return plan, nil
}

// An output is where an input is written, and how.
type output struct {
	path   string
	format formats.Info
	named  bool // the user gave this very path
}

// A placer chooses the outputs of a run. No two get one path, and a path that the user did not name is no input's.
type placer struct {
	plan     outputPlan
	prefixes map[string]string           // by input, the folders that it keeps inside an output folder
	taken    map[string]bool             // canonical paths
	inputs   map[fileStamp][]fs.FileInfo // to know an input under another name
}

// A fileStamp narrows down the files that may be the same.
type fileStamp struct{ size, modified int64 }

func stampOf(info fs.FileInfo) fileStamp { return fileStamp{info.Size(), info.ModTime().UnixNano()} }

func newPlacer(plan outputPlan, inputs []string) *placer {
	p := &placer{plan: plan, prefixes: distinguishingFolders(inputs), taken: map[string]bool{}, inputs: map[fileStamp][]fs.FileInfo{}}
	for _, input := range inputs {
		p.taken[canonical(input)] = true
		if info, exists := regularFile(input); exists {
			p.inputs[stampOf(info)] = append(p.inputs[stampOf(info)], info)
		}
	}
	return p
}

// place returns the output of the next input, which was read in some format.
func (p *placer) place(input string, read formats.Format) output {
	format := infoOf(cmp.Or(p.plan.format, read.DefaultOutput()))
	folder := filepath.Dir(filepath.Clean(input))
	switch {
	case p.plan.folder:
		folder = filepath.Join(p.plan.path, p.prefixes[input])
	case p.plan.path != "":
		return output{path: p.plan.path, format: format, named: true}
	case format.Text || isStream(input):
		return output{path: standard, format: format}
	}
	name := stem(input) + ".symbolized"
	ending := append(format.Endings, ".txt")[0]
	path := filepath.Join(folder, name+ending)
	for n := 2; p.isTaken(path); n++ {
		path = filepath.Join(folder, fmt.Sprint(name, "-", n, ending))
	}
	p.taken[canonical(path)] = true
	return output{path: path, format: format}
}

func (p *placer) isTaken(path string) bool {
	if p.taken[canonical(path)] {
		return true
	}
	info, exists := regularFile(path)
	return exists && slices.ContainsFunc(p.inputs[stampOf(info)], func(input fs.FileInfo) bool { return os.SameFile(input, info) })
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

// canonical returns one spelling for all the paths that reach a name through links to its folders. They need not exist yet.
func canonical(path string) string {
	path = absolute(path)
	folder := filepath.Dir(path)
	if folder == path {
		return path
	}
	resolved, err := filepath.EvalSymlinks(folder)
	if err != nil {
		resolved = canonical(folder)
	}
	return filepath.Join(resolved, filepath.Base(path))
}

// stem returns an input's name without the endings that only tell its format.
func stem(input string) string {
	if input == standard {
		return "stdin"
	}
	name := filepath.Base(absolute(input))
	if plain, _ := compression.TrimEnding(name); plain != "" {
		name = plain
	}
	endings := []string{".tgz", ".tar", ".bundle", ".pb", ".pprof", ".prof", ".zstd", ".binpb", ".jsonl", ".json"} // these may follow a format's, as in perf.data.pb
	for _, info := range formats.List() {
		endings = append(endings, info.Endings...)
	}
	for _, ending := range endings {
		if short := strings.TrimSuffix(name, ending); short != "" {
			name = short
		}
	}
	return name
}

// distinguishingFolders returns, for each input, as much of its folder's path as tells it from those of the same stem.
func distinguishingFolders(inputs []string) map[string]string {
	alike := map[string][]string{}
	for _, input := range inputs {
		name := stem(input)
		alike[name] = append(alike[name], input)
	}
	prefixes := map[string]string{}
	for _, group := range alike {
		folders := make([][]string, len(group))
		for i, input := range group {
			folder := filepath.Dir(absolute(input))
			folders[i] = strings.Split(strings.TrimPrefix(folder, filepath.VolumeName(folder)), string(filepath.Separator))
		}
		common := 0
		for common < len(folders[0]) && !slices.ContainsFunc(folders, func(f []string) bool { return common == len(f) || f[common] != folders[0][common] }) {
			common++
		}
		for i, input := range group {
			prefixes[input] = filepath.Join(folders[i][common:]...)
		}
	}
	return prefixes
}

// quoted returns a path as it is typed in a shell.
func quoted(path string) string {
	if strings.ContainsAny(path, " \t\"'$&()*;<>?[]`{|}#!") {
		return "'" + strings.ReplaceAll(path, "'", `'\''`) + "'"
	}
	return path
}
