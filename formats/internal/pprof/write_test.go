package pprof

import (
	"bytes"
	"compress/gzip"
	"io"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/formats/internal/model/modeltest"
	"github.com/profsym/profsym/internal/base/testenv"
	"github.com/profsym/profsym/symbol"
)

// gunzip reads one gzip member only, as some readers of profiles do.
func gunzip(t testing.TB, data []byte) []byte {
	t.Helper()
	r, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		t.Fatal(err)
	}
	r.Multistream(false)
	plain, err := io.ReadAll(r)
	if err != nil {
		t.Fatal(err)
	}
	return plain
}

func convert(t testing.TB, p *model.Profile, options model.WriteOptions) (*profile.Profile, []byte) {
	t.Helper()
	var out bytes.Buffer
	if err := Write(&out, p, options); err != nil {
		t.Fatal(err)
	}
	parsed, err := profile.ParseData(gunzip(t, out.Bytes()))
	if err != nil {
		t.Fatal(err)
	}
	return parsed, out.Bytes()
}

func stackValues(p *profile.Profile) map[string][2]int64 {
	values := map[string][2]int64{}
	for _, s := range p.Sample {
		names := slices.Clone(s.Label["comm"])
		for _, l := range slices.Backward(s.Location) {
			if len(l.Line) == 0 {
				names = append(names, "["+filepath.Base(l.Mapping.File)+"]")
			}
			for _, line := range slices.Backward(l.Line) {
				names = append(names, line.Function.Name)
			}
		}
		key := strings.Join(names, ";")
		values[key] = [2]int64{values[key][0] + s.Value[0], values[key][1] + s.Value[1]}
	}
	return values
}

func TestEachStackKeepsItsWeight(t *testing.T) {
	for seed := range uint64(50) {
		p, want := modeltest.RandomStacks(seed)
		options := modeltest.WriteOptions(t)
		written, data := convert(t, p, options)
		same(t, "written", want, stackValues(written))
		reread := read(t, gunzip(t, data), model.Filter{})
		same(t, "read and written as it was", want, stackValues(writeOwn(t, reread, options)))
		written, _ = convert(t, reread, options)
		same(t, "read and converted", want, stackValues(written))
	}
}

func TestWriteMergesAndLeavesOut(t *testing.T) {
	s := modeltest.NewStacker()
	mapping := func(kind symbol.Kind, name string, pid int) model.MappingID {
		return s.Mapping(model.Mapping{Binary: symbol.Binary{Kind: kind, Name: name}, Mapping: symbol.Mapping{Start: 0x1000, Limit: 0x2000, PID: pid}})
	}
	jit := func(time uint64, name string) model.LocationID {
		return s.NewLocation(model.Location{Mapping: mapping(symbol.UserJIT, "//anon", 1), Address: 0x1030, Time: time, Frames: []symbol.Frame{{LinkageName: name}}})
	}
	s.Location(mapping(symbol.UserFile, "/bin/unused", 1), 0x1000, 0)
	stack := []model.LocationID{
		s.Location(mapping(symbol.UserFile, "/lib/libc.so.6", 1), 0x1010, 0), s.Location(mapping(symbol.UserFile, "/lib/libc.so.6", 2), 0x1010, 0),
		jit(1, "old"), jit(2, "old"), jit(3, "new"), s.Location(mapping(symbol.UserFile, "/bin/app", 1), 0x1020, 0),
	}
	s.Values(s.Stacks.Intern(stack), s.Task(model.Task{PID: 1, TID: 2, Comm: "worker", Process: "app", Labels: []model.Label{{Key: "cpu"}, {Key: "cgroup", Text: "/web"}}}))[0]++

	got, _ := convert(t, s.Profile, modeltest.WriteOptions(t))
	same(t, "mappings and locations", []int{3, 4}, []int{len(got.Mapping), len(got.Location)})
	same(t, "first mapping", "/bin/app", got.Mapping[0].File)
	same(t, "numbers", map[string][]int64{"pid": {1}, "tid": {2}, "cpu": {0}}, got.Sample[0].NumLabel)
	same(t, "texts", map[string][]string{"comm": {"worker"}, "process": {"app"}, "cgroup": {"/web"}}, got.Sample[0].Label)
	for _, m := range got.Mapping {
		same(t, "has_functions of "+m.File, m.File == "//anon", m.HasFunctions)
	}
}

