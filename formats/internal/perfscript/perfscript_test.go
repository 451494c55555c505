package perfscript

import (
	"strings"
	"testing"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/formats/internal/model/modeltest"
	"github.com/profsym/profsym/symbol"
)

func TestWrite(t *testing.T) {
	b := model.NewBuilder()
	frame := func(binary symbol.Binary, address uint64, frames ...symbol.Frame) model.LocationID {
		m := b.Mapping(model.Mapping{Binary: binary, Mapping: symbol.Mapping{Start: 0x5000, Offset: 0x1000, PID: 7}})
		return b.NewLocation(model.Location{Mapping: m, Address: address, Frames: frames, Resolved: true})
	}
	stack := b.Stacks.Intern([]model.LocationID{
		frame(symbol.Binary{Kind: symbol.KernelModule, Name: "/lib/sha-fast.ko.xz"}, 0xffffffffc0000010),
		frame(symbol.Binary{Kind: symbol.UserJIT, Name: "//anon"}, 0x9000, symbol.Frame{LinkageName: "JS:*f", Offset: 1}),
		frame(symbol.Binary{Name: "/bin/a"}, 0x5020, symbol.Frame{LinkageName: "_Z3addIiEvT_"}, symbol.Frame{LinkageName: "main", Offset: 32}),
		b.Location(model.NoMapping, 0x10, 0),
	})
	b.Events, b.Timeline = []string{"cycles", "cpu-clock"}, &model.Timeline{}
	b.Timeline.Append(model.TimedSample{Time: 12_000_345_678, Stack: stack, Task: b.Task(model.Task{TID: 7, Comm: "#a b"}), CPU: 2, Period: 500})
	b.Timeline.Append(model.TimedSample{Time: 13e9, Stack: b.Stacks.Intern(nil), Task: b.Task(model.Task{TID: 8}), CPU: -1, Event: 1})
	const want = "a b     7 [002]    12.000345:        500    cycles: \n" +
		"\tffffffffc0000010 [unknown] ([sha_fast])\n" +
		"\t            9000 JS:*f+0x1 (/tmp/perf-7.map)\n" +
		"\t            1020 add<int>+0x20 (inlined)\n" +
		"\t            1020 main+0x20 (/bin/a)\n" +
		"\t              10 [unknown] ([unknown])\n\n" +
		":8     8    13.000000:          0 cpu-clock: \n\n"
	var out strings.Builder
	if err := Write(&out, b.Profile, modeltest.WriteOptions(t)); err != nil || out.String() != want {
		t.Errorf("error %v, text:\n%s\nwant:\n%s", err, &out, want)
	}

	out.Reset()
	b.Locations[2].Resolved = false
	if err := Write(&out, b.Profile, modeltest.WriteOptions(t)); err != nil || !strings.Contains(out.String(), " main (/bin/a)") {
		t.Errorf("error %v; a name from the input has no offset:\n%s", err, &out)
	}

	out.Reset()
	b.Tasks[0].Comm, b.Locations[1].Frames[0].LinkageName = "a\nb", "f\n\ng"
	if err := Write(&out, b.Profile, modeltest.WriteOptions(t)); err != nil || strings.Count(out.String(), "\n") != strings.Count(want, "\n") {
		t.Errorf("error %v; names must stay on their lines:\n%s", err, &out)
	}

	out.Reset()
	b.Tasks[0].Comm, b.Tasks[0].TID = "a", 12345
	if err := Write(&out, b.Profile, modeltest.WriteOptions(t)); err != nil || !strings.HasPrefix(out.String(), "a  12345 ") {
		t.Errorf("error %v; a name of one letter must be padded:\n%s", err, &out)
	}
}

func TestAProfileWithoutTimesIsRefused(t *testing.T) {
	err := Write(&strings.Builder{}, model.NewBuilder().Profile, modeltest.WriteOptions(t))
	if err == nil || !strings.Contains(err.Error(), "no times") {
		t.Errorf("got %v", err)
	}
}
