package perfetto

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/formats/internal/model/modeltest"
	"github.com/profsym/profsym/formats/internal/wire"
	"github.com/profsym/profsym/symbol"
)

func convert(t *testing.T, p *model.Profile) (back *model.Profile, leftOut []model.Note) {
	t.Helper()
	options := modeltest.WriteOptions(t)
	options.LeftOut = func(note model.Note) { leftOut = append(leftOut, note) }
	var out bytes.Buffer
	must(t, Write(&out, p, options))
	equal(t, "recognized", true, Recognize(out.Bytes()[:min(out.Len(), 4096)]))
	back = read(t, out.Bytes())
	if len(p.Samples) > 0 {
		equal(t, "the reader's notes", nil, back.Notes)
	}
	return back, leftOut
}

// randomStacks has few names and addresses, so that one address often stands for different code.
func randomStacks(random *rand.Rand) *model.Builder {
	b := model.NewBuilder()
	for _, kind := range []symbol.Kind{symbol.UserFile, symbol.UserFile, symbol.UserJIT} {
		b.Mapping(model.Mapping{Binary: symbol.Binary{Kind: kind, Name: "/bin/a", Inode: random.Uint64()}, Mapping: symbol.Mapping{Limit: 0x1000}})
	}
	for i := range 30 {
		l := model.Location{Mapping: model.MappingID(random.IntN(4) - 1), Address: 1 + random.Uint64N(8), Fixed: random.IntN(8) == 0}
		for range 1 + random.IntN(3) {
			l.Frames = append(l.Frames, symbol.Frame{LinkageName: fmt.Sprint("f", random.IntN(5)), File: "a.c", Line: random.IntN(3)})
		}
		if i%5 == 0 {
			l.Frames, l.Address, l.Fixed = nil, 0x100+l.Address, false
		}
		b.NewLocation(l)
	}
	for range 40 {
		stack := make([]model.LocationID, random.IntN(6))
		for i := range stack {
			stack[i] = model.LocationID(random.IntN(len(b.Locations)))
		}
		b.Stacks.Intern(stack)
	}
	for tid := 7; tid < 10; tid++ {
		b.Task(model.Task{PID: 7, TID: tid, Comm: fmt.Sprint("thread", tid), Process: "a"})
	}
	return b
}

func TestTotalsSurvive(t *testing.T) {
	all := []model.ValueType{{Name: "samples", Unit: "count"}, {Name: "cpu", Unit: "nanoseconds"}, {Name: "space", Unit: "bytes"}, {Name: "delay", Unit: "ms"}}
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 1))
		b := randomStacks(random)
		for _, i := range random.Perm(len(all))[:1+random.IntN(len(all))] {
			b.Columns = append(b.Columns, all[i])
		}
		if seed%10 == 0 {
			b.Columns[0].Unit = ""
		}
		b.DefaultColumn = random.IntN(len(b.Columns))
		for range 100 {
			values := b.Values(model.StackID(random.IntN(b.Stacks.Len())), model.TaskID(random.IntN(len(b.Tasks))))
			values[random.IntN(len(values))] += random.Int64N(1 << 50)
		}
		back, _ := convert(t, b.Profile)
		for _, column := range b.Columns {
			equal(t, fmt.Sprint("seed ", seed, column), weights(t, b.Profile, column.Name), weights(t, back, column.Name))
		}
		equal(t, "default column", b.Columns[b.DefaultColumn].Name, back.Columns[back.DefaultColumn].Name)
	}
}

func TestTimelineSurvives(t *testing.T) {
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 2))
		b := randomStacks(random)
		b.Events, b.Timeline = []string{"cycles", "faults"}, &model.Timeline{}
		b.Columns = []model.ValueType{{Name: "cycles_sample"}, {Name: "cycles_event"}, {Name: "faults_sample"}, {Name: "faults_event"}}
		b.Envs[0] = symbol.Environment{OSRelease: "6.1.0", Arch: "x86_64"}
		for i := range uint64(200) {
			tick := model.TimedSample{
				Time: 10*i + random.Uint64N(10), Stack: model.StackID(random.IntN(b.Stacks.Len())), Task: model.TaskID(random.IntN(len(b.Tasks))),
				CPU: random.IntN(4) - 1, Event: random.IntN(2), Period: random.Uint64N(1000),
			}
			b.Timeline.Append(tick)
			values := b.Values(tick.Stack, tick.Task)
			values[2*tick.Event]++
			values[2*tick.Event+1] += int64(tick.Period)
		}
		back, leftOut := convert(t, b.Profile)
		for _, column := range b.Columns {
			equal(t, fmt.Sprint("seed ", seed, column), weights(t, b.Profile, column.Name), weights(t, back, column.Name))
		}
		describe := func(p *model.Profile) (lines []string) {
			for _, tick := range ticks(t, p) {
				lines = append(lines, fmt.Sprint(tick.Time, p.Tasks[tick.Task], tick.CPU, p.Events[tick.Event], tick.Period))
			}
			return lines
		}
		equal(t, "timeline", describe(b.Profile), describe(back))
		equal(t, "events", b.Events, back.Events)
		equal(t, "machine", b.Envs, back.Envs)
		equal(t, "left out", nil, leftOut)
	}
}

