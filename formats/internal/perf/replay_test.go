package perf

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/formats/internal/model/modeltest"
	"github.com/profsym/profsym/internal/base/limit"
	"github.com/profsym/profsym/symbol"
)

var little = binary.LittleEndian

func TestMappingsFollowProcessesInBothByteOrders(t *testing.T) {
	for _, order := range []binary.ByteOrder{little, binary.BigEndian} {
		s := newScript(order)
		s.mmap(5, 0x1000, 0x1000, "/main")
		s.mmap(5, 0x4000, 0x3000, "/old")
		s.fork(5, 6)
		s.mmap(5, 0x5000, 0x1000, "/new")
		s.sample(5, userMark, 0x5010, 0x4010, 0x6010, 0x7000, 0x7001, 0x1010)
		s.sample(6, userMark, 0x5010, 0x1010)
		p := s.read(t)
		checkStacks(t, p, "new+10 old+f old+200f old+2fff ?+7000 main+f", "old+1010 main+f")
		check(t, "mappings, which a fork shares", len(p.Mappings), 3)
	}
}

func TestRecordsAreSortedAcrossOneRound(t *testing.T) {
	s := newScript(little)
	s.time = 10
	s.sample(5, userMark, 0x1001)
	s.record(68, 0)
	s.time = 5 // another processor's buffer
	s.mmap(5, 0x1000, 0x1000, "/main")
	s.time = 10
	s.sample(5, userMark, 0x1002)
	s.record(68, 0)
	checkStacks(t, s.read(t), "main+1", "main+2")
}

func TestRegionsAgreeWithAnArray(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	trees, arrays := []*region{nil}, [][256]*mapping{{}}
	for i := range 500 {
		from := max(0, i-random.IntN(3))
		start, array := random.Uint64N(230), arrays[from]
		end, m := start+random.Uint64N(25), []*mapping{nil, {}, {}}[i%3]
		for address := start; address < end; address++ {
			array[address] = m
		}
		trees, arrays = append(trees, trees[from].with(start, end, m)), append(arrays, array)
	}
	for i, tree := range trees {
		for address, want := range arrays[i] {
			if r := tree.find(uint64(address)); (r == nil) != (want == nil) || r != nil && r.mapping != want {
				t.Fatalf("version %d is wrong at %d", i, address)
			}
		}
	}
}

func TestKernelAddresses(t *testing.T) {
	const module = uint64(0xffffffffc0000000)
	s := newScript(little)
	s.mmap(-1, kernelText, 0x1000, "[kernel.kallsyms]_text")
	s.mmap(-1, module+0x1000, 0x1000, "/b.ko")
	s.mmap(-1, module, 0x9000, "/a.ko")
	s.sample(0, kernelMark, module+0x1008, module+8, kernelText+0x5000, 0x10)
	p := s.read(t)
	checkStacks(t, p, "b.ko+8 a.ko+7 [kernel.kallsyms]_text+4fff ?+f")
	check(t, "kernel", p.Envs[0].Kernel, symbol.Kernel{Anchor: "_text", AnchorAddress: kernelText, End: kernelText + 0x1000, Modules: []symbol.Module{
		{Name: "/a.ko", Start: module, Size: 0x9000}, {Name: "/b.ko", Start: module + 0x1000, Size: 0x1000},
	}})
}

func TestAnInterruptedKernelCallerIsExact(t *testing.T) {
	s := newScript(little)
	s.mmap(-1, kernelText, 0x1000, "[kernel.kallsyms]_text")
	s.sample(0, kernelMark, kernelText+0x10, kernelText+0x80)
	s.sample(0, kernelMark, kernelText+0x20, kernelText+0x80)
	s.sample(0, kernelMark, kernelText+0x7f)
	p := s.read(t)
	p.Locations[0].Frames = []symbol.Frame{{LinkageName: "asm_sysvec_apic_timer_interrupt"}}
	p.PostProcess()
	const k = "[kernel.kallsyms]_text+"
	checkStacks(t, p, k+"10 "+k+"80", k+"20 "+k+"7f", k+"7f")
}

