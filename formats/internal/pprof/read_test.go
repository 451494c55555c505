package pprof

import (
	"bytes"
	"io"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/pprof/profile"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/profsym/profsym/formats/internal/flamegraph"
	"github.com/profsym/profsym/formats/internal/folded"
	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/formats/internal/model/modeltest"
	"github.com/profsym/profsym/formats/internal/top"
	"github.com/profsym/profsym/formats/internal/wire"
	"github.com/profsym/profsym/internal/base/testenv"
	"github.com/profsym/profsym/symbol"
)

// example has something of everything: sparse IDs, unused entries, labels, and Go's unnamed C frame.
func example() *profile.Profile {
	mappings := []*profile.Mapping{
		{ID: 7, Start: 0x1000, Limit: 0x3000, Offset: 0x400, File: "/bin/app (deleted)", BuildID: "ABCD", HasFunctions: true},
		{ID: 3, Start: 0x8000, Limit: 0x9000, File: "/lib/unused.so"},
	}
	functions := []*profile.Function{
		{ID: 1},
		{ID: 2, Name: "Shape.area()", SystemName: "$s5Shape4area", Filename: "shape.swift", StartLine: 4},
		{ID: math.MaxUint64, Name: "unused"},
	}
	locations := []*profile.Location{
		{ID: 1, Mapping: mappings[0], Address: 0x1100, Line: []profile.Line{{Function: functions[0]}}},
		{ID: 90, Mapping: mappings[0], Address: 0x1200, IsFolded: true, Line: []profile.Line{{Function: functions[1], Line: 6, Column: 2}}},
		{ID: 5, Address: 0xdead},
	}
	return &profile.Profile{
		SampleType:        []*profile.ValueType{{Type: "samples", Unit: "count"}, {Type: "cpu", Unit: "nanoseconds"}},
		DefaultSampleType: "samples", PeriodType: &profile.ValueType{Type: "cpu", Unit: "nanoseconds"}, Period: 10,
		TimeNanos: 1e18, DurationNanos: 5e9, Comments: []string{"hello", "os_release: 6.1.0"}, DropFrames: "malloc", KeepFrames: "free", DocURL: "doc",
		Mapping: mappings, Function: functions, Location: locations,
		Sample: []*profile.Sample{
			{Location: locations[:2], Value: []int64{1, 10}, NumLabel: map[string][]int64{"pid": {4}, "tid": {5}}, Label: map[string][]string{"comm": {"app"}, "thread_comm": {"worker"}}},
			{Location: locations[1:2], Value: []int64{-2, 20}, NumLabel: map[string][]int64{"bytes": {64}}, NumUnit: map[string][]string{"bytes": {"bytes"}}, Label: map[string][]string{"pid": {"6"}}},
		},
	}
}

