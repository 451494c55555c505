package perf

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	runtimepprof "runtime/pprof"
	"slices"
	"strings"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/formats/internal/model/modeltest"
	"github.com/profsym/profsym/formats/internal/perfetto"
	"github.com/profsym/profsym/formats/internal/perfscript"
	"github.com/profsym/profsym/formats/internal/pprof"
	"github.com/profsym/profsym/internal/base/testenv"
)

// selfWeights returns a column's totals by leaf address, without those that are 0.
func selfWeights(t *testing.T, p *model.Profile, name string) map[uint64]int64 {
	t.Helper()
	column, err := p.Column(model.WriteOptions{SampleType: name})
	if err != nil {
		t.Fatal(err)
	}
	weights := map[uint64]int64{}
	for _, sample := range p.Samples {
		if value := sample.Value(column); value != 0 {
			weights[p.Locations[p.Stacks.At(sample.Stack)[0]].Address] += value
		}
	}
	return weights
}

func TestTheLeafIsTheIPAndScriptsKeepTheChain(t *testing.T) {
	const k = kernelText
	s := newScript(little)
	s.mmap(-1, k, 0x1000, "/k")
	s.mmap(5, 0x1000, 0x1000, "/main")
	s.sampleAt(0, 5, 0x1001, 1, userMark, 0x1002, 0x1011)
	s.sampleAt(0, 5, k+1, 1, kernelMark, k+2, k+0x11, userMark, 0x1002)
	s.sampleAt(0, 5, 0x1001, 1, kernelMark, k+2, k+0x11, userMark, 0x1002, 0x1011)
	s.sampleAt(0, 5, k+1, 1, userMark, 0x1002, 0x1011)
	s.sampleAt(0, 5, 0x1001, 1, kernelMark, k+2)
	s.sampleAt(0, 5, 0x1001, 1, kernelMark, k+2, deferredMark, 77)
	s.sideband(22, inUser, 5, []uint64{77, 2, 0x1002, 0x1011})
	p := s.read(t)
	checkStacks(t, p, "main+1 main+10", "k+1 k+10 main+2", "main+1 main+10", "k+1 main+2 main+10", "main+1", "main+1 main+10")

	var out bytes.Buffer
	if err := perfscript.Write(&out, p, modeltest.WriteOptions(t)); err != nil {
		t.Fatal(err)
	}
	var chains []string
	for sample := range bytes.SplitSeq(bytes.TrimSpace(out.Bytes()), []byte("\n\n")) {
		var chain []string
		for _, frame := range regexp.MustCompile(`\t *(?:ffffffff810+)?(\w+) \S+ \(.(\w)`).FindAllSubmatch(sample, -1) {
			chain = append(chain, string(frame[2])+string(frame[1]))
		}
		chains = append(chains, fmt.Sprint(chain))
	}
	check(t, "chains", chains, []string{"[m2 m10]", "[k2 k10 m2]", "[k2 k10 m2 m10]", "[m2 m10]", "[k2]", "[k2 m2 m10]"})
}

func TestPeriodsWeighWhereTheyVary(t *testing.T) {
	for period, want := range map[uint64]string{10: "samples", 90: "page-faults"} {
		s := newScript(little, attr{Config: 2, Fields: basicFields})
		s.name(0, "page-faults:u")
		s.sampleAt(0, 5, 1, 10)
		s.sampleAt(0, 5, 2, period)
		p := s.read(t)
		check(t, "default", p.Columns[p.DefaultColumn].Name, want)
		check(t, "periods", selfWeights(t, p, "page-faults"), map[uint64]int64{1: 10, 2: int64(period)})
	}
}

func TestTheKindsOfCoreAreSummed(t *testing.T) {
	const excludeUser = 1 << 4
	atom, core := attr{Size: 104, Config: 8 << 32, Fields: basicFields}, attr{Size: 104, Config: 4 << 32, Fields: basicFields}
	other := core
	other.Flags = excludeUser
	for _, names := range [][]string{nil, {"cpu_atom/cycles/P", "cpu_core/cycles/P", "cpu_core/cycles/k"}} {
		s := newScript(little, atom, core, other)
		for event, name := range names {
			s.name(event, name)
		}
		s.sampleAt(0, 5, 1, 10)
		s.sampleAt(1, 5, 1, 20)
		s.sampleAt(1, 5, 2, 20)
		s.sampleAt(2, 5, 3, 99)
		p := s.read(t)
		check(t, "default", p.Columns[p.DefaultColumn], model.ValueType{Name: "cycles", Unit: "count"})
		check(t, "events", p.Heading(p.DefaultColumn).Events, p.Events[:2])
		check(t, "periods", selfWeights(t, p, ""), map[uint64]int64{1: 30, 2: 20})
		check(t, "samples", selfWeights(t, p, "samples"), map[uint64]int64{1: 2, 2: 1})
	}
}

