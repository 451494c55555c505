package view

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/formats/internal/model/modeltest"
	"github.com/profsym/profsym/symbol"
)

// shownStacks returns each sample's "outer;inner".
func shownStacks(t *testing.T, p *model.Profile, options model.WriteOptions) []string {
	t.Helper()
	table, err := ByName(p, options, symbol.DemangleShort, func(name string, _ Class) string { return name })
	if err != nil {
		t.Fatal(err)
	}
	var stacks []string
	for _, sample := range p.Samples {
		var names []string
		for _, id := range table.AppendStack(nil, sample.Stack) {
			names = append(names, table.Functions[table.Frames[id].Function].Name)
		}
		stacks = append(stacks, strings.Join(names, ";"))
	}
	return stacks
}

func TestDropFramesAsPprofDoes(t *testing.T) {
	names := []string{"main", "work", "drop", "drop_kept", "dropped(int)", ".drop", "a_drop", "(anonymous namespace)::x", "F::operator()(int)"}
	pruning := model.Pruning{DropFrames: `drop.*|\(anonymous namespace\)::x|F::operator\(\)`, KeepFrames: "drop_kept"}
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		theirs := &profile.Profile{DropFrames: pruning.DropFrames, KeepFrames: pruning.KeepFrames, Sample: []*profile.Sample{{}}}
		var stack []string
		for id := range 1 + random.Uint64N(4) {
			location := &profile.Location{ID: id + 1}
			var inlined []string
			for range 1 + random.IntN(3) {
				name := names[random.IntN(1+random.IntN(len(names)))]
				inlined = append(inlined, name)
				location.Line = slices.Insert(location.Line, 0, profile.Line{Function: &profile.Function{Name: name}})
			}
			stack = append(stack, strings.Join(inlined, "+"))
			theirs.Location = slices.Insert(theirs.Location, 0, location)
		}
		theirs.Sample[0].Location = theirs.Location
		if err := theirs.RemoveUninteresting(); err != nil {
			t.Fatal(err)
		}
		var want []string
		for _, location := range theirs.Sample[0].Location {
			for _, line := range location.Line {
				want = slices.Insert(want, 0, line.Function.Name)
			}
		}
		ours := modeltest.NewStacker()
		ours.Pruning = pruning
		ours.Add("", stack, 1)
		if got := shownStacks(t, ours.Profile, modeltest.WriteOptions(t))[0]; got != strings.Join(want, ";") {
			t.Fatalf("%q: got %s, want %q", stack, got, want)
		}
	}
}

func TestAllocatorFramesGoToTheirCaller(t *testing.T) {
	s := modeltest.NewStacker()
	s.Add("", []string{"main", "grow", "?", "?"}, 1)
	s.Add("", []string{"main", "parse", "_Znwm", "malloc+imalloc", "prof_backtrace"}, 1)
	s.Add("", []string{"main", "load", "je_malloc_default.constprop.0"}, 1)
	s.Add("", []string{"main", "xmalloc", "malloc"}, 1)
	s.Add("", []string{"?", "?"}, 1)
	s.Mappings[slices.IndexFunc(s.Mappings, func(m model.Mapping) bool { return m.Binary.Name == "/lib/libz.so" })].Binary.Name = "/lib/libjemalloc.so.2"
	if got := shownStacks(t, s.Profile, modeltest.WriteOptions(t))[3]; got != "main;xmalloc;malloc" {
		t.Errorf("in a CPU profile: %s", got)
	}
	s.Columns[1] = model.ValueType{Name: "inuse_space", Unit: "bytes"}
	want := []string{"main;grow", "main;parse", "main;load", "main;xmalloc", "[libjemalloc.so.2];[libjemalloc.so.2]"}
	if got := shownStacks(t, s.Profile, modeltest.WriteOptions(t)); !slices.Equal(got, want) {
		t.Errorf("in a heap profile: %q", got)
	}
	s.Pruning.KeepFrames = "malloc"
	if got := shownStacks(t, s.Profile, modeltest.WriteOptions(t))[3]; got != "main;xmalloc;malloc" {
		t.Errorf("with keep_frames: %s", got)
	}
}

func TestAProgramsFunctionMayBeNamedLikeOneOfJemalloc(t *testing.T) {
	for stack, want := range map[string]string{
		"main newImpl":                                             "main;newImpl",
		"main imalloc":                                             "main;imalloc",
		"main fallback_impl grow malloc":                           "main;fallback_impl;grow",
		"main imalloc malloc prof_backtrace":                       "main;imalloc",
		"main newImpl je_malloc_default prof_backtrace":            "main;newImpl",
		"main fallback_impl grow je_malloc_default prof_backtrace": "main;fallback_impl;grow",
		"main grow+imalloc je_malloc_default prof_backtrace":       "main;grow;imalloc",

		"main grow _Z13fallback_implILb0EEPvm je_malloc_default je_prof_tctx_create prof_backtrace_impl": "main;grow",
		"main grow malloc_default+imalloc prof_backtrace":                                                "main;grow",
		"main grow _Z7newImplILb0EEPvm malloc je_prof_backtrace":                                         "main;grow",
	} {
		for _, dropFrames := range []string{"", model.JemallocDropFrames} {
			s := modeltest.NewStacker()
			s.Columns[1] = model.ValueType{Name: "inuse_space", Unit: "bytes"}
			s.Pruning.DropFrames = dropFrames
			s.Add("", strings.Fields(stack), 1)
			if got := shownStacks(t, s.Profile, modeltest.WriteOptions(t))[0]; got != want {
				t.Errorf("%s: got %s, want %s", stack, got, want)
			}
		}
	}
}

func TestBadDropFramesIsReported(t *testing.T) {
	s := modeltest.NewStacker()
	s.Add("", []string{"main", "work"}, 1)
	s.Pruning.DropFrames = "work|["
	var codes []string
	options := modeltest.WriteOptions(t)
	options.LeftOut = func(n model.Note) { codes = append(codes, n.Code) }
	if got := shownStacks(t, s.Profile, options)[0]; got != "main;work" || !slices.Equal(codes, []string{"bad-drop-frames"}) {
		t.Errorf("got %s and %q", got, codes)
	}
}
