package profsym_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/pprof/profile"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/profsym/profsym"
	"github.com/profsym/profsym/formats"
	"github.com/profsym/profsym/symbol"
)

// The imagined program has sites of 16 bytes. Sites share functions, so different stacks meet in one path.
const (
	appStart, appSize = 0x400000, 0x1000
	sites             = 24
)

func addressOf(site int) uint64 { return appStart + 16*uint64(site) + 8 }

// functionsAt returns what runs at a site, outermost first. Some sites are unknown.
func functionsAt(site int) []string {
	if site%8 == 7 {
		return nil
	}
	return []string{fmt.Sprint("f", site%5), fmt.Sprint("f", site%7), "f7"}[:1+site%3]
}

const unknown = "[app]"

func nameSites(_ context.Context, request symbol.Request) (result symbol.Result, _ error) {
	for _, a := range request.Addresses {
		var frames []symbol.Frame
		site := int(a.Value % appSize / 16)
		for _, name := range slices.Backward(functionsAt(site)) {
			frames = append(frames, symbol.Frame{LinkageName: name, File: "app.c", Line: 1 + site})
		}
		result.Frames = append(result.Frames, frames)
	}
	return result, nil
}

// A sample is a stack of sites, the leaf first, that was seen some times in a thread.
type sample struct {
	sites      []int
	tid, count int
}

// weights are totals by "outer;inner".
type weights map[string]int64

func randomSamples(seed uint64) ([]sample, weights) {
	random, want := rand.New(rand.NewPCG(seed, 0)), weights{}
	samples := make([]sample, 1+random.IntN(150))
	for i := range samples {
		s := sample{tid: 100 + random.IntN(3), count: 1 + random.IntN(4)}
		var path []string
		for range 1 + random.IntN(1+random.IntN(8)) {
			site := random.IntN(sites)
			if s.sites, path = slices.Insert(s.sites, 0, site), append(path, functionsAt(site)...); functionsAt(site) == nil {
				path = append(path, unknown)
			}
		}
		samples[i] = s
		want[strings.Join(path, ";")] += int64(s.count)
	}
	return samples, want
}

func encodePprof(t *testing.T, samples []sample) []byte {
	app := &profile.Mapping{ID: 1, File: "/opt/app", Start: appStart, Limit: appStart + appSize}
	p := profile.Profile{SampleType: []*profile.ValueType{{Type: "samples", Unit: "count"}}, Mapping: []*profile.Mapping{app}}
	for site := range sites {
		p.Location = append(p.Location, &profile.Location{ID: uint64(site + 1), Mapping: app, Address: addressOf(site)})
	}
	for _, s := range samples {
		next := &profile.Sample{Value: []int64{int64(s.count)}, NumLabel: map[string][]int64{"tid": {int64(s.tid)}}}
		for _, site := range s.sites {
			next.Location = append(next.Location, p.Location[site])
		}
		p.Sample = append(p.Sample, next)
	}
	var out bytes.Buffer
	if err := p.Write(&out); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

// encodePerf writes perf's form for pipes, with the numbers of perf_event.h.
func encodePerf(_ *testing.T, samples []sample) []byte {
	const (
		recordMmap, recordSample, recordAttr = 1, 9, 64
		inUser, userMark                     = 2, 1<<64 - 512
		ipThreadTimeAndStack                 = 1 | 2 | 4 | 32
		pid                                  = 100
	)
	out := []byte("PERFILE2\x10\x00\x00\x00\x00\x00\x00\x00")
	record := func(kind uint64, words ...uint64) {
		out, _ = binary.Append(out, binary.LittleEndian, append([]uint64{kind | inUser<<32 | uint64(8+8*len(words))<<48}, words...))
	}
	record(recordAttr, 1|64<<32, 0, 1000, ipThreadTimeAndStack, 0, 0, 0, 0, 1)
	record(recordMmap, pid|pid<<32, appStart, appSize, 0, binary.LittleEndian.Uint64([]byte("/opt/app")), 0)
	for _, s := range samples {
		for range s.count {
			words := []uint64{addressOf(s.sites[0]), pid | uint64(s.tid)<<32, uint64(len(out)), uint64(1 + len(s.sites)), userMark}
			for _, site := range s.sites {
				words = append(words, addressOf(site))
			}
			record(recordSample, words...)
		}
	}
	return out
}

func numberField(field protowire.Number, value int) []byte {
	return protowire.AppendVarint(protowire.AppendTag(nil, field, protowire.VarintType), uint64(value))
}

func messageField(field protowire.Number, parts ...[]byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, field, protowire.BytesType), slices.Concat(parts...))
}

