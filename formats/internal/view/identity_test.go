package view

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/formats/internal/model/modeltest"
	"github.com/profsym/profsym/formats/internal/perfetto"
	"github.com/profsym/profsym/formats/internal/pprof"
	"github.com/profsym/profsym/symbol"
)

// A site is an address with one sample.
type site struct {
	frame   symbol.Frame
	address uint64 // in the file
	inline  bool
	binary  symbol.Binary
	want    string
}

func declared(name, file string, line int) symbol.Frame {
	return symbol.Frame{LinkageName: name, File: file, Line: line + 1, StartFile: file, StartLine: line}
}

func fromPprof(name, file string, line int) symbol.Frame {
	return symbol.Frame{LinkageName: name, File: file, Line: line + 1, StartLine: line}
}

func linesOnly(name, file string) symbol.Frame {
	return symbol.Frame{LinkageName: name, File: file, Line: 7}
}

func scoped(frame symbol.Frame, function, qualified string) symbol.Frame {
	frame.Function = function
	frame.QualifiedName = qualified
	return frame
}

func profileOf(sites []site) *model.Profile {
	b := modeltest.NewStacker()
	for i, s := range sites {
		// Each site lies in a process of its own, which loads the binary elsewhere.
		start := uint64(i+1) << 32
		mapping := b.Mapping(model.Mapping{Binary: s.binary, Mapping: symbol.Mapping{Start: start, Limit: start + 1<<20}})
		l := model.Location{Mapping: mapping, Address: start + s.address, Frames: []symbol.Frame{s.frame}, Resolved: s.address != 0}
		if s.inline {
			l.Frames = append(l.Frames, symbol.Frame{LinkageName: "caller"})
		}
		b.Values(b.Stacks.Intern([]model.LocationID{b.NewLocation(l)}), b.Task(model.Task{}))[0]++
	}
	return b.Profile
}

