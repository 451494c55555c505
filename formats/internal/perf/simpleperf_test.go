package perf

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/formats/internal/model/modeltest"
	"github.com/profsym/profsym/internal/base/testenv"
	"github.com/profsym/profsym/symbol"
)

// savedNames returns each sample's stack by the names that reading alone has found.
func savedNames(t *testing.T, p *model.Profile) (stacks []string) {
	for _, timed := range timelineOf(t, p) {
		var names []string
		for _, id := range p.Stacks.At(timed.Stack) {
			frames := append(slices.Clone(p.Locations[id].Frames), symbol.Frame{})
			names = append(names, cmp.Or(frames[0].LinkageName, "?"))
		}
		stacks = append(stacks, strings.Join(names, " "))
	}
	return stacks
}

func sumOf(t *testing.T, p *model.Profile, sampleType string) (sum int64) {
	column, err := p.Column(model.WriteOptions{SampleType: sampleType})
	if err != nil {
		t.Fatal(err)
	}
	for _, sample := range p.Samples {
		sum += sample.Value(column)
	}
	return sum
}

func TestSimpleperf(t *testing.T) {
	p := read(t, testenv.Read(t, "android/current.data"), modeltest.ReadOptions())
	// The caller in a.b.a is that method's first byte, so moving it back again would lose its name.
	check(t, "stacks", savedNames(t, p), []string{
		"_Z5priceii a.a.a a.b.a", "touch_read el0_svc _Z5priceii a.a.a a.b.a", "schedule ? a.a.a a.b.a", "a.a.b a.b.a", "script",
	})
	check(t, "events", p.Events, []string{"cpu-clock", "sched:sched_switch"})
	check(t, "time off CPU, and by default", []int64{sumOf(t, p, "off_cpu"), sumOf(t, p, "")}, []int64{5000, 9000})
	check(t, "lost samples", noteOf(t, p, "lost-samples").Count, 3)
	check(t, "the kernel's anchor", p.Envs[0].Kernel.AnchorAddress, 0xffffff8000100000)

	const apk = "/data/app/~~Zm9v/com.example.shop-YmFy/base.apk"
	check(t, "binaries", []symbol.Binary{p.Mappings[0].Binary, p.Mappings[1].Binary, p.Mappings[2].Binary}, []symbol.Binary{
		{Name: apk + "!/lib/arm64-v8a/libshop.so", BuildID: "0102030405060708090a0b0c0d0e0f1011121314"},
		{Name: "[JIT app cache]", Kind: symbol.UserJIT},
		{Name: apk + "!/classes.dex"},
	})
	check(t, "the library's offset", p.Mappings[0].Offset-p.Mappings[0].StartOffset, 0x5000)
	check(t, "which need no file", []bool{p.Locations[0].Fixed, p.Locations[1].Fixed, p.Locations[2].Fixed}, []bool{false, true, true})
}

func TestOldSimpleperf(t *testing.T) {
	p := read(t, testenv.Read(t, "android/old.data"), modeltest.ReadOptions())
	check(t, "stacks", savedNames(t, p), []string{"schedule el0_svc nanosleep", "touch_read ? ?"})
	check(t, "events", p.Events, []string{"cpu-clock", "sched:sched_switch"})
	check(t, "time until the next sample", sumOf(t, p, "off_cpu"), 4000)
}

// lbrScript is a capture of --call-graph lbr on a processor with two records.
func lbrScript() *script {
	const branchStack, callStack, hardwareIndex = 1 << 11, 1 << 11, 1 << 17
	s := newScript(little, attr{Fields: basicFields | branchStack, BranchFormat: callStack | hardwareIndex})
	s.record(80, 0, uint64(28), []uint32{1, 16}, "branches", uint32(8), "2")
	s.mmap(-1, kernelText, 0x1000, "[kernel.kallsyms]_text")
	s.mmap(5, 0x1000, 0x1000, "/main")
	sample := func(mode uint16, chain []uint64, calls ...[3]uint64) {
		s.time++
		s.record(9, mode, uint64(1), chain[1], []int32{5, 5}, s.time, uint64(10), uint64(len(chain)), chain, uint64(len(calls)), uint64(7), calls)
	}
	inner, outer := [3]uint64{0x1200, 0x1100}, [3]uint64{0x1300, 0x11f0}
	sample(inUser, []uint64{userMark, 0x1110, 0xbad}, inner, outer)
	sample(inUser, []uint64{userMark, 0x1110, 0xbad})
	sample(inKernel, []uint64{kernelMark, kernelText + 8, userMark, 0x1110, 0xbad}, inner)
	sample(inKernel, []uint64{kernelMark, kernelText + 8, deferredMark, 77}, inner)
	sample(inKernel, []uint64{kernelMark, kernelText + 8}, inner)
	skidded := []uint64{kernelMark, kernelText + 8, userMark, 0x1500}
	s.record(9, inUser, uint64(1), uint64(0x1120), []int32{5, 5}, s.time+1, uint64(10), uint64(len(skidded)), skidded, uint64(1), uint64(7), inner)
	return s
}

func TestLBRCallStacks(t *testing.T) {
	p := lbrScript().read(t)
	const kernel = "[kernel.kallsyms]_text+8"
	checkStacks(t, p, "main+110 main+200 main+300", "main+110", kernel+" main+110 main+200", kernel+" main+100 main+200", kernel, "main+120 main+200")
	check(t, "full stacks", noteOf(t, p, "cut-stacks-lbr").Count, 1)
	check(t, "callers are calls", p.UserCallersAreCalls, true)
}

func FuzzSimpleperfAndLBR(f *testing.F) {
	f.Add(testenv.Read(f, "android/current.data"))
	f.Add(testenv.Read(f, "android/old.data"))
	f.Add(lbrScript().data)
	fuzzRead(f)
}