// encodePerfetto writes PerfSample packets, with the numbers of perfetto_trace.proto.
func encodePerfetto(_ *testing.T, samples []sample) []byte {
	interned := [][]byte{
		messageField(17, numberField(1, 1), messageField(2, []byte("app"))),
		messageField(19, numberField(1, 1), numberField(4, appStart), numberField(5, appStart+appSize), numberField(7, 1)),
	}
	for site := range sites {
		interned = append(interned, messageField(6, numberField(1, site+1), numberField(3, 1), numberField(4, int(addressOf(site)-appStart))))
	}
	out := messageField(1, numberField(10, 1), numberField(13, 1), messageField(12, interned...))
	for i, s := range samples {
		stack := [][]byte{numberField(1, i+1)}
		for _, site := range slices.Backward(s.sites) {
			stack = append(stack, numberField(2, site+1))
		}
		definition := messageField(12, messageField(7, stack...))
		for range s.count {
			perfSample := messageField(66, numberField(2, 100), numberField(3, s.tid), numberField(4, i+1))
			out, definition = append(out, messageField(1, numberField(8, len(out)), numberField(10, 1), numberField(13, 2), definition, perfSample)...), nil
		}
	}
	return out
}

func (w weights) withoutCommands() weights {
	merged := weights{}
	for path, weight := range w {
		if first, rest, _ := strings.Cut(path, ";"); first != unknown && (len(first) != 2 || first[0] != 'f') {
			path = rest
		}
		merged[path] += weight
	}
	return merged
}

func parseFolded(t *testing.T, text string) weights {
	got := weights{}
	for line := range strings.Lines(text) {
		path, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		got[path] += atoi(t, value)
	}
	return got
}

func atoi(t *testing.T, text string) int64 {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		t.Fatal(err)
	}
	return n
}

func parsePprof(t *testing.T, data string) weights {
	p, err := profile.ParseData([]byte(data))
	if err != nil {
		t.Fatal(err)
	}
	got := weights{}
	for _, s := range p.Sample {
		var path []string
		for _, location := range slices.Backward(s.Location) {
			if len(location.Line) == 0 {
				path = append(path, unknown)
			}
			for _, line := range slices.Backward(location.Line) {
				path = append(path, line.Function.Name)
			}
		}
		got[strings.Join(path, ";")] += s.Value[0]
	}
	return got
}

// parsePerfetto reads a trace back with no source of symbols.
func parsePerfetto(t *testing.T, trace string) weights {
	return parseFolded(t, folded(t, read(t, newSymbolizer(t, profsym.Options{}), []byte(trace))))
}

func parseOTLP(t *testing.T, request string) weights { return parsePerfetto(t, request) }

func parseFlamegraph(t *testing.T, page string) weights {
	var data struct {
		Columns   []struct{ Name string }
		Column    int
		Strings   []string
		Functions [][]int
		Frames    [][]int
		Paths     []int
	}
	_, script, _ := strings.Cut(page, `type="application/json">`)
	if err := json.NewDecoder(strings.NewReader(script)).Decode(&data); err != nil {
		t.Fatal(err)
	}
	got := weights{}
	var path []string
	for rest := data.Paths; len(rest) > 0; rest = rest[len(data.Columns):] {
		path = path[:rest[0]]
		for _, frame := range rest[2 : 2+rest[1]] {
			path = append(path, data.Strings[data.Functions[data.Frames[frame][0]][0]])
		}
		rest = rest[2+rest[1]:]
		got[strings.Join(path, ";")] += int64(rest[data.Column])
	}
	return got
}

// byFunction returns what top shows of stacks: each function's self and total weight.
func (w weights) byFunction() weights {
	rows := weights{}
	for path, weight := range w {
		names := strings.Split(path, ";")
		rows[names[len(names)-1]+" self"] += weight
		for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
			rows[name+" self"] += 0
			rows[name+" total"] += weight
		}
	}
	return rows
}

func parseTop(t *testing.T, table string) weights {
	got := weights{}
	for _, row := range regexp.MustCompile(`(?m)^ *(\d+) +\S+% +(\d+) +\S+% +(\S+)`).FindAllStringSubmatch(table, -1) {
		got[row[3]+" self"], got[row[3]+" total"] = atoi(t, row[1]), atoi(t, row[2])
	}
	return got
}

