package perfetto

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/formats/internal/model/modeltest"
	"github.com/profsym/profsym/internal/base/limit"
	"github.com/profsym/profsym/symbol"
)

func TestRecognize(t *testing.T) {
	long := pkt(10, 1, 33, strings.Repeat("config ", 2000))
	for name, c := range map[string]struct {
		head []byte
		want bool
	}{
		"trace":              {start(1, "a"), true},
		"long first packet":  {long[:4096], true},
		"cut inside a tag":   {pkt(10, 1, 133, "x")[:5], true},
		"empty first packet": {join(pkt(), start(1, "a")), true},
		"compressed":         {deflated(start(1, "a")), true},
		"padded length":      {[]byte{0x0a, 0x82, 0x80, 0x80, 0x00, 0x50, 0x01}, true},
		"pprof":              {m(1, m(1, 1, 2, 2), 6, ""), false},
		"pprof, empty type":  {m(1, m(), 6, "", 6, "samples"), false},
		"pprof, only a unit": {m(1, m(2, 1), 6, ""), false},
		"text":               {[]byte("\n\nP1P2P3P4P5\n"), false},
		"coloured text":      {[]byte("\n\x1b[1m==1==ERROR: AddressSanitizer\n"), false},
		"overrunning field":  {[]byte{0x0a, 0x03, 0x12, 0x05, 0x00}, false},
		"nothing":            {nil, false},
	} {
		equal(t, name, c.want, Recognize(c.head))
	}
}

func TestInterning(t *testing.T) {
	p := read(t,
		start(1, "a"), start(65, "b"), perfSample(1, 1, 7, 1), perfSample(65, 2, 7, 1),
		pkt(10, 1, 12, interned("ignored")), perfSample(1, 3, 7, 2), // the first definition stands
		pkt(10, 1, 41, 1, 12, interned("c")), perfSample(1, 4, 7, 1),
		perfSample(1, 5, 7, 9),                      // never defined
		pkt(10, 65, 42, 1), perfSample(65, 6, 7, 1), // after a loss, the ID may mean anything
		pkt(10, 3, 12, interned("d")), perfSample(3, 7, 7, 1), // never cleared
		pkt(10, 1, 66, m(17, 5)), pkt(10, 1, 66, m(18, 3)), pkt(10, 1, 66, m(18, 4)), pkt(10, 1, 66, "\x20"),
		m(2, "not a packet"),
	)
	equal(t, "stacks", totals{stackA1: 1, stackA2: 1, "/bin/b+10;/bin/b+20": 1, "/bin/c+10;/bin/c+20": 1}, weights(t, p, "samples"))
	equal(t, "notes", totals{"undefined-stacks": 3, "lost-samples": 5, "skipped-samples": 1, "malformed-packets": 1}, codes(p.Notes))
	equal(t, "mapping", model.Mapping{
		Binary:  symbol.Binary{Name: "/bin/a", BuildID: "abcd"},
		Mapping: symbol.Mapping{Space: symbol.RelativePC, Start: 0x7000, Limit: 0x9000, Offset: 0x5000, StartOffset: 0x4000, LoadBias: 0x1000},
	}, p.Mappings[0])
}

func TestCompressedPackets(t *testing.T) {
	big := pkt(9, strings.Repeat("x", 3*scanBuffer))
	p := read(t, deflated(start(1, "a")), zstdPacked(join(perfSample(1, 1, 7, 1), big, deflated(perfSample(1, 2, 7, 1)))),
		big, zstdPacked(perfSample(1, 3, 7, 2)), deflated(perfSample(1, 4, 7, 2)))
	equal(t, "stacks", totals{stackA1: 2, stackA2: 2}, weights(t, p, "samples"))
}