func encode(t testing.TB, p *profile.Profile) []byte {
	t.Helper()
	var out bytes.Buffer
	if err := p.WriteUncompressed(&out); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func read(t testing.TB, data []byte, filter model.Filter) *model.Profile {
	t.Helper()
	if !Recognize(data[:min(len(data), headSize)]) {
		t.Fatal("not recognized")
	}
	p, err := Read(t.Context(), modeltest.Input(t, data), model.ReadOptions{Filter: filter})
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// writeOwn returns what the profile package makes of a profile written in its own format.
func writeOwn(t *testing.T, p *model.Profile, options model.WriteOptions) *profile.Profile {
	t.Helper()
	var out bytes.Buffer
	if err := p.WriteOwn(&out, options); err != nil {
		t.Fatal(err)
	}
	parsed, err := profile.Parse(&out)
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

func same[T any](t *testing.T, what string, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func TestRead(t *testing.T) {
	p := read(t, encode(t, example()), model.Filter{})
	same(t, "default column", 0, p.DefaultColumn)
	same(t, "release", "6.1.0", p.Envs[0].OSRelease)
	same(t, "mapping", model.Mapping{
		Binary: symbol.Binary{Name: "/bin/app", BuildID: "abcd"}, Mapping: symbol.Mapping{Start: 0x1000, Limit: 0x3000, Offset: 0x400},
	}, p.Mappings[0])
	same(t, "locations", []model.Location{
		{Address: 0x1100},
		{Address: 0x1200, Frames: []symbol.Frame{{LinkageName: "Shape.area()", File: "shape.swift", Line: 6, Column: 2, StartLine: 4}}},
		{Address: 0xdead, Mapping: model.NoMapping},
	}, p.Locations)
	same(t, "tasks", []model.Task{
		{PID: 4, TID: 5, Comm: "worker", Process: "app"},
		{PID: 6, Labels: []model.Label{{Key: "bytes", Number: 64, Unit: "bytes"}}},
	}, p.Tasks)
	same(t, "samples", []model.Sample{{Values: []int64{1, 10}}, {Stack: 1, Task: 1, Values: []int64{-2, 20}}}, p.Samples)
}

func TestFieldsInAnyOrder(t *testing.T) {
	data := encode(t, example())
	var byNumber [profileLastField + 1][]byte
	for f := wire.Walk(data); f.Next(); {
		byNumber[f.Number] = append(byNumber[f.Number], f.Raw()...)
	}
	want := writeOwn(t, read(t, data, model.Filter{}), modeltest.WriteOptions(t)).String()
	for first := range byNumber {
		p := read(t, slices.Concat(slices.Concat(byNumber[first:], byNumber[:first])...), model.Filter{})
		same(t, "profile", want, writeOwn(t, p, modeltest.WriteOptions(t)).String())
	}
}

func TestRecognize(t *testing.T) {
	deep := wire.Message{}.Bytes(profileSample, wire.Message{}.Bytes(sampleLocation, bytes.Repeat([]byte{1}, 2*headSize)))
	same(t, "a first sample longer than the head", true, Recognize(deep[:headSize]))
	packet := wire.Message{}.Bytes(1, wire.Message{}.Optional(8, 1000).Optional(10, 1))
	for _, other := range []string{
		"", "\n\n\n\n", string(packet), "\n\x00" + string(packet), "PERFILE2h\x00\x00\x00\x00\x00\x00\x00", "\x7fELF\x02\x01\x01",
		"2026-01-01 12:00:00 ==1==ERROR: AddressSanitizer\n", "main;run 12\n", strings.Repeat("\x00", 64), "\n==7==ERROR: LeakSanitizer: detected memory leaks, and a good many of them too\n",
	} {
		if Recognize([]byte(other)) {
			t.Errorf("%q was recognized", other)
		}
	}
}

func TestWriteOwnChangesOnlyTheNewFrames(t *testing.T) {
	later := wire.Message{}.Bytes(99, []byte("a field of a later version"))
	p := read(t, append(encode(t, example()), later...), model.Filter{})
	p.Locations[0].Resolved = true
	p.Locations[0].Frames = []symbol.Frame{{LinkageName: "_ZN2ns4leafIiEEvT_", File: "a.h", Line: 3, Column: 9, StartLine: 2}, {LinkageName: "outer", File: "a.c", Line: 8}}

	want := example()
	want.Function = append(want.Function,
		&profile.Function{ID: 3, Name: "ns::leaf", SystemName: "_ZN2ns4leafIiEEvT_", Filename: "a.h", StartLine: 2},
		&profile.Function{ID: 4, Name: "outer", SystemName: "outer", Filename: "a.c"})
	want.Location[0].Line = []profile.Line{{Function: want.Function[3], Line: 3, Column: 9}, {Function: want.Function[4], Line: 8}}
	want.Mapping[0].HasFilenames, want.Mapping[0].HasLineNumbers, want.Mapping[0].HasInlineFrames = true, true, true
	got := writeOwn(t, p, modeltest.WriteOptions(t))
	same(t, "dump", want.String(), got.String())
	same(t, "encoding", encode(t, want), encode(t, got))

	own := func(p *model.Profile) []byte {
		var out bytes.Buffer
		if err := p.WriteOwn(&out, modeltest.WriteOptions(t)); err != nil {
			t.Fatal(err)
		}
		return gunzip(t, out.Bytes())
	}
	first := own(p)
	same(t, "the unknown field is kept", true, bytes.Contains(first, later))
	again := read(t, first, model.Filter{})
	again.Locations[0] = p.Locations[0]
	same(t, "a second run", first, own(again))

	options := modeltest.WriteOptions(t)
	options.Demangle = symbol.DemangleFull
	same(t, "the input's names in another style", "void ns::leaf<int>(int)", writeOwn(t, read(t, first, model.Filter{}), options).Location[0].Line[0].Function.Name)
	options.NoInline = true
	same(t, "lines without inlining", 1, len(writeOwn(t, read(t, first, model.Filter{}), options).Location[0].Line))
}

func TestFilters(t *testing.T) {
	data := encode(t, example())
	for _, filter := range []model.Filter{{PIDs: []int{4}}, {TIDs: []int{5}}, {Comms: []string{"worker"}}} {
		p := read(t, data, filter)
		same(t, "samples", []model.Sample{{Values: []int64{1, 10}}}, p.Samples)
		same(t, "notes", nil, p.Notes)
		same(t, "samples written", 1, len(writeOwn(t, p, modeltest.WriteOptions(t)).Sample))
	}
	bare := example()
	for _, s := range bare.Sample {
		s.Label, s.NumLabel, s.NumUnit = nil, nil, nil
	}
	p := read(t, encode(t, bare), model.Filter{PIDs: []int{4}, TIDs: []int{5}, Comms: []string{"x"}, Times: []model.TimeRange{{From: 1}}})
	same(t, "samples and notes without labels", []int{2, 4}, []int{len(p.Samples), len(p.Notes)})
}

// withMappings reads a profile that has one location in each mapping, sampled in each of the processes.
func withMappings(t *testing.T, pids []int64, mappings ...*profile.Mapping) *model.Profile {
	p := &profile.Profile{SampleType: []*profile.ValueType{{Type: "samples"}}, Mapping: mappings}
	for i, m := range mappings {
		m.ID = uint64(i + 1)
		p.Location = append(p.Location, &profile.Location{ID: m.ID, Mapping: m, Address: m.Start + 1})
	}
	for _, pid := range pids {
		p.Sample = append(p.Sample, &profile.Sample{Location: p.Location, Value: []int64{1}, NumLabel: map[string][]int64{"pid": {pid}}})
	}
	return read(t, encode(t, p), model.Filter{})
}

func TestKindsOfMapping(t *testing.T) {
	const text, module = 0xffffffff81000000, 0xffffffffc0000000
	p := withMappings(t, []int64{9},
		&profile.Mapping{File: "app", Limit: math.MaxUint64},
		&profile.Mapping{File: "[kernel.kallsyms]_stext", Start: text, Limit: text + 99, Offset: text, BuildID: "aa"},
		&profile.Mapping{File: "/lib/modules/xfs.ko.zst", Start: module, Limit: module + 16, BuildID: "bb"},
		&profile.Mapping{File: "[ext4]", Start: module + 16, Limit: module + 48},
		&profile.Mapping{File: "//anon", Start: 0x7000, Limit: 0x8000},
		&profile.Mapping{File: "/tmp/perf-31.map", Start: 0x9000, Limit: 0xa000},
		&profile.Mapping{File: "[vdso]", Start: 0xb000, Limit: 0xc000},
		&profile.Mapping{Limit: math.MaxUint64},
	)
	type kind struct {
		Kind  symbol.Kind
		Space symbol.Space
		PID   int
	}
	var got []kind
	for _, m := range p.Mappings[:7] {
		got = append(got, kind{m.Binary.Kind, m.Space, m.PID})
	}
	same(t, "kinds", []kind{
		{Space: symbol.LinkTime}, {Kind: symbol.KernelImage}, {Kind: symbol.KernelModule}, {Kind: symbol.KernelModule},
		{Kind: symbol.UserJIT, PID: 9}, {Kind: symbol.UserJIT, PID: 31}, {},
	}, got)
	same(t, "a stray address", model.NoMapping, p.Locations[7].Mapping)
	same(t, "machines", []symbol.Environment{{Kernel: symbol.Kernel{BuildID: "aa", Anchor: "_stext", AnchorAddress: text, Modules: []symbol.Module{
		{Name: "/lib/modules/xfs.ko.zst", BuildID: "bb", Start: module, Size: 16}, {Name: "[ext4]", Start: module + 16, Size: 32},
	}}}}, p.Envs)

	p = withMappings(t, []int64{9, 10, 9}, &profile.Mapping{File: "//anon", Start: 0x7000, Limit: 0x8000})
	same(t, "the process of shared anonymous code", 0, p.Mappings[0].PID)

	p = withMappings(t, nil, &profile.Mapping{File: "[kernel.kallsyms]_text", Start: text, Limit: module}, &profile.Mapping{File: "[kernel.kallsyms]_text", Start: text + 1<<21, Limit: module})
	for _, m := range p.Mappings {
		same(t, "the anchor of each boot", m.Start, p.Envs[m.Env].Kernel.AnchorAddress)
	}
}

func TestCodeOnHugePages(t *testing.T) {
	for lastOffset, want := range map[uint64]string{0x4000: "app", 0x2000: ""} {
		p := withMappings(t, nil,
			&profile.Mapping{File: "app", Start: 0x11000, Limit: 0x12000, Offset: 0x1000},
			&profile.Mapping{File: "app", Start: 0x14000, Limit: 0x15000, Offset: lastOffset},
			&profile.Mapping{Start: 0x12000, Limit: 0x14000})
		if gap := p.Mappings[2]; gap.Binary.Name != want || want != "" && gap.Offset != 0x2000 {
			t.Errorf("with the last part at %#x the gap is %+v", lastOffset, gap)
		}
	}
}

func TestDamageIsNamed(t *testing.T) {
	good := encode(t, example())
	with := func(field protowire.Number, message []byte) []byte {
		return wire.Message(slices.Clone(good)).Bytes(field, message)
	}
	values := wire.Message{}.Bytes(sampleValue, []byte{1, 1})
	for want, data := range map[string][]byte{
		"damaged or cut off":       good[:bytes.Index(good, []byte("/bin/app"))+3],
		"string table is missing":  appendRecord(nil, profileSampleType, &record{valueTypeName: 1}),
		"location 77":              with(profileSample, values.Optional(sampleLocation, 77)),
		"1 values for 2":           with(profileSample, wire.Message{}.Optional(sampleValue, 1)),
		"more than 65536 frames":   with(profileSample, values.Bytes(sampleLocation, bytes.Repeat([]byte{1}, 1<<16+1))),
		"ID 90 is zero or already": with(profileLocation, wire.Message{}.Optional(locationID, 90)),
		"function 8":               with(profileLocation, appendRecord(nil, locationLine, &record{lineFunction: 8})),
		"string that the table":    appendRecord(slices.Clone(good), profileMapping, &record{mappingID: 50, mappingFile: 1 << 40}),
		"several profiles":         slices.Concat(good, good),
	} {
		if _, err := Read(t.Context(), modeltest.Input(t, data), modeltest.ReadOptions()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(encode(f, example()))
	f.Add(testenv.Read(f, "pprof/cpu.prof")[:900])
	f.Add(testenv.Read(f, "pprof/go/goroutine.txt"))
	f.Add([]byte("heap_v2/512\n t*: 1: 2 [3: 4]\n@ 0x11 0x22\n t*: 1: 2 [3: 4]\nMAPPED_LIBRARIES:\n10-20 r-xp 0 0:0 1 /a b\n"))
	for _, text := range otherTextForms {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		Recognize(data)
		p, err := Read(t.Context(), modeltest.Input(t, data), modeltest.ReadOptions())
		if err != nil {
			return
		}
		for i := 0; i < len(p.Locations); i += 2 {
			if l := &p.Locations[i]; l.Mapping != model.NoMapping {
				l.Frames, l.Resolved = []symbol.Frame{{LinkageName: "f", Line: 1}}, true
			}
		}
		options := modeltest.WriteOptions(t)
		for _, write := range []func(io.Writer, *model.Profile, model.WriteOptions) error{top.Write, folded.Write, flamegraph.Write} {
			if err := write(io.Discard, p, options); err != nil {
				t.Fatal(err)
			}
		}
		var own bytes.Buffer
		if err := p.WriteOwn(&own, options); err != nil {
			t.Fatal(err)
		}
		if _, err := Read(t.Context(), modeltest.Input(t, gunzip(t, own.Bytes())), modeltest.ReadOptions()); err != nil {
			t.Fatalf("reading our own output: %v", err)
		}
		convert(t, p, options)
	})
}

func TestFirstMappingWithoutANameIsTheProgram(t *testing.T) {
	p := withMappings(t, []int64{9}, &profile.Mapping{Start: 0x401000, Limit: 0x402000, Offset: 0x1000}, &profile.Mapping{Start: 0x7000, Limit: 0x8000})
	same(t, "mappings", []model.Mapping{
		{Mapping: symbol.Mapping{Space: symbol.RunTime, Start: 0x401000, Limit: 0x402000, Offset: 0x1000}},
		{Binary: symbol.Binary{Kind: symbol.UserJIT}, Mapping: symbol.Mapping{Start: 0x7000, Limit: 0x8000, PID: 9}},
	}, p.Mappings)

	p = read(t, []byte("heap profile: 1: 8 [1: 8] @ heap/2\n1: 8 [1: 8] @ 0x4a1\n"), model.Filter{})
	same(t, "without a memory map", model.Mapping{Mapping: symbol.Mapping{Space: symbol.LinkTime, Limit: math.MaxUint64}}, p.Mappings[p.Locations[0].Mapping])
}