func TestConversionsKeepTheWeightOfEachStack(t *testing.T) {
	encoders := map[string]func(*testing.T, []sample) []byte{"pprof": encodePprof, "perf.data": encodePerf, "perfetto": encodePerfetto}
	parsers := map[formats.Format]func(*testing.T, string) weights{
		formats.Pprof: parsePprof, formats.Perfetto: parsePerfetto, formats.Folded: parseFolded, formats.Flamegraph: parseFlamegraph, formats.Top: parseTop,
		formats.OTLP: parseOTLP,
	}
	s := newSymbolizer(t, profsym.Options{First: []symbol.Symbolizer{source(nameSites)}, Sysroot: t.TempDir()})
	for from, encode := range encoders {
		for seed := range uint64(15) {
			t.Run(fmt.Sprint(from, " ", seed), func(t *testing.T) {
				samples, stacks := randomSamples(seed)
				p := read(t, s, encode(t, samples))
				symbolize(t, s, p)
				for to, parse := range parsers {
					got, want := parse(t, write(t, p, formats.WriteOptions{Format: to, SampleType: "samples"})), stacks
					if to == formats.Top {
						want = stacks.byFunction()
					} else {
						got = got.withoutCommands()
					}
					if diff := cmp.Diff(want, got); diff != "" {
						t.Errorf("to %s (-want +got):\n%.1000s", to, diff)
					}
				}
			})
		}
	}
}

// The imagined machine. Each function has 0x100 bytes, and each byte is a line of its own.
const (
	kernelText = 0xffffffff81000000
	fixedBase  = 0x400000 // of a program that is not position-independent
	jitStart   = 0x7f0000000000
	mapPID     = 100 // a process with a perf map
	dumpPID    = 200 // and one with a jitdump too
)

// imagined returns a source of symbols for that machine.
func imagined(withLines bool) source {
	kernel := []string{"handler", "asm_sysvec_timer", "neighbour", "victim"}
	program := []string{"work", "main", "", "__restore_rt"}
	return func(_ context.Context, request symbol.Request) (result symbol.Result, _ error) {
		for _, a := range request.Addresses {
			m := request.Mappings[a.Mapping]
			functions, offset := program, a.Value
			switch {
			case request.Binary.Kind == symbol.KernelImage:
				functions, offset = kernel, a.Value-kernelText
			case m.JITDump != "":
				functions, offset = []string{"earlier_code"}, a.Value-jitStart
			case request.Binary.Kind == symbol.UserJIT && m.PID != 0:
				functions, offset = []string{"last_code"}, a.Value-jitStart
			case request.Binary.Kind == symbol.UserJIT:
				functions = nil
			case m.Space == symbol.RunTime:
				offset = a.Value - m.Start + m.Offset
			case m.Space == symbol.LinkTime:
				offset = a.Value - fixedBase
			}
			var frames []symbol.Frame
			if index := offset / 0x100; index < uint64(len(functions)) && functions[index] != "" {
				frames = []symbol.Frame{{LinkageName: functions[index]}}
				if withLines {
					frames[0].File, frames[0].Line = "a.c", int(offset%0x100+1)
				}
			}
			result.Frames = append(result.Frames, frames)
		}
		return result, nil
	}
}

// interruptedCapture is perf's form for pipes, with the numbers of perf_event.h.
func interruptedCapture() []byte {
	const (
		recordMmap, recordSample, recordAttr = 1, 9, 64
		inKernel, inUser                     = 1, 2
		kernelMark, userMark                 = 1<<64 - 128, 1<<64 - 512
		ipThreadTimeAndStack                 = 1 | 2 | 4 | 32
	)
	out := []byte("PERFILE2\x10\x00\x00\x00\x00\x00\x00\x00")
	record := func(kind, mode uint64, name string, words ...uint64) {
		size := 8 + 8*len(words) + len(name)
		out, _ = binary.Append(out, binary.LittleEndian, append([]uint64{kind | mode<<32 | uint64(size)<<48}, words...))
		out = append(out, name...)
	}
	mmap := func(mode, pid, start, offset uint64, name string) {
		record(recordMmap, mode, name+strings.Repeat("\x00", 8-len(name)%8), pid|pid<<32, start, 0x1000, offset)
	}
	sample := func(mode, pid uint64, chain ...uint64) {
		record(recordSample, mode, "", append([]uint64{chain[1], pid | pid<<32, uint64(len(out)), uint64(len(chain))}, chain...)...)
	}
	record(recordAttr, 0, "", 1|64<<32, 0, 1000, ipThreadTimeAndStack, 0, 0, 0, 0, 1)
	mmap(inKernel, 1<<32-1, kernelText, kernelText, "[kernel.kallsyms]_text")
	mmap(inUser, mapPID, fixedBase, 0, "/opt/app")
	mmap(inUser, mapPID, jitStart, jitStart, "//anon")
	mmap(inUser, dumpPID, jitStart+0x8000, 0, "/opt/jit-200.dump")
	mmap(inUser, dumpPID, jitStart, jitStart, "//anon")
	sample(inKernel, mapPID, kernelMark, kernelText+0x10, kernelText+0x120, kernelText+0x300, userMark, fixedBase+0x110)
	sample(inKernel, mapPID, kernelMark, kernelText+0x11, kernelText+0x120, kernelText+0x340)
	sample(inKernel, mapPID, kernelMark, kernelText+0x12, kernelText+0x340) // a call that returns where the last was interrupted
	sample(inUser, mapPID, userMark, fixedBase+0x10, fixedBase+0x300, fixedBase+0x120)
	sample(inUser, mapPID, userMark, jitStart+0x10)
	sample(inUser, dumpPID, userMark, jitStart+0x20)
	return out
}

