package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/google/pprof/profile"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/profsym/profsym/internal/base/testenv"
)

// quickExit keeps the race detector from waiting a second at the end of each run.
const quickExit = "atexit_sleep_ms=0"

func TestMain(m *testing.M) {
	if name := filepath.Base(os.Args[0]); name == "llvm-symbolizer" || name == "addr2line" {
		main()
	}
	testscript.Main(m, map[string]func(){"profsym": main})
}

// TestScripts runs testdata/script. Each script starts in a copy of the demo, with an empty home folder.
func TestScripts(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the scripts spell paths and devices as Unix does")
	}
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script", RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("HOME", filepath.Join(env.WorkDir, "home"))
			env.Setenv("GORACE", quickExit)
			env.Setenv("TESTDATA", testenv.Path(""))
			return os.CopyFS(env.WorkDir, os.DirFS(testenv.Path("demo")))
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"status": scriptStatus, "fields": scriptFields, "stacks": scriptStacks, "total": scriptTotal,
			"same-lines": scriptSameLines, "make-profile": scriptMakeProfile, "files": scriptFiles, "labels": scriptLabels,
			"pack": scriptPack,
		},
	})
}

// status N PROGRAM ARGUMENT... runs a program, which must exit with N.
func scriptStatus(ts *testscript.TestScript, _ bool, args []string) {
	got, err := 0, ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		got, err = exit.ExitCode(), nil
	}
	if ts.Check(err); strconv.Itoa(got) != args[0] {
		ts.Fatalf("exit status %d, want %s", got, args[0])
	}
}

// fields FILE prints JSON as lines such as ".0.binaries.1.name = x".
func scriptFields(ts *testscript.TestScript, _ bool, args []string) {
	var document any
	ts.Check(json.Unmarshal([]byte(ts.ReadFile(args[0])), &document))
	var walk func(path string, value any)
	walk = func(path string, value any) {
		switch value := value.(type) {
		case map[string]any:
			for _, key := range slices.Sorted(maps.Keys(value)) {
				walk(path+"."+key, value[key])
			}
		case []any:
			fmt.Fprintf(ts.Stdout(), "%s has %d\n", cmp.Or(path, "."), len(value))
			for i, element := range value {
				walk(fmt.Sprint(path, ".", i), element)
			}
		default:
			fmt.Fprintf(ts.Stdout(), "%s = %v\n", path, value)
		}
	}
	walk("", document)
}

// stacks [-lines] FILE prints a profile folded, by linkage names, as pprof's own library reads it.
func scriptStacks(ts *testscript.TestScript, _ bool, args []string) {
	p, err := profile.ParseData([]byte(ts.ReadFile(args[len(args)-1])))
	ts.Check(err)
	totals := map[string]int64{}
	for _, sample := range p.Sample {
		names := slices.Clone(sample.Label["comm"])
		for _, location := range slices.Backward(sample.Location) {
			if len(location.Line) == 0 {
				names = append(names, "?")
			}
			for _, line := range slices.Backward(location.Line) {
				name := cmp.Or(line.Function.SystemName, line.Function.Name)
				if args[0] == "-lines" && line.Line != 0 {
					name += fmt.Sprintf("@%s:%d", filepath.Base(line.Function.Filename), line.Line)
				}
				names = append(names, name)
			}
		}
		totals[strings.Join(names, ";")] += sample.Value[0]
	}
	for _, stack := range slices.Sorted(maps.Keys(totals)) {
		fmt.Fprintln(ts.Stdout(), stack, totals[stack])
	}
}

// labels FILE KEY prints the total of a profile's first sample type for each text of a label.
func scriptLabels(ts *testscript.TestScript, _ bool, args []string) {
	p, err := profile.ParseData([]byte(ts.ReadFile(args[0])))
	ts.Check(err)
	totals := map[string]int64{}
	for _, sample := range p.Sample {
		totals[strings.Join(sample.Label[args[1]], ",")] += sample.Value[0]
	}
	for _, text := range slices.Sorted(maps.Keys(totals)) {
		fmt.Fprintln(ts.Stdout(), text, totals[text])
	}
}

// total FILE N checks the sum of a folded profile.
func scriptTotal(ts *testscript.TestScript, _ bool, args []string) {
	total := 0
	for line := range strings.Lines(ts.ReadFile(args[0])) {
		value, err := strconv.Atoi(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]))
		ts.Check(err)
		total += value
	}
	if strconv.Itoa(total) != args[1] {
		ts.Fatalf("the total is %d, want %s", total, args[1])
	}
}

// same-lines A B compares two files but for the order of their lines.
func scriptSameLines(ts *testscript.TestScript, _ bool, args []string) {
	got, want := slices.Sorted(strings.Lines(ts.ReadFile(args[0]))), slices.Sorted(strings.Lines(ts.ReadFile(args[1])))
	if diff := gocmp.Diff(want, got); diff != "" || len(want) == 0 {
		ts.Fatalf("of %d lines (-%s +%s):\n%.2000s", len(want), args[1], args[0], diff)
	}
}

// files FOLDER prints the files under a folder.
func scriptFiles(ts *testscript.TestScript, _ bool, args []string) {
	root, out := ts.MkAbs(args[0]), ts.Stdout()
	ts.Check(filepath.WalkDir(root, func(path string, entry os.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			fmt.Fprintln(out, strings.TrimPrefix(path, root+"/"))
		}
		return err
	}))
}

// make-profile TEXT FILE writes a pprof profile without names from lines
// "mapping NAME START LIMIT OFFSET [BUILD-ID]" and "sample COUNT ADDRESS...".
func scriptMakeProfile(ts *testscript.TestScript, _ bool, args []string) {
	number := func(text string) uint64 {
		n, err := strconv.ParseUint(text, 0, 64)
		ts.Check(err)
		return n
	}
	p := &profile.Profile{SampleType: []*profile.ValueType{{Type: "samples", Unit: "count"}}}
	for line := range strings.Lines(os.Expand(ts.ReadFile(args[0]), ts.Getenv)) {
		f := strings.Fields(line)
		if f[0] == "mapping" {
			p.Mapping = append(p.Mapping, &profile.Mapping{
				ID: uint64(len(p.Mapping) + 1), File: f[1], Start: number(f[2]), Limit: number(f[3]), Offset: number(f[4]), BuildID: strings.Join(f[5:], ""),
			})
			continue
		}
		sample := &profile.Sample{Value: []int64{int64(number(f[1]))}}
		for _, address := range f[2:] {
			l := &profile.Location{ID: uint64(len(p.Location) + 1), Address: number(address)}
			if i := slices.IndexFunc(p.Mapping, func(m *profile.Mapping) bool { return m.Start <= l.Address && l.Address < m.Limit }); i >= 0 {
				l.Mapping = p.Mapping[i]
			}
			p.Location, sample.Location = append(p.Location, l), append(sample.Location, l)
		}
		p.Sample = append(p.Sample, sample)
	}
	var out bytes.Buffer
	ts.Check(p.Write(&out))
	ts.Check(os.WriteFile(ts.MkAbs(args[1]), out.Bytes(), 0o644))
}