func TestBareNames(t *testing.T) {
	const hardware, tracepoint, raw = 0, 2, 4
	for _, c := range []struct {
		kind       uint32
		name, want string
	}{
		{hardware, "cycles:ppp", "cycles"},
		{hardware, "cycles/period=1000/u", "cycles"},
		{hardware, "cycles/no-inherit/", "cycles"},
		{hardware, "cpu_core/cycles:ppp/", "cycles"},
		{raw, "cpu/mem-loads,ldlat=30/P", "mem-loads"},
		{raw, "cpu/event=0x3c,umask=0/u", "event=0x3c,umask=0"},
		{raw, "ibs_op//", "ibs_op"},
		{tracepoint, "probe:up", "probe:up"},
		{tracepoint, "sched:sched_wakeup:k", "sched:sched_wakeup"},
		{tracepoint, "probe:take_sample", "probe:take_sample_total"},
	} {
		s := newScript(little, attr{Type: c.kind, Size: 104, Fields: basicFields})
		s.name(0, c.name)
		check(t, c.name, s.read(t).Columns[3].Name, c.want)
	}
}

func TestSwitchRecordsGiveTheTimeOffCPU(t *testing.T) {
	const switchOut = 1 << 13
	for _, kind := range []uint32{14, 15, 0} {
		s := newScript(little, attr{Config: 3, Fields: basicFields})
		wait := func(pid int32, ip, length uint64) {
			s.sampleAt(0, pid, ip, 1)
			if kind != 0 {
				s.sideband(kind, switchOut, pid)
			}
			if kind != 0 && length != 0 {
				s.time += length - 1
				s.sideband(kind, 0, pid)
			}
		}
		wait(5, 1, 900)
		wait(0, 3, 50) // the idle task
		wait(5, 4, 0)  // its end is lost
		for range waitBatch + 5 {
			wait(5, 2, 10)
		}
		p := s.read(t)
		if kind == 0 {
			check(t, "heading", p.Heading(p.DefaultColumn).Description[:17], "switches, counted")
			continue
		}
		check(t, "default", p.Columns[p.DefaultColumn], model.ValueType{Name: "off_cpu", Unit: "nanoseconds"})
		check(t, "waits", selfWeights(t, p, ""), map[uint64]int64{1: 900, 2: 10 * (waitBatch + 5)})
		check(t, "duration", uint64(p.Duration), s.time-1)
		check(t, "unfinished", noteOf(t, p, "unfinished-waits").Count, 1)
	}
}

// schedSwitches returns a capture of one thread, or of all if that is -1. A switch is its time and two threads.
func schedSwitches(t *testing.T, thread int64, switches ...[3]int32) *model.Profile {
	t.Helper()
	const format = "name: sched_switch\nID: 7\nformat:\n" +
		"\tfield:pid_t prev_pid;\toffset:4;\tsize:4;\n\tfield:pid_t next_pid;\toffset:8;\tsize:4;\n"
	s := newScript(little, attr{Type: 2, Size: 104, Config: 7, Period: 1, Fields: basicFields | 1<<10})
	tracing := s.pack([]byte("\x17\x08Dtracing0.6\x00\x00\x08"), uint32(4096),
		[]byte("header_page\x00"), uint64(0), []byte("header_event\x00"), uint64(0),
		[]uint32{0, 1}, []byte("sched\x00"), uint32(1), uint64(len(format)), []byte(format))
	s.record(66, 0, uint32(len(tracing)), uint32(0))
	s.data = append(s.data, tracing...)
	s.record(73, 0, uint64(1), thread, [16]byte{})
	for _, at := range switches {
		time, prev, next := uint64(at[0]), at[1], at[2]
		// The tracepoint's numbers are those of another PID namespace.
		s.record(9, inUser, uint64(1), uint64(prev), prev, prev, time, []uint64{1, 0}, []int32{12, 0, prev + 100, next + 100})
	}
	return s.read(t)
}

func TestALaterSchedSwitchEndsAWaitInASystemWideCapture(t *testing.T) {
	for thread, want := range map[int64]map[uint64]int64{-1: {5: 1000, 6: 30}, 5: {5: 2, 6: 2}} {
		p := schedSwitches(t, thread, [][3]int32{{100, 5, 6}, {1100, 6, 5}, {1130, 5, 6}, {1130, 6, 5}}...)
		check(t, "events", p.Events, []string{"sched:sched_switch"})
		check(t, "weights", selfWeights(t, p, ""), want)
	}
}