// chromeTrace has a StreamingProfilePacket whose addresses count from the module's base.
func chromeTrace() []byte {
	interned := messageField(12,
		messageField(17, numberField(1, 1), messageField(2, []byte("app"))), messageField(19, numberField(1, 1), numberField(7, 1)),
		messageField(6, numberField(1, 1), numberField(3, 1), numberField(4, 0x10)),
		messageField(6, numberField(1, 2), numberField(3, 1), numberField(4, 0x200)),
		messageField(7, numberField(1, 1), numberField(2, 2), numberField(2, 1)),
	)
	return messageField(1, numberField(10, 1), numberField(13, 1), interned, messageField(54, numberField(1, 1)))
}

// stackLines lists the stacks of a pprof profile, leaf first.
func stackLines(t *testing.T, data []byte) (stacks []string) {
	p, err := profile.ParseData(data)
	if err != nil {
		t.Fatal(err)
	}
	for _, s := range p.Sample {
		var frames []string
		for _, l := range s.Location {
			frame := "?"
			for _, line := range l.Line {
				frame = fmt.Sprintf("%s:%x", line.Function.Name, line.Line)
			}
			frames = append(frames, frame)
		}
		stacks = append(stacks, strings.Join(frames, " "))
	}
	slices.Sort(stacks)
	return stacks
}

func TestSymbolizingLaterGivesTheSameNamesOrNone(t *testing.T) {
	with := func(sources ...symbol.Symbolizer) *profsym.Symbolizer {
		return newSymbolizer(t, profsym.Options{First: sources, Sysroot: t.TempDir()})
	}
	nothing, names, lines := with(), with(imagined(false)), with(imagined(true))
	convert := func(s *profsym.Symbolizer, data []byte, to formats.Format) []byte {
		p := read(t, s, data)
		symbolize(t, s, p)
		return []byte(write(t, p, formats.WriteOptions{Format: to}))
	}
	for name, c := range map[string]struct {
		input []byte
		want  []string
	}{
		"perf.data": {interruptedCapture(), []string{
			"earlier_code:21", "handler:11 asm_sysvec_timer:20 victim:1 main:11", "handler:12 asm_sysvec_timer:20 victim:41",
			"handler:13 victim:40", "last_code:11", "work:11 __restore_rt:1 main:20",
		}},
		"Chrome": {chromeTrace(), []string{"work:11 main:100"}},
		"pprof":  {oneSample(t, "/opt/app", "", 0x7000, 0x110), []string{"main:11"}},
	} {
		if diff := cmp.Diff(c.want, stackLines(t, convert(lines, c.input, formats.Pprof))); diff != "" {
			t.Errorf("%s in one run (-want +got):\n%s", name, diff)
		}
		both := []formats.Format{formats.Pprof, formats.Perfetto}
		for _, first := range both {
			for _, second := range both {
				for _, third := range both {
					for between, s := range map[string]*profsym.Symbolizer{"nothing": nothing, "names": names, "lines": lines} {
						data := convert(lines, convert(s, convert(nothing, c.input, first), second), third)
						got := stackLines(t, convert(nothing, data, formats.Pprof))

						lost := []string{"earlier_code:21", "?"} // JIT code has lost its times, and in a trace its process
						if first == formats.Perfetto || second == formats.Perfetto && s == nothing {
							lost = append(lost, "last_code:11", "?")
						} else if second == formats.Perfetto && s == names {
							lost = append(lost, "last_code:11", "last_code:0")
						}
						// An entry appended to a trace serves the call and the interrupt alike.
						if second == formats.Perfetto && third == second && (first == second || s == nothing) {
							lost = append(lost, "victim:40", "victim:0", "victim:41", "victim:0")
						}
						want := strings.Split(strings.NewReplacer(lost...).Replace(strings.Join(c.want, "\n")), "\n")
						if diff := cmp.Diff(slices.Sorted(slices.Values(want)), got); diff != "" {
							t.Errorf("%s to %s, with %s to %s, with lines to %s (-want +got):\n%s", name, first, between, second, third, diff)
						}
					}
				}
			}
		}
	}
}
