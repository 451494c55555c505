package profsym_test

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/pprof/profile"

	"github.com/profsym/profsym"
	"github.com/profsym/profsym/formats"
	"github.com/profsym/profsym/internal/base/testenv"
	"github.com/profsym/profsym/symbol"
)

func withSiteNames(t *testing.T) *profsym.Symbolizer {
	t.Helper()
	return newSymbolizer(t, profsym.Options{First: []symbol.Symbolizer{source(nameSites)}, Sysroot: t.TempDir()})
}

func writeSum(t *testing.T, sum *profsym.Sum, options formats.WriteOptions) string {
	t.Helper()
	var out strings.Builder
	if err := sum.Write(t.Context(), &out, options); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (w weights) withoutZeros() weights {
	maps.DeleteFunc(w, func(_ string, weight int64) bool { return weight == 0 })
	return w
}

// startingEnvironment still has the HOME that TestMain removes, where go finds its caches.
var startingEnvironment = os.Environ()

// pprofTop returns the flat and cum columns of go tool pprof, as parseTop does those of top.
func pprofTop(t *testing.T, args ...string) weights {
	t.Helper()
	args = slices.Concat([]string{"tool", "pprof", "-top", "-symbolize=none", "-nodefraction=0"}, args)
	command := exec.CommandContext(t.Context(), testenv.Tool(t, "go"), args...)
	command.Env = startingEnvironment
	out, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	got := weights{}
	for _, row := range regexp.MustCompile(`(?m)^ *(-?\d+) +\S+% +\S+% +(-?\d+) +\S+% +(\S+)`).FindAllStringSubmatch(string(out), -1) {
		got[row[3]+" self"] = atoi(t, row[1])
		got[row[3]+" total"] = atoi(t, row[2])
	}
	return got.withoutZeros()
}

func TestSumsAndSelectionsHaveTheTotalsOfPprof(t *testing.T) {
	s := withSiteNames(t)
	var paths []string
	var profiles []*profsym.Profile
	for seed := range uint64(3) {
		samples, _ := randomSamples(seed)
		raw := read(t, s, encodePprof(t, samples))
		symbolize(t, s, raw)
		named := []byte(write(t, raw, formats.WriteOptions{}))
		paths = append(paths, testenv.Write(t, filepath.Join(t.TempDir(), "cpu.pb.gz"), named))
		profiles = append(profiles, read(t, s, named))
	}
	merged, difference := profsym.NewSum(formats.SumOptions{}), profsym.NewSum(formats.SumOptions{NoLabels: true})
	for _, p := range profiles {
		must(t, merged.Add(p))
	}
	must(t, difference.Add(profiles[0]))
	must(t, difference.Subtract(profiles[1]))
	focus, ignore := regexp.MustCompile("f[12]"), regexp.MustCompile("^f6")
	selection := []string{"-focus", focus.String(), "-ignore", ignore.String()}
	selected := formats.WriteOptions{Focus: focus, Ignore: ignore}
	for name, c := range map[string]struct {
		write   func(formats.WriteOptions) string
		options formats.WriteOptions
		pprof   []string
	}{
		"focus":          {func(o formats.WriteOptions) string { return write(t, profiles[0], o) }, selected, append(selection, paths[0])},
		"merge":          {func(o formats.WriteOptions) string { return writeSum(t, merged, o) }, formats.WriteOptions{}, paths},
		"base":           {func(o formats.WriteOptions) string { return writeSum(t, difference, o) }, formats.WriteOptions{}, []string{"-diff_base", paths[1], paths[0]}},
		"base and focus": {func(o formats.WriteOptions) string { return writeSum(t, difference, o) }, selected, append(selection, "-diff_base", paths[1], paths[0])},
	} {
		want := pprofTop(t, c.pprof...)
		if len(want) < 10 {
			t.Fatalf("%s: pprof shows only %v", name, want)
		}
		c.options.Format = formats.Pprof
		if diff := cmp.Diff(want, parsePprof(t, c.write(c.options)).byFunction().withoutZeros()); diff != "" {
			t.Errorf("%s, as pprof (-want +got):\n%s", name, diff)
		}
		c.options.Format = formats.Top
		unsigned := strings.ReplaceAll(c.write(c.options), "+", " ")
		got := weights{}
		for _, row := range regexp.MustCompile(`(?m)^ *(-?\d+) +\S+% +(-?\d+) +\S+% +(\S+)`).FindAllStringSubmatch(unsigned, -1) {
			got[row[3]+" self"] = atoi(t, row[1])
			got[row[3]+" total"] = atoi(t, row[2])
		}
		if diff := cmp.Diff(want, got.withoutZeros()); diff != "" {
			t.Errorf("%s, as top (-want +got):\n%s", name, diff)
		}
	}
}

func TestSumOfThreeFormats(t *testing.T) {
	s := withSiteNames(t)
	sum := profsym.NewSum(formats.SumOptions{})
	want := weights{}
	for seed, encode := range []func(*testing.T, []sample) []byte{encodePprof, encodePerf, encodePerfetto} {
		samples, stacks := randomSamples(uint64(seed))
		for path, weight := range stacks {
			want[path] += weight
		}
		p, err := s.Read(t.Context(), "input", bytes.NewReader(encode(t, samples)))
		must(t, err)
		symbolize(t, s, p)
		must(t, sum.Add(p))
		must(t, p.Close())
	}
	for to, parse := range map[formats.Format]func(*testing.T, string) weights{
		formats.Pprof: parsePprof, formats.Perfetto: parsePerfetto, formats.Folded: parseFolded, formats.Flamegraph: parseFlamegraph,
	} {
		if diff := cmp.Diff(want, parse(t, writeSum(t, sum, formats.WriteOptions{Format: to})).withoutCommands()); diff != "" {
			t.Errorf("to %s (-want +got):\n%.1000s", to, diff)
		}
	}
}

func TestSamplesHaveTheirFrames(t *testing.T) {
	s := withSiteNames(t)
	samples, want := randomSamples(1)
	p := read(t, s, encodePerf(t, samples))
	symbolize(t, s, p)
	column := slices.Index(p.SampleTypes(), formats.SampleType{Name: "samples", Unit: "count"})
	got := weights{}
	for _, sample := range slices.Collect(p.Samples()) {
		var path []string
		for _, location := range slices.Backward(sample.Stack) {
			if len(location.Frames) == 0 {
				path = append(path, "["+filepath.Base(location.Binary.Name)+"]")
			}
			for _, frame := range slices.Backward(location.Frames) {
				path = append(path, frame.LinkageName)
			}
		}
		got[strings.Join(path, ";")] += sample.Values[column]
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// measured returns a profile of one sample in a program that was loaded at start. Each value is "NAME UNIT NUMBER".
func measured(t *testing.T, start uint64, values ...string) []byte {
	t.Helper()
	m := &profile.Mapping{ID: 1, File: "/opt/app", BuildID: "abcd", Start: start, Limit: start + 0x1000}
	f := &profile.Function{ID: 1, Name: "main", Filename: "app.c"}
	l := []*profile.Location{{ID: 1, Mapping: m, Address: start + 8, Line: []profile.Line{{Function: f, Line: 1}}}}
	p := profile.Profile{
		Mapping: []*profile.Mapping{m}, Function: []*profile.Function{f}, Location: l, Sample: []*profile.Sample{{Location: l}},
		Comments: []string{strings.Repeat("padding ", 1<<13)},
	}
	for _, value := range values {
		parts := strings.Fields(value)
		p.SampleType = append(p.SampleType, &profile.ValueType{Type: parts[0], Unit: parts[1]})
		p.Sample[0].Value = append(p.Sample[0].Value, atoi(t, parts[2]))
	}
	var out bytes.Buffer
	must(t, p.WriteUncompressed(&out))
	return out.Bytes()
}

func TestSampleTypesAreMatchedByNameAndUnit(t *testing.T) {
	s := newSymbolizer(t, profsym.Options{})
	sum := profsym.NewSum(formats.SumOptions{NoLabels: true})
	must(t, sum.Add(read(t, s, measured(t, 0x1000, "wall seconds 9", "cpu milliseconds 2", "size bytes 1", "calls count 3"))))
	must(t, sum.Add(read(t, s, measured(t, 0x5000, "calls count 4", "size count 1", "cpu microseconds 5"))))
	must(t, sum.Add(read(t, s, measured(t, 0x9000, "cpu seconds 1", "calls count 1", "extra count 1"))))
	for why, values := range map[string]string{"no sample type in common": "wall seconds 1", "64 bits": "cpu seconds 9223372036854775"} {
		if err := sum.Add(read(t, s, measured(t, 0x1000, values))); err == nil || !strings.Contains(err.Error(), why) {
			t.Errorf("adding %s: got %v, want %q", values, err, why)
		}
	}
	samples := slices.Collect(sum.Samples())
	if got, want := fmt.Sprint(sum.SampleTypes(), len(samples), samples[0].Values), "[{cpu microseconds} {calls count}] 1 [1002005 8]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	var told string
	writeSum(t, sum, formats.WriteOptions{LeftOut: func(note symbol.Note) { told += note.Text }})
	if !strings.HasSuffix(told, ": extra, size, wall") {
		t.Errorf("the note is %q", told)
	}
}

func TestSumKeepsNothingOfItsInputs(t *testing.T) {
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	s := newSymbolizer(t, profsym.Options{})
	sum := profsym.NewSum(formats.SumOptions{})
	before, inputs := heap(), int64(0)
	for i := range uint64(1000) {
		content := bytes.Replace(measured(t, 0x1000*(i+1), "cpu seconds 1"), []byte("main"), fmt.Appendf(nil, "f%03d", i), 1)
		inputs += int64(len(content))
		p, err := s.Read(t.Context(), fmt.Sprint(i), bytes.NewReader(content))
		must(t, err)
		symbolize(t, s, p)
		must(t, sum.Add(p))
		must(t, p.Close())
	}
	if grown := heap() - before; grown > inputs/10 {
		t.Errorf("the sum of %d bytes of inputs holds %d", inputs, grown)
	}
	if count := len(slices.Collect(sum.Samples())); count != 1000 {
		t.Errorf("it has %d samples", count)
	}
}

func TestDifferenceOfUnlikeProfiles(t *testing.T) {
	s := newSymbolizer(t, profsym.Options{})
	old := measured(t, 0x1000, "calls count 3")
	compare := func(from, to string, options formats.WriteOptions) (top, notes string) {
		sum := profsym.NewSum(formats.SumOptions{NoLabels: true})
		must(t, sum.Add(read(t, s, bytes.Replace(old, []byte(from), []byte(to), 1))))
		must(t, sum.Subtract(read(t, s, old)))
		options.Format = formats.Top
		options.LeftOut = func(note symbol.Note) { notes += note.Text }
		top = writeSum(t, sum, options)
		return top, notes
	}
	if top, _ := compare("main", "work", formats.WriteOptions{Focus: regexp.MustCompile("work")}); !strings.Contains(top, ": +3 calls, and the base has none\n") {
		t.Errorf("focused on a new function:\n%s", top)
	}
	if _, notes := compare("/opt/app", "/opt/new", formats.WriteOptions{}); !strings.HasSuffix(notes, "of new are not compared with those of the base's app") {
		t.Errorf("a renamed program gives the notes %q", notes)
	}
	if top, notes := compare("/opt/app", "/new/app", formats.WriteOptions{}); notes != "" || strings.Contains(top, "main") {
		t.Errorf("a moved program gives the notes %q and:\n%s", notes, top)
	}
}