func TestAReturnAddressThatTheKernelSetUpIsNamedUnmoved(t *testing.T) {
	s := newScript(little)
	s.mmap(5, 0x1000, 0x1000, "/libc")
	s.sample(5, userMark, 0x1001, 0x1100, 0x1200, 0x1300)
	p := s.read(t)
	names := map[uint64]string{0x1100: "__restore_rt", 0x1200: "follows_a_stripped_caller", 0x12ff: "caller", 0x1300: "__start_context"}
	for i := range p.Locations {
		if l := &p.Locations[i]; names[l.Address] != "" {
			l.Frames = []symbol.Frame{{LinkageName: names[l.Address]}}
		}
	}
	p.PostProcess()
	var got []string
	for _, id := range p.Stacks.At(p.Samples[0].Stack) {
		got = append(got, append(p.Locations[id].Frames, symbol.Frame{})[0].LinkageName)
	}
	if want := []string{"", "__restore_rt", "", "caller"}; !slices.Equal(got, want) {
		t.Errorf("the stack is %q, want %q", got, want)
	}
}

func TestAMemfdHoldsABinaryIfItIsMappedPrivately(t *testing.T) {
	const readExecute, shared, private = 5, 1, 2
	for flags, want := range map[uint32]symbol.Kind{shared: symbol.UserJIT, private: symbol.UserFile} {
		s := newScript(little)
		s.sideband(10, inUser, 5, []int32{5, 5}, []uint64{0x1000, 0x1000, 0, 0, 0, 0}, []uint32{readExecute, flags}, "/memfd:x (deleted)")
		s.sample(5, userMark, 0x1001)
		check(t, "kind", s.read(t).Mappings[0].Binary.Kind, want)
	}
}

func TestUnmappedSamplesAreCountedButNotUnmappedCallers(t *testing.T) {
	s := newScript(little)
	s.mmap(5, 0x1000, 0x1000, "/main")
	s.sample(5, userMark, 0x1001, 0x9000)
	s.sample(5, userMark, 0x9000, 0x1001)
	s.sample(5, userMark, 0x9000, 0x1001)
	check(t, "count", noteOf(t, s.read(t), "unmapped-samples").Count, 2)
}

func TestBPFLivesAndLines(t *testing.T) {
	const code = uint64(0xffffffffc0001000)
	s := newScript(little)
	names := []byte("\x00probe.c\x00")
	types := s.pack(uint16(0xeb9f), uint16(1), []uint32{24, 0, 0, 0, uint32(len(names))}, names)
	s.record(80, 0, uint64(26), []uint32{1, 3, uint32(len(types))}, types)
	info := make([]uint32, 44) // struct bpf_prog_info
	info[1], info[32], info[37], info[40], info[42], info[43] = 9, 3, 2, 32, 2, 16
	s.record(80, 0, uint64(25), []uint32{1, 176, 48}, uint64(3<<6), info,
		[]uint32{0, 1, 0, 7<<10 | 2, 4, 1, 0, 8 << 10}, code, code+0x10)
	s.sideband(17, 0, 5, code, uint32(0x100), []uint16{1, 0}, "first")
	s.sideband(18, 0, 5, []uint16{1, 0}, uint32(9), uint64(0))
	s.sample(5, kernelMark, code+0x20)
	s.sideband(17, 0, 5, code+0x10, uint32(0x100), []uint16{1, 0}, "second")
	s.sample(5, kernelMark, code+0x20)
	s.sideband(17, 0, 5, code+0x10, uint32(0x100), []uint16{1, 1}, "second")
	s.sample(5, kernelMark, code+0x20)
	p := s.read(t)
	checkStacks(t, p, "first+20", "second+10", "[kernel.kallsyms]+ffffffffc0001020")
	check(t, "first", p.Mappings[0].Code.Lines, []symbol.CodeLine{
		{Address: code, File: "probe.c", Line: 7, Column: 2}, {Address: code + 0x10, File: "probe.c", Line: 8},
	})
	check(t, "second", p.Mappings[1].Code, &symbol.Code{Name: "second"})
}