func TestUnknownFramesKeepTheirAddresses(t *testing.T) {
	const text = 0xffffffff81000000
	app := symbol.Binary{Name: "/bin/a", BuildID: "abcd"}
	kernel := model.Mapping{Binary: symbol.Binary{Kind: symbol.KernelImage, Name: "[kernel.kallsyms]_text"}, Mapping: symbol.Mapping{Start: text, Limit: text + 99}}
	for _, c := range []struct {
		in, out         model.Mapping
		address, result uint64
	}{
		{
			model.Mapping{Binary: app, Mapping: symbol.Mapping{Start: 0x7000, Limit: 0x9000, Offset: 0x1000}},
			model.Mapping{Binary: app, Mapping: symbol.Mapping{Space: symbol.RelativePC, Start: 0x7000, Limit: 0x9000, Offset: 0x1000}},
			0x7010, 0x1010,
		},
		{
			model.Mapping{Binary: app, Mapping: symbol.Mapping{Space: symbol.LinkTime}},
			model.Mapping{Binary: app, Mapping: symbol.Mapping{Space: symbol.LinkTime}},
			0x401010, 0x401010,
		},
		{kernel, kernel, text + 5, text + 5},
	} {
		b := model.NewBuilder()
		b.Columns = []model.ValueType{samplesColumn()}
		b.Values(b.Stacks.Intern([]model.LocationID{b.Location(b.Mapping(c.in), c.address, 0)}), b.Task(model.Task{}))[0]++
		back, _ := convert(t, b.Profile)
		equal(t, "mappings", []model.Mapping{c.out}, back.Mappings)
		equal(t, "locations", []model.Location{{Address: c.result}}, back.Locations)
	}
}

func TestProcessWithoutThreads(t *testing.T) {
	b := model.NewBuilder()
	b.Columns = []model.ValueType{samplesColumn()}
	for _, task := range []model.Task{{PID: 7, Comm: "a"}, {PID: 8, Comm: "b"}} {
		b.Values(b.Stacks.Intern(nil), b.Task(task))[0]++
	}
	back, leftOut := convert(t, b.Profile)
	equal(t, "tasks", []model.Task{{PID: 7, Comm: "a", Process: "a"}, {PID: 8, Comm: "b", Process: "b"}}, back.Tasks)
	equal(t, "notes", totals{"no-timeline": 1}, codes(leftOut))
}

func TestLeftOut(t *testing.T) {
	b := model.NewBuilder()
	b.Columns = []model.ValueType{samplesColumn()}
	convert(t, b.Profile) // an empty profile is a trace too
	stack := b.Stacks.Intern(nil)
	b.Values(stack, b.Task(model.Task{TID: 1, Comm: "sh", Labels: []model.Label{{Key: "k", Text: "v"}}}))[0] = -4
	b.Values(stack, b.Task(model.Task{TID: 1, Comm: "cc"}))[0] = 3
	back, leftOut := convert(t, b.Profile)
	equal(t, "weights", totals{"": 3}, weights(t, back, ""))
	equal(t, "labels and a negative value", totals{"left-out": 2, "no-timeline": 1}, codes(leftOut))
}

func TestKernelKeepsItsRecordedEnd(t *testing.T) {
	const text, end, initCode uint64 = 0xffffffff9a000000, 0xffffffff9ae01ef2, 0xffffffff9c000010
	s := modeltest.NewStacker()
	s.Envs[0].Kernel = symbol.Kernel{Anchor: "_text", AnchorAddress: text, End: end}
	stretched := s.Mapping(model.Mapping{Binary: symbol.Binary{Kind: symbol.KernelImage}, Mapping: symbol.Mapping{Start: text, Limit: initCode + 1}})
	s.Values(s.Stacks.Intern([]model.LocationID{s.Location(stretched, text+5, 0), s.Location(stretched, initCode, 0)}), s.Task(model.Task{}))[0]++
	back, _ := convert(t, s.Profile)
	limits := map[uint64]uint64{}
	for _, id := range back.Stacks.At(0) {
		l := back.Locations[id]
		limits[l.Address] = back.Mappings[l.Mapping].Limit
	}
	equal(t, "limits by address", map[uint64]uint64{text + 5: end, initCode: initCode + 1}, limits)
}

// Perfetto 47 drops a stack in which a frame's mapping is not interned, and later versions
// merge the frames of a mapping that have one name and rel_pc.
func TestEveryFrameHasAMappingAndStaysApart(t *testing.T) {
	b := randomStacks(rand.New(rand.NewPCG(1, 3)))
	b.Columns = []model.ValueType{samplesColumn()}
	for stack := range b.Stacks.Len() {
		b.Values(model.StackID(stack), 0)[0]++
	}
	var out bytes.Buffer
	must(t, Write(&out, b.Profile, modeltest.WriteOptions(t)))
	mappings, frames := map[uint64]bool{}, map[[3]uint64]int{}
	for packets := wire.Walk(out.Bytes()); packets.Next(); {
		packet := wire.Decode(packets.Bytes())
		for f := wire.Walk(packet.Bytes(12)); f.Next(); {
			switch entry := wire.Decode(f.Bytes()); f.Number {
			case 19:
				mappings[entry.Uint(1)] = true
			case 6:
				equal(t, "the frame's mapping is interned", true, entry.Uint(3) != 0 && mappings[entry.Uint(3)])
				if entry.Has(5) {
					frames[[3]uint64{entry.Uint(2), entry.Uint(3), entry.Uint(4)}]++
				}
			}
		}
	}
	equal(t, "frames with a source file", true, len(frames) > 0)
	for key, count := range frames {
		equal(t, fmt.Sprint("frames with the name, mapping and rel_pc ", key), 1, count)
	}
}
