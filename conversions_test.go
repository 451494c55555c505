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

// encodePerfetto writes PerfSample packets, with the numbers of perfetto_trace.proto.
func encodePerfetto(_ *testing.T, samples []sample) []byte {
	number := func(field protowire.Number, value int) []byte {
		return protowire.AppendVarint(protowire.AppendTag(nil, field, protowire.VarintType), uint64(value))
	}
	message := func(field protowire.Number, parts ...[]byte) []byte {
		return protowire.AppendBytes(protowire.AppendTag(nil, field, protowire.BytesType), slices.Concat(parts...))
	}
	interned := [][]byte{
		message(17, number(1, 1), message(2, []byte("app"))),
		message(19, number(1, 1), number(4, appStart), number(5, appStart+appSize), number(7, 1)),
	}
	for site := range sites {
		interned = append(interned, message(6, number(1, site+1), number(3, 1), number(4, int(addressOf(site)-appStart))))
	}
	out := message(1, number(10, 1), number(13, 1), message(12, interned...))
	for i, s := range samples {
		stack := [][]byte{number(1, i+1)}
		for _, site := range slices.Backward(s.sites) {
			stack = append(stack, number(2, site+1))
		}
		definition := message(12, message(7, stack...))
		for range s.count {
			perfSample := message(66, number(2, 100), number(3, s.tid), number(4, i+1))
			out, definition = append(out, message(1, number(8, len(out)), number(10, 1), number(13, 2), definition, perfSample)...), nil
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

func parseFlamegraph(t *testing.T, page string) weights {
	var data struct {
		Columns []struct{ Name string }
		Column  int
		Strings []string
		Frames  [][]int
		Paths   []int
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
			path = append(path, data.Strings[data.Frames[frame][0]])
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