func TestDeferredCallchains(t *testing.T) {
	s := newScript(little)
	s.mmap(-1, kernelText, 0x1000, "/k")
	s.mmap(5, 0x1000, 0x1000, "/main")
	s.sample(5, kernelMark, kernelText+1, deferredMark, 77)
	s.sample(6, kernelMark, kernelText+2, deferredMark, 77)
	s.sample(5, userMark, 0x1003)
	s.mmap(5, 0x1000, 0x1000, "/later")
	s.sideband(22, inUser, 5, []uint64{77, 2, 0x1010, 0x1020})
	s.sample(5, kernelMark, kernelText+4, deferredMark, 77)
	p := s.read(t)
	checkStacks(t, p, "k+1 main+10 main+1f", "k+2", "main+3", "k+4 later+10 later+1f")
	check(t, "samples without user frames", noteOf(t, p, "deferred-frames-missing").Count, 1)
}

func TestAGroupIsWeighedByGrowth(t *testing.T) {
	leader := attr{Fields: basicFields | 1<<4, ReadFormat: 1<<0 | 1<<2 | 1<<3}
	member := leader
	member.Config = 2
	s := newScript(little, leader, member, attr{Config: 9, Fields: basicFields})
	for i, totals := range [][2]uint64{{100, 3}, {250, 3}, {300, 10}} {
		s.record(9, inUser, []uint64{1, 0x1000, 0, uint64(i + 1), 1, 2, 999, totals[0], 1, totals[1], 2, 0})
	}
	p := s.read(t)
	check(t, "columns", p.Columns, []model.ValueType{
		{Name: "samples", Unit: "count"},
		{Name: "cpu-clock_sample", Unit: "count"}, {Name: "cpu-clock_event", Unit: "nanoseconds"},
		{Name: "page-faults_sample", Unit: "count"}, {Name: "page-faults_event", Unit: "count"},
		{Name: "cpu-clock", Unit: "nanoseconds"}, {Name: "cpu", Unit: "nanoseconds"}, {Name: "page-faults", Unit: "count"},
	})
	check(t, "samples", p.Samples, []model.Sample{{Values: []int64{3, 3, 300, 2, 10, 300, 300, 10}}})
}

func TestTheCgroupLiesBehindAllOtherFields(t *testing.T) {
	const fields = (1<<20-1)&^(1<<4) | 1<<21 // all up to PHYS_ADDR but READ, and CGROUP
	s := newScript(little, attr{Fields: fields, BranchFormat: 1<<17 | 1<<11, UserRegs: 3, InterruptRegs: 7})
	s.record(19, 0, uint64(42), "/web", make([]uint64, 6))
	s.record(9, inUser, []uint64{1, 0x1000, 5<<32 | 5, 99, 0, 1, 0, 3, 10, 0}, []uint32{4, 0},
		[]uint64{1, 0, 0, 0, 0}, []uint64{2, 0, 0}, []uint64{8, 0, 8}, []uint64{0, 0, 0}, []uint64{2, 0, 0, 0}, []uint64{0, 42})
	p := s.read(t)
	check(t, "tasks", p.Tasks, []model.Task{{PID: 5, TID: 5, Labels: []model.Label{{Key: "cgroup", Text: "/web"}}}})
	check(t, "ticks", timelineOf(t, p), []model.TimedSample{{Time: 99, CPU: 3, Period: 10}})
	check(t, "stacks of an unknown machine", noteOf(t, p, "foreign-stacks").Count, 1)
}

func TestFilters(t *testing.T) {
	s := newScript(little)
	s.comm(5, "a")
	s.fork(5, 6)
	s.sample(5, userMark, 1)
	s.sample(6, userMark, 2)
	s.comm(6, "b")
	s.sample(6, userMark, 3)
	s.sample(5, userMark, 4)
	for want, filter := range map[string]model.Filter{
		"?+2 ?+3":     {PIDs: []int{6}},
		"?+1 ?+4":     {TIDs: []int{5}},
		"?+1 ?+2 ?+4": {Comms: []string{"a"}},
		"?+2":         {Times: []model.TimeRange{{From: 4, To: 5}}},
		"?+3 ?+4":     {Times: []model.TimeRange{{Relative: true, FromFraction: 0.5, ToFraction: 1}}},
	} {
		options := modeltest.ReadOptions()
		options.Filter = filter
		checkStacks(t, read(t, s.data, options), strings.Fields(want)...)
	}
	options := modeltest.ReadOptions()
	options.Filter.PIDs = []int{7}
	if note := noteOf(t, read(t, s.data, options), "nothing-selected"); !strings.Contains(note.Text, "the 4 samples") {
		t.Error(note.Text)
	}
}