// checkLeaves checks each site's name, and that sites are in one function exactly if their names are equal.
func checkLeaves(t *testing.T, p *model.Profile, options model.WriteOptions, sites []site) {
	t.Helper()
	table, err := ByFunction(p, options)
	if err != nil {
		t.Fatal(err)
	}
	var got, want []string
	ids := map[string]FunctionID{}
	for i, s := range sites {
		path := table.AppendStack(nil, p.Samples[i].Stack)
		id := table.Frames[path[len(path)-1]].Function
		name := table.Functions[id].Name
		if binary := table.Functions[id].Binary; binary != "" {
			name += " in " + binary
		}
		if other, known := ids[name]; known && other != id {
			t.Errorf("two functions are shown as %s", name)
		}
		ids[name] = id
		got = append(got, name)
		want = append(want, s.want)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestIdentity(t *testing.T) {
	const lambda = "_ZZ4mainENKUlvE_clEv"
	for name, sites := range map[string][]site{
		"statics": {
			{frame: declared("process", "/src/a.c", 3), want: "process (a.c)"},
			{frame: declared("process", "/src/x/b.c", 3), want: "process (x/b.c)"},
			{frame: declared("process", "/src/y/b.c", 3), want: "process (y/b.c)"},
			{frame: declared("other", "/src/a.c", 9), want: "other"},
		},
		"a header that units reach by different paths": {
			{frame: declared("hash", "/src/lib/../hash.h", 3), want: "hash"},
			{frame: declared("hash", "/src/hash.h", 3), inline: true, want: "hash"},
			{frame: declared("log", "./obj/osd/./src/log.h", 3), want: "log"},
			{frame: declared("log", "./obj/msg/./src/log.h", 3), want: "log"},
			{frame: declared("init", "./osd/./unit.c", 3), want: "init (osd/unit.c)"},
			{frame: declared("init", "./msg/./unit.c", 3), want: "init (msg/unit.c)"},
		},
		"overloads": {
			{frame: declared("_Z3addi", "a.cc", 1), want: "add(int)"},
			{frame: declared("_Z3addd", "a.cc", 5), want: "add(double)"},
			{frame: declared("_Z3addd", "a.cc", 5), inline: true, want: "add(double)"},
		},
		"overloads on one line": {
			{frame: declared("_Z3addi", "a.cc", 1), want: "add(int)"},
			{frame: declared("_Z3addd", "a.cc", 1), want: "add(double)"},
			{frame: declared("_ZN1BC1Ei", "a.cc", 2), want: "B::B(int)"},
			{frame: declared("_ZN1BC2Ei", "a.cc", 2), inline: true, want: "B::B(int)"},
			{frame: declared("_ZN1BC2EPc", "a.cc", 2), want: "B::B(char*)"},
			{frame: declared("_ZN1S3getEv", "a.cc", 3), want: "S::get()"},
			{frame: declared("_ZNK1S3getEv", "a.cc", 3), want: "S::get() const"},
			{frame: declared("_ZN3BoxIiE3putEc", "a.cc", 4), want: "Box::put(char)"},
			{frame: declared("_ZN3BoxIdE3putEc", "a.cc", 4), want: "Box::put(char)"},
			{frame: declared("_ZN3BoxIiE3putEl", "a.cc", 4), want: "Box::put(long)"},
			{frame: declared("_Z3maxIiET_S0_", "a.cc", 5), want: "max(int)"},
			{frame: declared("_Z3maxd", "a.cc", 5), want: "max(double)"},
		},
		"instances of a template": {
			{frame: declared("_Z3maxIiET_S0_", "a.h", 1), want: "max"},
			{frame: declared("_Z3maxIdET_S0_", "a.h", 1), want: "max"},
		},
		"lambdas": {
			{frame: declared("operator()", "a.cc", 4), inline: true, want: "operator() (a.cc:4)"},
			{frame: declared("operator()", "a.cc", 8), inline: true, want: "operator() (a.cc:8)"},
		},
		"a lambda that is called and inlined": {
			{frame: scoped(declared(lambda, "a.cc", 4), "operator()", "main::{lambda}::operator()"), want: "main::{lambda()#1}::operator()"},
			{frame: scoped(declared("operator()", "a.cc", 4), "operator()", "main::{lambda}::operator()"), inline: true, want: "main::{lambda()#1}::operator()"},
			{frame: scoped(declared("operator()", "a.cc", 8), "operator()", "main::{lambda}::operator()"), inline: true, want: "main::{lambda}::operator()"},
		},
		"a lambda of GCC, which has no declaration": {
			{frame: scoped(linesOnly(lambda, "a.cc"), "operator()", "main::{lambda at 4:9}::operator()"), want: "main::{lambda()#1}::operator()"},
			{frame: scoped(linesOnly("operator()", "a.cc"), "operator()", "main::{lambda at 4:9}::operator()"), inline: true, want: "main::{lambda()#1}::operator()"},
			{frame: linesOnly("main::{lambda at 8:9}::operator()", "a.cc"), inline: true, want: "main::{lambda at 8:9}::operator()"},
			{frame: linesOnly("main::{lambda at 8:9}::operator()", "cases.inc"), inline: true, want: "main::{lambda at 8:9}::operator()"},
		},
		"generated code": {
			{frame: linesOnly("bpf_prog_1_count", "probe.c"), binary: symbol.Binary{Kind: symbol.KernelJIT}, want: "bpf_prog_1_count in [bpf]"},
			{frame: linesOnly("bpf_prog_1_count", "mix.h"), binary: symbol.Binary{Kind: symbol.KernelJIT}, want: "bpf_prog_1_count in [bpf]"},
		},
		"clones": {
			{frame: declared("crc.constprop.0.isra.0", "a.c", 3), want: "crc"},
			{frame: declared("crc.cold", "a.c", 3), want: "crc"},
			{frame: declared("crc", "a.c", 3), inline: true, want: "crc"},
			{frame: symbol.Frame{LinkageName: "sum.part.0"}, want: "sum.part.0"},
			{frame: declared("main.cold", "main.go", 3), want: "main.cold"},
		},
		"line tables only": {
			{frame: linesOnly("next", "/rust/range.rs"), inline: true, want: "next (range.rs)"},
			{frame: linesOnly("next", "/rust/macros.rs"), inline: true, want: "next (macros.rs)"},
			{frame: linesOnly("_Z4stepi", "a.cc"), want: "step"},
			{frame: linesOnly("step", "a.cc"), inline: true, want: "step"},
		},
		"one symbol with lines of two files": {
			{frame: symbol.Frame{LinkageName: "eval", File: "eval.c", Offset: 8}, address: 0x108, want: "eval"},
			{frame: symbol.Frame{LinkageName: "eval", File: "cases.h", Offset: 32}, address: 0x120, want: "eval"},
		},
		"symbols only": {
			{frame: symbol.Frame{LinkageName: "show", Offset: 8}, address: 0x108, want: "show (0x100)"},
			{frame: symbol.Frame{LinkageName: "show"}, address: 0x100, want: "show (0x100)"},
			{frame: symbol.Frame{LinkageName: "show", Offset: 8}, address: 0x208, want: "show (0x200)"},
			{frame: symbol.Frame{LinkageName: "init", StartFile: "a.c"}, want: "init (a.c)"},
			{frame: symbol.Frame{LinkageName: "init", StartFile: "b.c"}, want: "init (b.c)"},
			{frame: symbol.Frame{LinkageName: "_ZN3BoxIiE3getEv"}, want: "Box<int>::get()"},
			{frame: symbol.Frame{LinkageName: "_ZN3BoxIdE3getEv"}, want: "Box<double>::get()"},
			{frame: symbol.Frame{LinkageName: "_ZN3app3run17h0123456789abcdefE"}, want: "app::run (h0123456789abcdef)"},
			{frame: symbol.Frame{LinkageName: "_ZN3app3run17hfedcba9876543210E"}, want: "app::run (hfedcba9876543210)"},
		},
		"a source of names without offsets": {
			{frame: symbol.Frame{LinkageName: "show"}, address: 0x108, want: "show"},
			{frame: symbol.Frame{LinkageName: "show"}, address: 0x110, want: "show"},
		},
		"pprof": {
			{frame: fromPprof("process", "a.c", 3), want: "process (a.c)"},
			{frame: fromPprof("process", "b.c", 3), want: "process (b.c)"},
			{frame: fromPprof("process", "c.h", 3), want: "process (c.h)"},
			{frame: fromPprof("eval", "eval.c", 70), want: "eval (eval.c)"},
			{frame: fromPprof("eval", "eval.h", 70), want: "eval (eval.h)"},
		},
		"Perfetto": {
			{frame: linesOnly("_Z3addi", "a.cc"), want: "add(int)"},
			{frame: linesOnly("_Z3addi", "macros.inc"), want: "add(int)"},
			{frame: linesOnly("_Z3addd", "a.cc"), want: "add(double)"},
			{frame: linesOnly("crc(int) (.cold)", "a.cc"), want: "crc(int)"},
			{frame: linesOnly("crc(int) [clone .isra.0]", "a.cc"), want: "crc(int)"},
			{frame: linesOnly("_ZL4helpv", "a.cc"), want: "help (a.cc)"},
			{frame: linesOnly("_ZL4helpv", "b.cc"), want: "help (b.cc)"},
		},
		"binaries": {
			{frame: linesOnly("main", "a.c"), binary: symbol.Binary{Name: "/opt/v1/app"}, want: "main in v1/app"},
			{frame: linesOnly("main", "a.c"), binary: symbol.Binary{Name: "/opt/v2/app"}, want: "main in v2/app"},
			{frame: linesOnly("f", "a.c"), binary: symbol.Binary{Name: "/lib/libc.so", BuildID: "aaaaaaaa11"}, want: "f in libc.so aaaaaaaa"},
			{frame: linesOnly("f", "a.c"), binary: symbol.Binary{Name: "/lib/libc.so", BuildID: "bbbbbbbb11"}, want: "f in libc.so bbbbbbbb"},
			{frame: linesOnly("f", "a.c"), binary: symbol.Binary{Name: "/lib/libm.so", BuildID: "cc"}, want: "f in libm.so"},
			{frame: linesOnly("f", "a.c"), binary: symbol.Binary{Name: "/jail/libm.so", BuildID: "cc"}, want: "f in libm.so"},
			{frame: linesOnly("f", "a.c"), binary: symbol.Binary{Name: "/lib/libm.so"}, want: "f in libm.so"},
		},
	} {
		t.Run(name, func(t *testing.T) { checkLeaves(t, profileOf(sites), modeltest.WriteOptions(t), sites) })
	}
}

func TestIdentitySurvivesOtherFormats(t *testing.T) {
	at := func(name string, origin uint32, line, column int) symbol.Frame {
		return symbol.Frame{LinkageName: name, File: "a.rs", Line: line, Column: column, Disambiguator: origin}
	}
	inColumn := func(column uint32) symbol.Frame {
		frame := declared("help", "a.cc", 1)
		frame.Disambiguator = column
		return frame
	}
	const one, two, three = "_ZN1r1c17h0123456789abcdefE", "_ZN1r1c17hfedcba9876543210E", "_ZN1r1c17h0011223344556677E"
	for name, sites := range map[string][]site{
		"line tables only": {
			{frame: at("step", 1, 3, 5), inline: true, want: "step (a.rs:3)"},
			{frame: at("step", 1, 4, 5), inline: true, want: "step (a.rs:3)"},
			{frame: at("step", 1, 0, 0), inline: true, want: "step (a.rs:3)"},
			{frame: at("step", 7, 4, 5), inline: true, want: "step (a.rs:3)"}, // in another unit
			{frame: at("step", 2, 9, 5), inline: true, want: "step (a.rs:9)"},
			{frame: at("operator()", 3, 20, 5), inline: true, want: "operator() (a.rs:20) #1"},
			{frame: at("operator()", 4, 20, 40), inline: true, want: "operator() (a.rs:20) #2"},
		},
		"overloads without linkage names": {
			{frame: inColumn(5), inline: true, want: "help (a.cc:1) #1"},
			{frame: inColumn(40), inline: true, want: "help (a.cc:1) #2"},
		},
		"closures": {
			{frame: scoped(declared(one, "a.rs", 8), "{closure#0}", ""), want: "r::c (a.rs:8) #1"},
			{frame: scoped(declared(two, "a.rs", 8), "{closure#1}", ""), want: "r::c (a.rs:8) #2"},
			{frame: scoped(declared(three, "a.rs", 9), "{closure#2}", ""), want: "r::c (a.rs:9) #3"},
		},
		"statics of one name and line": {
			{frame: declared("process", "a.c", 3), want: "process (a.c)"},
			{frame: declared("process", "b.h", 3), inline: true, want: "process (b.h)"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			for _, p := range []*model.Profile{profileOf(sites), through(t, sites, pprof.Write, pprof.Read), through(t, sites, perfetto.Write, perfetto.Read)} {
				checkLeaves(t, p, modeltest.WriteOptions(t), sites)
			}
		})
	}
}

func TestIncludedLinesStayWithTheirFunctionInPprof(t *testing.T) {
	included := declared("eval", "eval.c", 70)
	included.File = "cases.h"
	sites := []site{{frame: declared("eval", "eval.c", 70), want: "eval"}, {frame: included, want: "eval"}}
	checkLeaves(t, through(t, sites, pprof.Write, pprof.Read), modeltest.WriteOptions(t), sites)
}

func TestAnInlinedCopyJoinsOnlyItsOwnSymbol(t *testing.T) {
	at := func(name string, origin uint32, line int) symbol.Frame {
		return symbol.Frame{LinkageName: name, File: "a.cc", Line: line, Disambiguator: origin}
	}
	sites := []site{
		{frame: at("_Z4stepi", 1, 3), want: "step(int) (a.cc)"},
		{frame: at("step", 1, 4), inline: true, want: "step(int) (a.cc)"},
		{frame: at("step", 2, 9), inline: true, want: "step (a.cc)"},
	}
	checkLeaves(t, profileOf(sites), modeltest.WriteOptions(t), sites)
}

// through writes the sites in a format and reads them back.
func through(t *testing.T, sites []site,
	write func(io.Writer, *model.Profile, model.WriteOptions) error,
	read func(context.Context, model.Input, model.ReadOptions) (*model.Profile, error),
) *model.Profile {
	t.Helper()
	p := profileOf(sites)
	for i := range p.Mappings {
		p.Mappings[i].Binary.Name = "/bin/app"
		p.Locations[i].Address += uint64(i + 1)
	}
	var out bytes.Buffer
	if err := write(&out, p, modeltest.WriteOptions(t)); err != nil {
		t.Fatal(err)
	}
	data := out.Bytes()
	if unpacked, err := gzip.NewReader(&out); err == nil {
		data, _ = io.ReadAll(unpacked) // read refuses a part
	}
	back, err := read(t.Context(), modeltest.Input(t, data), modeltest.ReadOptions())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = back.Close() })
	for i := range back.Mappings {
		back.Mappings[i].Binary.Name = ""
	}
	return back
}