func TestAFilteredSchedSwitchIsCounted(t *testing.T) {
	for name, c := range map[string]struct {
		switches [][3]int32
		want     map[uint64]int64
	}{
		"no resume":    {[][3]int32{{100, 5, 9}, {200, 5, 9}, {300, 5, 9}}, map[uint64]int64{5: 3}},
		"one switch":   {[][3]int32{{100, 5, 9}}, map[uint64]int64{5: 1}},
		"some resumes": {[][3]int32{{100, 5, 9}, {110, 6, 5}, {120, 5, 9}, {900, 5, 9}, {990, 6, 9}}, map[uint64]int64{5: 3, 6: 2}},
	} {
		p := schedSwitches(t, -1, c.switches...)
		check(t, name, selfWeights(t, p, ""), c.want)
		check(t, name, strings.HasPrefix(p.Heading(p.DefaultColumn).Description, "switches, counted"), true)
	}
}

func TestSamplesCountsTheEventOfCPUTime(t *testing.T) {
	faults := attr{Config: 2, Fields: basicFields}
	for name, event := range map[string]attr{"cpu-clock:u": {Fields: basicFields}, "cycles:P": {Size: 104, Fields: basicFields}} {
		s := newScript(little, faults, event)
		s.name(1, name)
		s.sampleAt(0, 5, 1, 1)
		s.sampleAt(1, 5, 2, 50)
		s.sampleAt(1, 5, 2, 50)
		direct := s.read(t)
		for _, p := range []*model.Profile{direct, throughTrace(t, direct, nil)} {
			check(t, name+": samples", columnSum(t, p, "samples"), 2)
			check(t, name+": the default is the first event", p.Heading(p.DefaultColumn).Events, []string{"page-faults"})
			check(t, name+": the report counts what the views show", p.CountColumns, nil)
		}
	}
}

func columnSum(t *testing.T, p *model.Profile, name string) (sum int64) {
	t.Helper()
	for _, weight := range selfWeights(t, p, name) {
		sum += weight
	}
	return sum
}

// throughTrace writes a profile as a Perfetto trace and reads that.
func throughTrace(t *testing.T, p *model.Profile, leftOut func(model.Note)) *model.Profile {
	t.Helper()
	var out bytes.Buffer
	options := modeltest.WriteOptions(t)
	if leftOut != nil {
		options.LeftOut = leftOut
	}
	if err := perfetto.Write(&out, p, options); err != nil {
		t.Fatal(err)
	}
	back, err := perfetto.Read(t.Context(), modeltest.Input(t, out.Bytes()), modeltest.ReadOptions())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = back.Close() })
	return back
}

func TestWeightsSurviveATrace(t *testing.T) {
	nanoseconds := func(name string) model.ValueType { return model.ValueType{Name: name, Unit: "nanoseconds"} }
	for _, c := range []struct {
		events  []string
		periods [2]uint64
		want    model.ValueType
		sum     int64
	}{
		{[]string{"page-faults:u"}, [2]uint64{10, 90}, model.ValueType{Name: "page-faults:u_event", Unit: "count"}, 100},
		{[]string{"page-faults:u"}, [2]uint64{10, 10}, model.ValueType{Name: "samples", Unit: "count"}, 2},
		{[]string{"cpu-clock:ppp"}, [2]uint64{10, 90}, nanoseconds("cpu"), 100},
		{[]string{"task-clock/freq=99/u"}, [2]uint64{10, 90}, nanoseconds("cpu"), 100},
		{[]string{"offcpu-time"}, [2]uint64{10, 10}, nanoseconds("off_cpu"), 20},
		{[]string{"cpu_atom/cycles/P", "cpu_core/cycles/P"}, [2]uint64{10, 90}, model.ValueType{Name: "cycles", Unit: "count"}, 100},
	} {
		s := newScript(little, slices.Repeat([]attr{{Config: 2, Fields: basicFields}}, len(c.events))...)
		for event, name := range c.events {
			s.name(event, name)
		}
		s.sampleAt(0, 5, 1, c.periods[0])
		s.sampleAt(len(c.events)-1, 5, 2, c.periods[1])
		p := throughTrace(t, s.read(t), nil)
		check(t, "default", p.Columns[p.DefaultColumn], c.want)
		check(t, "events", p.Heading(p.DefaultColumn).Events, c.events)
		check(t, "sum", columnSum(t, p, ""), c.sum)
		check(t, "samples", columnSum(t, p, "samples"), 2)
		if c.want.Name == "cpu" {
			check(t, "period type", p.PeriodType, c.want)
			check(t, "period", p.Period, 50)
		}
	}
}