func TestWhatIsSkippedIsCounted(t *testing.T) {
	s := newScript(little)
	s.record(71, 0, uint64(5), make([]uint64, 4))
	s.data = append(s.data, "trace"...)
	s.record(500, 0, uint8(1))
	s.sideband(2, 0, 5, uint64(1), uint64(7))
	s.record(13, 0, uint64(7), make([]uint64, 3)) // perf's sum of the same
	s.sample(5, userMark, 1)
	p := s.read(t)
	checkStacks(t, p, "?+1")
	for code, want := range map[string]int64{"aux-data": 5, "unknown-records": 1, "lost-samples": 7} {
		check(t, code, noteOf(t, p, code).Count, want)
	}
}

func TestCompressedRecordsMayBeCutAnywhere(t *testing.T) {
	s, inner := newScript(little), &script{order: little}
	var packed bytes.Buffer
	encoder, _ := zstd.NewWriter(&packed)
	inner.mmap(5, 0x1000, 0x1000, "/main")
	inner.sample(5, userMark, 0x1001)
	inner.sample(5, userMark, 0x1002)
	for block := range slices.Chunk(inner.data, 50) {
		if _, err := encoder.Write(block); errors.Join(err, encoder.Flush()) != nil {
			t.Fatal("cannot compress")
		}
	}
	for piece := range slices.Chunk(packed.Bytes(), 14) {
		half := len(piece) / 2
		s.record(81, 0, piece[:half])
		s.record(83, 0, uint64(len(piece)-half), piece[half:], uint8(0))
		s.record(68, 0)
	}
	p := s.read(t)
	checkStacks(t, p, "main+1", "main+2")
	check(t, "notes", p.Notes, nil)

	_, err := Read(t.Context(), modeltest.Input(t, s.data), model.ReadOptions{MaxDecompressed: 60})
	if tooLarge := new(limit.SizeError); !errors.As(err, &tooLarge) {
		t.Errorf("over the limit: %v", err)
	}
}

func TestJITTimesAreThoseOfLoads(t *testing.T) {
	dump := (&script{order: little}).pack([]uint32{0x4A695444, 1, 40, 62, 0, 5}, []uint64{0, 0})
	for _, time := range []uint64{10, 20, 1000} {
		load := (&script{order: little}).pack([]uint32{0, 72}, time, []uint32{5, 5}, []uint64{0x1000, 0x1000, 8, time}, "f", uint64(0))
		dump = append(dump, load...)
	}
	options := withJITFiles(t, map[string]string{"jit-5.dump": string(dump)})
	for flags, want := range map[uint64][]uint64{1 << 25: {1, 10, 20}, 0: {0}} {
		s := newScript(little, attr{Fields: basicFields, Flags: flags, Clock: 1})
		s.mmap(5, 0x9000, 0x1000, "/run/jit-5.dump")
		s.mmap(5, 0x1000, 0x1000, "//anon")
		for range 30 {
			s.sample(5, userMark, 0x1001)
		}
		p := read(t, s.data, options)
		var times []uint64
		for _, l := range p.Locations {
			times = append(times, l.Time)
		}
		check(t, "times", times, want)
		check(t, "dump", p.Mappings[0].JITDump, "/run/jit-5.dump")
		check(t, "a note on the clock", len(p.Notes) == 1, flags == 0)
	}
}

func TestBadRecordsAreRefusedWithTheirPlace(t *testing.T) {
	for want, damage := range map[string]func(*script){
		"offset 0x88: impossible record size 4":              func(s *script) { s.data = append(s.data, 9, 0, 0, 0, 0, 0, 4, 0) },
		"offset 0x88: record of type 9: data ends too early": func(s *script) { s.record(9, inUser, []uint64{1, 0, 0, 1, 1, 1 << 61}) },
	} {
		s := newScript(little)
		damage(s)
		if _, err := Read(t.Context(), modeltest.Input(t, s.data), modeltest.ReadOptions()); err == nil || err.Error() != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