func TestBuildsAreMatchedByNameAndFile(t *testing.T) {
	before := symbol.Binary{Name: "/opt/v1/app", BuildID: "01"}
	after := symbol.Binary{Name: "/opt/v2/app", BuildID: "02"}
	library := symbol.Binary{Name: "/lib/libc.so", BuildID: "03"}
	sites := []site{
		{binary: before, frame: declared("parse", "/v1/parse.c", 3), want: "parse in app"},
		{binary: after, frame: declared("parse", "/v2/parse.c", 9), want: "parse in app"},
		{binary: before, frame: declared("init", "/v1/x/unit.c", 3), want: "init (x/unit.c) in app"},
		{binary: before, frame: declared("init", "/v1/y/unit.c", 3), want: "init (y/unit.c) in app"},
		{binary: after, frame: declared("init", "/v2/y/unit.c", 4), want: "init (y/unit.c) in app"},
		{binary: before, frame: declared("_Z3addi", "a.cc", 1), want: "add(int) in app"},
		{binary: before, frame: declared("_Z3addd", "a.cc", 2), want: "add(double) in app"},
		{binary: after, frame: declared("_Z3addi", "a.cc", 2), want: "add(int) in app"},
		{binary: before, frame: declared("help", "a.cc", 5), inline: true, want: "help in app"},
		{binary: after, frame: declared("_ZL4helpv", "a.cc", 6), want: "help in app"},
		{binary: before, frame: symbol.Frame{LinkageName: "_ZN3app3run17h0123456789abcdefE", Offset: 1}, address: 0x101, want: "app::run in app"},
		{binary: after, frame: symbol.Frame{LinkageName: "_ZN3app3run17hfedcba9876543210E", Offset: 1}, address: 0x201, want: "app::run in app"},
		{binary: before, frame: declared("mul", "a.cc", 7), inline: true, want: "mul in app"},
		{binary: before, frame: declared("_ZL3muld", "a.cc", 8), want: "mul in app"},
		{binary: after, frame: declared("_ZL3muli", "a.cc", 9), want: "mul in app"},
		{binary: after, frame: declared("_ZL3muld", "a.cc", 10), want: "mul in app"},
		{binary: before, frame: symbol.Frame{LinkageName: "load"}, want: "load in app"},
		{binary: after, frame: declared("load", "load.c", 1), want: "load in app"},
		{binary: library, frame: declared("operator()", "a.cc", 4), want: "operator() (a.cc:4) in libc.so"},
		{binary: library, frame: declared("operator()", "a.cc", 8), want: "operator() (a.cc:8) in libc.so"},
	}
	options := modeltest.WriteOptions(t)
	options.SeveralBuilds = true
	checkLeaves(t, profileOf(sites), options, sites)
	difference := profileOf(sites)
	difference.Samples[0].Values[0] = -1
	checkLeaves(t, difference, modeltest.WriteOptions(t), sites)
}

func TestFunctionsWithoutSamplesLengthenNoName(t *testing.T) {
	sites := []site{{frame: declared("process", "a.c", 3), want: "process"}, {frame: declared("process", "b.c", 3)}}
	p := profileOf(sites)
	p.Samples = p.Samples[:1]
	checkLeaves(t, p, modeltest.WriteOptions(t), sites[:1])
}

func TestManyLookAlikes(t *testing.T) {
	sites := make([]site, 20_000)
	for i := range sites {
		sites[i] = site{frame: declared("init", fmt.Sprintf("/src/%d/unit.c", i), 1), want: fmt.Sprintf("init (%d/unit.c)", i)}
	}
	checkLeaves(t, profileOf(sites), modeltest.WriteOptions(t), sites)
}