func TestATraceSaysThatItLacksTheTimeOffCPU(t *testing.T) {
	var notes []model.Note
	p := throughTrace(t, schedSwitches(t, -1, [][3]int32{{100, 5, 6}, {1100, 6, 5}}...), func(n model.Note) { notes = append(notes, n) })
	check(t, "a note", len(notes) == 1 && strings.Contains(notes[0].Text, "time off CPU"), true)
	check(t, "heading", p.Heading(p.DefaultColumn).Description, "switches, counted")
}

func TestHeadingsSurvivePprof(t *testing.T) {
	p := schedSwitches(t, -1, [][3]int32{{100, 5, 6}, {1100, 6, 5}}...)
	var out bytes.Buffer
	if err := pprof.Write(&out, p, modeltest.WriteOptions(t)); err != nil {
		t.Fatal(err)
	}
	theirs, err := profile.Parse(&out)
	if err != nil {
		t.Fatal(err)
	}
	out.Reset()
	if err := theirs.WriteUncompressed(&out); err != nil {
		t.Fatal(err)
	}
	back, err := pprof.Read(t.Context(), modeltest.Input(t, out.Bytes()), modeltest.ReadOptions())
	if err != nil {
		t.Fatal(err)
	}
	check(t, "default", back.Heading(back.DefaultColumn), model.Heading{Description: "time off CPU", Events: []string{"sched:sched_switch"}})
	check(t, "all", back.Headings, p.Headings)
}

func TestOffCPUSamplesLieInTheirRawData(t *testing.T) {
	s := newScript(little, attr{Config: 10, Fields: basicFields&^(1<<5) | 1<<10})
	s.name(0, "offcpu-time")
	s.mmap(5, 0x1000, 0x1000, "/main")
	s.record(9, inKernel, []uint64{1, kernelText, 0, 9, 1}, []uint32{60, 5, 6}, []uint64{3000, 3, userMark, 0x1001, 0x1011, 0}, uint32(0))
	p := s.read(t)
	checkStacks(t, p, "main+1 main+10")
	check(t, "tasks", p.Tasks, []model.Task{{PID: 5, TID: 6}})
	check(t, "default", p.Columns[p.DefaultColumn], model.ValueType{Name: "off_cpu", Unit: "nanoseconds"})
	check(t, "weights", selfWeights(t, p, ""), map[uint64]int64{0x1001: 3000})
}

func TestGoToolPprofMergesClocksWithGosOwnProfile(t *testing.T) {
	var own bytes.Buffer
	if err := runtimepprof.StartCPUProfile(&own); err != nil {
		t.Skip("the test is itself being profiled")
	}
	runtimepprof.StopCPUProfile()
	folder := t.TempDir()
	merged := filepath.Join(folder, "merged")
	args := []string{"tool", "pprof", "-symbolize=none", "-proto", "-output", merged}
	for i, name := range []string{"cpu-clock", "cpu-clock:u", "task-clock:ppp"} {
		s := newScript(little, attr{Config: uint64(i / 2), Fields: basicFields})
		s.name(0, name)
		s.sampleAt(0, 5, 1, 100)
		var out bytes.Buffer
		if err := pprof.Write(&out, s.read(t), modeltest.WriteOptions(t)); err != nil {
			t.Fatal(err)
		}
		args = append(args, testenv.Write(t, filepath.Join(folder, fmt.Sprint(i)), out.Bytes()))
	}
	args = append(args, testenv.Write(t, filepath.Join(folder, "own"), own.Bytes()))
	if out, err := exec.Command(testenv.Tool(t, "go"), args...).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	data, err := os.ReadFile(merged)
	if err != nil {
		t.Fatal(err)
	}
	p, err := profile.ParseData(data)
	if err != nil {
		t.Fatal(err)
	}
	ours := slices.IndexFunc(p.Sample, func(s *profile.Sample) bool { return s.Location[0].Address == 1 })
	if ours < 0 {
		t.Fatalf("our samples are missing:\n%v", p)
	}
	check(t, "types", []string{p.SampleType[0].Type, p.SampleType[1].Type}, []string{"samples", "cpu"})
	check(t, "values", p.Sample[ours].Value, []int64{3, 300})
}