func TestOutputCanBeSymbolizedLater(t *testing.T) {
	const text = 0xffffffff9a000000
	s := modeltest.NewStacker()
	s.Envs[0] = symbol.Environment{OSRelease: "6.1.0-9", Arch: "aarch64", Kernel: symbol.Kernel{BuildID: "cc", Anchor: "_text", AnchorAddress: text, End: text + 0x21}}
	at := func(binary symbol.Binary, m symbol.Mapping, address uint64) model.LocationID {
		return s.Location(s.Mapping(model.Mapping{Binary: binary, Mapping: m}), address, 0)
	}
	s.Values(s.Stacks.Intern([]model.LocationID{
		at(symbol.Binary{Kind: symbol.KernelImage, Name: "/kernel"}, symbol.Mapping{}, text+0x40),
		// File offset 0x1234 of a library that begins at 0x8000 in an archive, with code linked at its offset plus 0x1000.
		at(symbol.Binary{Name: "a.apk!b.so"}, symbol.Mapping{Space: symbol.RelativePC, Start: 0x70000, Limit: 0x80000, Offset: 0x9000, StartOffset: 0x8000, LoadBias: 0x1000}, 0x2234),
		at(symbol.Binary{Name: "c.so"}, symbol.Mapping{Space: symbol.LinkTime, Start: 5, Limit: 6}, 0x99),
	}), s.Task(model.Task{}))[0]++

	_, data := convert(t, s.Profile, modeltest.WriteOptions(t))
	p := read(t, gunzip(t, data), model.Filter{})
	same(t, "machine", s.Envs, p.Envs)
	var addresses []uint64
	for _, id := range p.Stacks.At(0) {
		l := p.Locations[id]
		if m := p.Mappings[l.Mapping]; m.Binary.Kind == symbol.UserFile && m.Space == symbol.RunTime {
			l.Address += m.Offset - m.Start
		}
		addresses = append(addresses, l.Address)
	}
	same(t, "kernel address, file offset, link-time address", []uint64{text + 0x40, 0x1234, 0x99}, addresses)
}

func TestSameBytesOnAnyNumberOfCores(t *testing.T) {
	p := modeltest.LargeStacks(10_000)
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	_, one := convert(t, p, modeltest.WriteOptions(t))
	runtime.GOMAXPROCS(4)
	if _, four := convert(t, p, modeltest.WriteOptions(t)); !bytes.Equal(one, four) || len(gunzip(t, one)) < 3*gzipPiece {
		t.Error("the output differs, or is too small to tell")
	}
}

func goTool(t *testing.T, profile []byte, args ...string) string {
	t.Helper()
	path := testenv.Write(t, filepath.Join(t.TempDir(), "cpu.pb.gz"), profile)
	command := exec.CommandContext(t.Context(), testenv.Tool(t, "go"), slices.Concat([]string{"tool"}, args, []string{path})...)
	out, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return string(out)
}

func TestPprofLeavesOurNamesAlone(t *testing.T) {
	names := []string{"ns::run(int, char)", "j:JS:*draw <anonymous> (app.js)", "main.(*List[go.shape.int]).Push", "_ZN2ns4leafEv"}
	s := modeltest.NewStacker()
	s.Add("app", names, 1, 1)
	options := modeltest.WriteOptions(t)
	options.Demangle = symbol.DemangleNone
	_, data := convert(t, s.Profile, options)
	out := goTool(t, data, "pprof", "-top")
	for _, name := range names {
		if !strings.Contains(out, " "+strings.TrimPrefix(name, "j:")+"\n") || strings.Contains(out, "ymbolization") {
			t.Fatalf("pprof changed %s or symbolized again:\n%s", name, out)
		}
	}
}