func TestRefusals(t *testing.T) {
	nested := pkt(10, 1)
	for range limit.Nesting + 1 {
		nested = deflated(nested)
	}
	half := pkt(9, make([]byte, 600<<10))
	for want, trace := range map[string][]byte{
		"packet at byte 4: not a protobuf field":     join(pkt(10, 1), []byte{0x0f, 0}),
		"packet at byte 4: its fields are malformed": join(pkt(10, 1), m(1, "\x12\x05")),
		"claims 1099511627776 bytes":                 protowire.AppendVarint([]byte{0x0a}, 1<<40),
		"ends inside its first packet":               start(1, "a")[:9],
		"nest more than 8 deep":                      nested,
		"--max-decompressed":                         join(deflated(half), zstdPacked(half)),
		"compressed packets: zlib":                   pkt(50, "junk"),
		"the last is cut off":                        deflated(half[:9]),
	} {
		_, err := Read(t.Context(), modeltest.Input(t, trace), model.ReadOptions{MaxDecompressed: 1 << 20})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Read(ctx, modeltest.Input(t, half), modeltest.ReadOptions()); !errors.Is(err, context.Canceled) {
		t.Errorf("cancelled: %v", err)
	}
}

func TestMappings(t *testing.T) {
	const text = uint64(0xffffffff81000000)
	for name, c := range map[string]struct {
		path, id string
		mapping  []byte
		relPC    uint64
		want     model.Mapping
		address  uint64 // 0 if there is none to look up
		kernel   symbol.Kernel
	}{
		"Chrome": {
			path: "chrome", id: "7B3A7FF8EC85E7FC6226E7540BDC6DFF0", relPC: 5, address: 5,
			want: model.Mapping{Binary: symbol.Binary{Name: "/chrome", BuildID: "f87f3a7b85ecfce76226e7540bdc6dff"}, Mapping: symbol.Mapping{Space: symbol.ModuleOffset}},
		},
		"one string, ID in hex": {
			path: "/a/base.apk!lib.so", id: strings.Repeat("Ab", 20), mapping: m(5, 9), relPC: 5, address: 5,
			want: model.Mapping{Binary: symbol.Binary{Name: "/a/base.apk!lib.so", BuildID: symbol.BuildID(strings.Repeat("ab", 20))}, Mapping: symbol.Mapping{Space: symbol.RelativePC, Limit: 9}},
		},
		"vdso": {
			path: "[vdso]", mapping: m(5, 9), relPC: 5, address: 5,
			want: model.Mapping{Binary: symbol.Binary{Name: "[vdso]"}, Mapping: symbol.Mapping{Space: symbol.RelativePC, Limit: 9}},
		},
		"kernel without addresses": {
			path: "kernel", mapping: m(6, uint64(math.MaxUint64)),
			want: model.Mapping{Binary: symbol.Binary{Kind: symbol.KernelImage, Name: "[kernel.kallsyms]"}},
		},
		"kernel with addresses": {
			path: "kernel", relPC: text + 5, address: text + 5,
			want: model.Mapping{Binary: symbol.Binary{Kind: symbol.KernelImage, Name: "[kernel.kallsyms]"}},
		},
		"kernel from its anchor": {
			path: "[kernel.kallsyms]_text", id: "\x01", mapping: m(4, text, 5, text+99), relPC: 5, address: text + 5,
			want:   model.Mapping{Binary: symbol.Binary{Kind: symbol.KernelImage, Name: "[kernel.kallsyms]_text", BuildID: "01"}, Mapping: symbol.Mapping{Start: text, Limit: text + 99}},
			kernel: symbol.Kernel{BuildID: "01", Anchor: "_text", AnchorAddress: text},
		},
		"module without a file": {
			path: "[xfs]", mapping: m(4, text, 5, text+99), relPC: 5, address: text + 5,
			want:   model.Mapping{Binary: symbol.Binary{Kind: symbol.KernelModule, Name: "[xfs]"}, Mapping: symbol.Mapping{Start: text, Limit: text + 99}},
			kernel: symbol.Kernel{Modules: []symbol.Module{{Name: "[xfs]", Start: text, Size: 99}}},
		},
		"module": {
			path: "/lib/xfs.ko.xz", mapping: m(4, text, 5, text+99), relPC: 5, address: text + 5,
			want:   model.Mapping{Binary: symbol.Binary{Kind: symbol.KernelModule, Name: "/lib/xfs.ko.xz"}, Mapping: symbol.Mapping{Start: text, Limit: text + 99}},
			kernel: symbol.Kernel{Modules: []symbol.Module{{Name: "/lib/xfs.ko.xz", Start: text, Size: 99}}},
		},
	} {
		p := read(t, pkt(10, 1, 13, 1, 12, m(
			17, m(1, 1, 2, c.path), 16, m(1, 1, 2, c.id), 19, join(m(1, 1, 2, 1, 7, 1), c.mapping),
			5, m(1, 1, 2, "given"), 6, m(1, 1, 2, 1, 3, 1, 4, c.relPC), 7, m(1, 1, 2, 1),
		)), perfSample(1, 1, 7, 1))
		equal(t, name, []model.Mapping{c.want}, p.Mappings)
		equal(t, name, []model.Location{{Address: c.address, Fixed: c.address == 0, Frames: []symbol.Frame{{LinkageName: "given"}}}}, p.Locations)
		equal(t, name, c.kernel, p.Envs[0].Kernel)
	}
}

func TestStreamingProfile(t *testing.T) {
	p := read(t,
		pkt(6, m(1, m(1, 6, 2, 5000), 1, m(1, 3, 2, 1000), 1, m(1, 1, 2, 1_000_005_000))),
		start(1, "a"), pkt(10, 1, 60, m(1, 9, 4, m(1, 7, 2, 8, 5, "io", 6, 100))), pkt(10, 1, 43, m(1, 7, 6, "browser")),
		pkt(10, 1, 13, 2, 54, m(1, 1, 1, 2, 2, 10, 2, 20)), pkt(10, 1, 13, 2, 54, m(1, []byte{1}, 2, []byte{5})),
	)
	equal(t, "tasks", []model.Task{{PID: 7, TID: 8, Comm: "io", Process: "browser"}}, p.Tasks)
	equal(t, "ticks", []model.TimedSample{
		{Time: 114_000, CPU: -1, Period: 1}, {Time: 134_000, Stack: 1, CPU: -1, Period: 1}, {Time: 139_000, CPU: -1, Period: 1},
	}, ticks(t, p))
	equal(t, "start", time.Unix(1, 114_000), p.Start)
	equal(t, "duration", 25*time.Microsecond, p.Duration)
}

func TestStackSample(t *testing.T) {
	p := read(t,
		pkt(10, 1, 13, 1, 59, m(100, m(2, m(2, "wall", 3, 1), 3, m(2, "heap", 3, 4, 5, 1024))),
			12, join(interned("a"), m(48, m(1, 1, 2, 7, 3, 8), 49, m(1, 1, 2, 3), 50, m(1, 1, 2, "locks", 4, "waits")))),
		pkt(8, 1, 10, 1, 135, m(2, 1, 4, 1, 6, 1, 11, 100, 14, []byte{2})),
		pkt(8, 2, 10, 1, 135, m(1, m(2, 9), 5, m(1, m(1, "root"), 1, m(1, "leaf", 2, "a.py", 3, 4)), 11, 50, 13, []byte{1}, 14, []byte{3})),
		pkt(8, 3, 10, 1, 135, m(6, 2, 10, 1, 11, 7)),
	)
	const inline = "leaf a.py:4;root"
	equal(t, "samples", totals{stackA1: 1, inline: 1, stackA2: 1}, weights(t, p, "samples"))
	equal(t, "default", totals{stackA1: 100, inline: 50}, weights(t, p, ""))
	equal(t, "heap", totals{stackA1: 2048}, weights(t, p, "heap"))
	equal(t, "locks", totals{inline: 3, stackA2: 7}, weights(t, p, "locks"))
	equal(t, "tasks", []model.Task{{PID: 7, TID: 8}, {PID: 9}, {}}, p.Tasks)
	equal(t, "tick", model.TimedSample{Time: 1, CPU: 3, Period: 100}, ticks(t, p)[0])
	equal(t, "unit", true, slices.Contains(p.Columns, model.ValueType{Name: "locks", Unit: "waits"}))
}

func TestTrackEvents(t *testing.T) {
	weight := protowire.AppendFixed64(protowire.AppendTag(nil, 57, protowire.Fixed64Type), math.Float64bits(2.6))
	p := read(t,
		pkt(60, m(1, 5, 3, m(1, 7, 2, "/bin/a", 2, "-v"))), pkt(60, m(1, 6, 5, 5)),
		pkt(10, 1, 13, 1, 59, m(58, 64, 11, m(11, 6)), 12, join(interned("a"), m(28, m(1, 1, 2, 1, 3, 0x99), 28, m(1, 2, 2, 1, 3, 0x98))),
			6, m(1, m(1, 6, 2, 9000), 1, m(1, 64, 2, 4, 3, 1, 4, 1000))),
		pkt(8, 1, 10, 1, 11, m(38, m(4, 1))),
		pkt(8, 2, 10, 1, 11, join(m(56, 1), weight)),
		pkt(8, 3, 10, 1, 11, m(55, m(1, m(1, "f")))),
	)
	equal(t, "samples", totals{stackA1: 1, "f": 1}, weights(t, p, "samples"))
	equal(t, "weight", totals{stackA1: 3}, weights(t, p, "weight"))
	equal(t, "tasks", []model.Task{{PID: 7, Comm: "a", Process: "/bin/a"}}, p.Tasks)
	equal(t, "source location", model.Location{Address: 0x99, Wanted: true}, p.Locations[0])
	equal(t, "locations", 4, len(p.Locations))
	equal(t, "incremental times", []uint64{12_000, 15_000}, []uint64{ticks(t, p)[0].Time, ticks(t, p)[1].Time})
}

func TestSeveralEvents(t *testing.T) {
	p := read(t,
		start(1, "a"), pkt(10, 1, 59, m(12, m(1, m(2, 100, 4, 1)))), start(2, "a"), pkt(10, 2, 59, m(12, m(1, m(1, 5, 4, 2)))),
		perfSample(1, 1, 7, 1), perfSample(2, 2, 7, 2),
	)
	equal(t, "events", []string{"cpu-clock", "page-faults"}, p.Events)
	equal(t, "default", totals{stackA1: 1}, weights(t, p, ""))
	equal(t, "time", totals{stackA1: 10_000_000}, weights(t, p, "cpu-clock_event"))
	equal(t, "faults", totals{stackA2: 5}, weights(t, p, "page-faults_event"))
}

func heapDump(pid int, samples ...[]byte) []byte {
	dump := m(1, pid, 11, "libc.malloc")
	for _, sample := range samples {
		dump = append(dump, m(2, sample)...)
	}
	return m(5, dump)
}

func TestHeapDumps(t *testing.T) {
	p := read(t,
		pkt(10, 1, 13, 1),
		pkt(10, 1, 37, join(heapDump(7, m(1, 1, 2, 100, 5, 1), m(1, 2, 2, 30, 3, 30, 5, 3, 6, 3)), m(6, 1))),
		pkt(10, 1, 12, interned("a"), 37, m()), // stacks are defined after their samples
		pkt(10, 1, 12, m(7, m(1, 3, 2, 3)), 37, heapDump(7, m(1, 1, 2, 300, 3, 100, 5, 3, 6, 1), m(1, 3, 2, 8, 5, 1))),
		pkt(10, 1, 37, join(heapDump(8, m(1, 1, 8, 1000, 9, 10)), m(6, 1))), // a peak, and the trace ends
	)
	equal(t, "alloc_objects", totals{stackA1: 13, stackA2: 4}, weights(t, p, "alloc_objects"))
	equal(t, "alloc_space", totals{stackA1: 1300, stackA2: 38}, weights(t, p, "alloc_space"))
	equal(t, "inuse_objects", totals{stackA1: 12, stackA2: 1}, weights(t, p, "inuse_objects"))
	equal(t, "inuse_space is the default", totals{stackA1: 1200, stackA2: 8}, weights(t, p, ""))
	equal(t, "notes", totals{"incomplete-heap-dumps": 1}, codes(p.Notes))
}

func TestAndroid10HeapDumps(t *testing.T) {
	own := func(name string) []byte {
		return m(1, m(1, 1, 2, name), 1, m(1, 2, 2, "\xab"), 4, m(1, 1, 2, 2, 5, 9, 7, 1), 2, m(1, 1, 3, 1, 4, 0x10), 3, m(1, 1, 2, 1))
	}
	p := read(t,
		pkt(10, 1, 37, join(own("a"), m(6, 1))), pkt(10, 1, 37, heapDump(7, m(1, 1, 2, 5))),
		pkt(10, 1, 37, join(heapDump(8, m(1, 1, 2, 6)), own("b"))),
	)
	equal(t, "stacks", totals{"/a+10": 5, "/b+10": 6}, weights(t, p, "alloc_space"))
	equal(t, "build ID", "ab", p.Mappings[0].Binary.BuildID)
}

func TestFilters(t *testing.T) {
	samples := join(start(1, "a"), perfSample(1, 300, 8, 2), perfSample(1, 100, 7, 1), perfSample(1, 150, 8, 2))
	named := join(samples, pkt(2, m(1, m(1, 7, 3, "/bin/a", 3, "-v"), 2, m(1, 8, 2, "worker", 3, 7)))) // names come last
	heap := join(start(1, "a"), pkt(10, 1, 37, join(heapDump(7, m(1, 1, 2, 5)), heapDump(8, m(1, 2, 2, 6)))))
	for name, c := range map[string]struct {
		trace   []byte
		filter  model.Filter
		want    totals
		ignored int64
	}{
		"pid":      {named, model.Filter{PIDs: []int{8}}, totals{}, 0},
		"tid":      {named, model.Filter{TIDs: []int{8}}, totals{stackA2: 2}, 0},
		"comm":     {named, model.Filter{Comms: []string{"a"}}, totals{stackA1: 1}, 0},
		"time":     {named, model.Filter{Times: []model.TimeRange{{From: 150}}}, totals{stackA2: 2}, 0},
		"share":    {named, model.Filter{Times: []model.TimeRange{{Relative: true, ToFraction: 0.5}}}, totals{stackA1: 1, stackA2: 1}, 0},
		"no names": {samples, model.Filter{Comms: []string{"a"}}, totals{stackA1: 1, stackA2: 2}, 1},
		"heap":     {heap, model.Filter{PIDs: []int{8}, TIDs: []int{1}, Times: []model.TimeRange{{From: 1}}}, totals{stackA2: 6}, 2},
	} {
		p := readWith(t, c.trace, c.filter)
		equal(t, name, c.want, weights(t, p, ""))
		equal(t, name+": ignored", c.ignored, codes(p.Notes)["filter-ignored"])
		equal(t, name+": own form", true, bytes.Equal(c.trace, enrich(t, p, nil)))
	}
}

func TestLongTimelineIsSorted(t *testing.T) {
	const count = 2*runLength + 1001
	var log sampleLog
	defer log.close()
	for i := range uint64(count) {
		at := i * 7919 % count
		log.add(sample{time: at, weight: at + 1, stack: model.StackID(at + 2), thread: 3, cpu: -1, measure: 4})
	}
	var at uint64
	err := log.replay(func(s sample) error {
		if want := (sample{at, at + 1, model.StackID(at + 2), 3, -1, 4}); s != want {
			t.Fatalf("got %v, want %v", s, want)
		}
		at++
		return nil
	})
	if err != nil || at != count {
		t.Errorf("%d of %d samples: %v", at, count, err)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(join(start(1, "a"), perfSample(1, 1, 7, 1), deflated(perfSample(1, 2, 7, 2)), pkt(61, m(1, "/bin/a", 2, "\xab\xcd", 3, m(1, 16, 2, m(1, "f"))))))
	f.Add(join(start(1, "a"), pkt(10, 1, 37, heapDump(7, m(1, 1, 2, 5))), pkt(10, 1, 44, m(1, 7)), pkt(10, 1, 54, m(1, 1, 2, 1))))
	f.Add(join(start(1, "a"), pkt(10, 1, 6, m(1, m(1, 64, 3, 1)), 59, m(12, m(1, m(2, 9)))), pkt(10, 1, 11, m(56, 1, 38, m(4, 1))),
		pkt(10, 1, 135, m(6, 1, 9, m(2, "x"), 11, 2, 12, m(2, "y"), 14, 3)), pkt(98, 1, 60, m(1, 1, 4, m(1, 7)))))
	fuzzRead(f)
}

func fuzzRead(f *testing.F) {
	f.Fuzz(func(t *testing.T, trace []byte) {
		Recognize(trace)
		p, err := Read(t.Context(), modeltest.Input(t, trace), model.ReadOptions{MaxDecompressed: 1 << 20})
		if err != nil {
			return
		}
		defer p.Close()
		weights(t, p, "")
		if err := Write(io.Discard, p, modeltest.WriteOptions(t)); err != nil {
			t.Fatal(err)
		}
		resolve(p)
		read(t, enrich(t, p, nil))
	})
}

func TestSamplesHaveTheNamesOfTheirTime(t *testing.T) {
	name := func(time int, process, thread string) []byte {
		return pkt(8, time, 2, m(1, m(1, 7, 3, process), 2, m(1, 8, 2, thread, 3, 7)))
	}
	trace := join(
		start(1, "a"), perfSample(1, 10, 8, 1), perfSample(1, 25, 8, 1), perfSample(1, 30, 8, 1), perfSample(1, 45, 8, 1),
		name(40, "cc", "link"), name(20, "sh", "wait"), name(30, "sh", "read"),
		pkt(10, 2, 44, m(1, 7, 2, 8, 5, "untimed")), perfSample(1, 50, 8, 1),
	)
	names := func(p *model.Profile) (all []string) {
		for _, timed := range ticks(t, p) {
			all = append(all, p.Tasks[timed.Task].Process+" "+p.Tasks[timed.Task].Comm)
		}
		return all
	}
	want := []string{"sh wait", "sh wait", "sh read", "cc link", "cc untimed"}
	p := read(t, trace)
	equal(t, "names", want, names(p))
	back, leftOut := convert(t, p)
	equal(t, "written and read again", want, names(back))
	equal(t, "left out", nil, leftOut)
	equal(t, "selected by name", want[2:3], names(readWith(t, trace, model.Filter{Comms: []string{"read"}})))
}

func TestJavaHeapHasNoInUseValues(t *testing.T) {
	dump := func(heap string, stack, size int) []byte {
		return pkt(10, 1, 37, m(5, m(1, 7, 11, heap, 2, m(1, stack, 2, size, 3, 1, 5, 2))))
	}
	java := join(start(1, "a"), dump("com.android.art", 1, 900))
	p := read(t, java)
	equal(t, "columns", []model.ValueType{{Name: "alloc_objects", Unit: "count"}, {Name: "alloc_space", Unit: "bytes"}}, p.Columns)
	equal(t, "default", totals{stackA1: 900}, weights(t, p, ""))

	p = read(t, java, dump("libc.malloc", 2, 50))
	equal(t, "in use", totals{stackA2: 49}, weights(t, p, ""))
	equal(t, "allocated", totals{stackA1: 900, stackA2: 50}, weights(t, p, "alloc_space"))
	equal(t, "notes", totals{"no-frees": 1}, codes(p.Notes))
}

func TestChromesCallersAreMovedBack(t *testing.T) {
	trace := join(
		pkt(10, 1, 13, 1, 12, m(
			17, m(1, 1, 2, "chrome"), 19, m(1, 1, 7, 1), 6, m(1, 1, 3, 1, 4, 0x10), 6, m(1, 2, 3, 1, 4, 0x20),
			7, m(1, 1, 2, 2, 2, 1), 7, m(1, 2, 2, 2),
		)),
		pkt(10, 1, 13, 2, 54, m(1, 1, 1, 2)),
	)
	p := read(t, trace)
	equal(t, "stacks", totals{"/chrome+10;/chrome+1f": 1, "/chrome+20": 1}, weights(t, p, "samples"))

	for i := range p.Locations {
		p.Locations[i].Frames = []symbol.Frame{{LinkageName: fmt.Sprintf("at%x", p.Locations[i].Address)}}
		p.Locations[i].Resolved = true
	}
	symbols := m(1, "/chrome", 2, "", 3, m(1, 0x10, 2, m(1, "at10")), 3, m(1, 0x20, 2, m(1, "at1f")))
	equal(t, "one entry for leaf and caller", join(trace, pkt(61, symbols)), enrich(t, p, nil))
}