// preprofile is the step of go build -pgo that reads the profile.
func TestGoFindsCallSitesForPGO(t *testing.T) {
	s := modeltest.NewStacker()
	s.Add("app", []string{"main.main@14", "main.work@3"}, 7, 7000)
	for i := range s.Locations {
		s.Locations[i].Frames[0].StartLine = s.Locations[i].Frames[0].Line - 2
	}
	_, data := convert(t, s.Profile, modeltest.WriteOptions(t))
	if out := goTool(t, data, "preprofile", "-i"); !strings.Contains(out, "main.main\nmain.work\n2 7\n") {
		t.Errorf("no call at line offset 2 with weight 7:\n%s", out)
	}
}

func BenchmarkWrite(b *testing.B) {
	p := modeltest.LargeStacks(200_000)
	for b.Loop() {
		if err := Write(io.Discard, p, modeltest.WriteOptions(b)); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkReadAndWriteOwn(b *testing.B) {
	named, bare := modeltest.LargeStacks(20_000), modeltest.LargeStacks(20_000)
	frames := map[uint64][]symbol.Frame{}
	for i, l := range named.Locations {
		frames[l.Address], bare.Locations[i].Frames = l.Frames, nil
	}
	_, data := convert(b, bare, modeltest.WriteOptions(b))
	data = gunzip(b, data)
	for b.Loop() {
		p := read(b, data, model.Filter{})
		for i := range p.Locations {
			p.Locations[i].Frames, p.Locations[i].Resolved = frames[p.Locations[i].Address], true
		}
		if err := p.WriteOwn(io.Discard, modeltest.WriteOptions(b)); err != nil {
			b.Fatal(err)
		}
	}
}

func TestConversionKeepsWhatTellsFunctionsApart(t *testing.T) {
	frames := []symbol.Frame{
		{LinkageName: "helper", File: "a.c", Line: 5, StartLine: 3},
		{LinkageName: "helper", File: "a.c", Line: 9, StartLine: 8},
		{LinkageName: "helper", File: "b.c", Line: 5, StartLine: 3},
		{LinkageName: "step", Function: "step", QualifiedName: "left::step", File: "c.cc", Line: 2},
		{LinkageName: "step", Function: "step", QualifiedName: "right::step", File: "c.cc", Line: 2},
		{LinkageName: "_Z1fi", File: "c.cc", Line: 7},
		{LinkageName: "_Z1fd", File: "c.cc", Line: 7},
		{LinkageName: "helper", StartFile: "d.c"},
		{LinkageName: "helper", StartFile: "e.c"},
	}
	s := modeltest.NewStacker()
	s.Pruning = model.Pruning{DropFrames: "malloc|free", KeepFrames: "free"}
	var stack []model.LocationID
	for i, frame := range frames {
		binary := symbol.Binary{Name: "/bin/app"}
		if frame.File == "" {
			binary.Name = "/lib/symbols-only.so"
		}
		mapping := s.Mapping(model.Mapping{Binary: binary, Mapping: symbol.Mapping{Start: 1, Limit: 99}})
		stack = append(stack, s.NewLocation(model.Location{Mapping: mapping, Address: uint64(1 + i), Frames: frames[i : i+1]}))
	}
	s.Values(s.Stacks.Intern(stack), s.Task(model.Task{}))[0]++

	parsed, data := convert(t, s.Profile, modeltest.WriteOptions(t))
	same(t, "function records", len(frames), len(parsed.Function))
	qualified := parsed.Sample[0].Location[3].Line[0].Function
	same(t, "name and system_name", []string{"left::step", "step"}, []string{qualified.Name, qualified.SystemName})
	same(t, "patterns", s.Pruning, model.Pruning{DropFrames: parsed.DropFrames, KeepFrames: parsed.KeepFrames})

	back := read(t, gunzip(t, data), model.Filter{})
	var got []symbol.Frame
	for _, id := range back.Stacks.At(0) {
		got = append(got, back.Locations[id].Frames...)
	}
	same(t, "frames read back", frames, got)
	same(t, "patterns read back", s.Pruning, back.Pruning)
}
