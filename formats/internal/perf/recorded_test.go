package perf

import (
	"bytes"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/formats/internal/model/modeltest"
	"github.com/profsym/profsym/formats/internal/perfscript"
	"github.com/profsym/profsym/internal/base/testenv"
	"github.com/profsym/profsym/internal/binaries"
	"github.com/profsym/profsym/internal/locate"
	"github.com/profsym/profsym/internal/unwind"
	"github.com/profsym/profsym/symbol"
)

func withProgram() model.ReadOptions {
	options := modeltest.ReadOptions()
	options.Binaries = programAt(testenv.Path("perf/spin"))
	return options
}

type folder struct {
	model.Input
	path string
}

func (f folder) Folder() string { return f.path }

// describe gives each sample as perf script -F comm,tid,time,period,ip does, on one line.
func describe(t *testing.T, p *model.Profile, movedBack uint64) (samples []string) {
	for _, timed := range timelineOf(t, p) {
		task := p.Tasks[timed.Task]
		sample := fmt.Sprintf("%s %d %d.%09d: %d", task.Comm, task.TID, timed.Time/1e9, timed.Time%1e9, timed.Period)
		for i, id := range p.Stacks.At(timed.Stack) {
			l := p.Locations[id]
			m := p.Mappings[l.Mapping]
			sample += " " + strconv.FormatUint(l.Address-m.Start+m.Offset+min(uint64(i), movedBack), 16)
		}
		samples = append(samples, sample)
	}
	return samples
}

func expected(t *testing.T, name string) (samples []string) {
	for sample := range strings.SplitSeq(strings.TrimSpace(string(testenv.Read(t, "perf/"+name+".expected"))), "\n\n") {
		samples = append(samples, strings.Join(strings.Fields(sample), " "))
	}
	return samples
}

func TestSamplesAreThoseOfPerfScript(t *testing.T) {
	// perf moves return addresses back only where it unwinds.
	for name, movedBack := range map[string]uint64{"file": 1, "pipe": 1, "zstd": 1, "dwarf": 0} {
		p := read(t, testenv.Read(t, "perf/"+name+".data"), withProgram())
		check(t, name, describe(t, p, movedBack), expected(t, name))
		check(t, name+"'s notes", p.Notes, nil)
		check(t, name+"'s events", p.Events, []string{"cpu-clock:u"})
		check(t, name+"'s host", p.Envs[0].Hostname, "demo")
	}
}

func TestFolder(t *testing.T) {
	header := testenv.Read(t, "perf/folder.data/data")
	p, err := Read(t.Context(), folder{modeltest.Input(t, header), testenv.Path("perf/folder.data")}, withProgram())
	if err != nil {
		t.Fatal(err)
	}
	check(t, "samples", describe(t, p, 1), expected(t, "folder"))
	noteOf(t, read(t, header, withProgram()), "part-of-folder")
	killed := bytes.Clone(header[:little.Uint64(header[40:])+little.Uint64(header[48:])]) // the data's offset and size
	little.PutUint64(killed[48:], 0)
	noteOf(t, read(t, killed, withProgram()), "part-of-folder")
}

func TestCutAndKilledCapturesGiveTheirWholeRecords(t *testing.T) {
	data, want := testenv.Read(t, "perf/file.data"), expected(t, "file")
	start, size := little.Uint64(data[40:]), little.Uint64(data[48:])
	killed := slices.Clone(data[:start+size])
	clear(killed[48:56])
	for name, content := range map[string][]byte{
		"cut": data[:start+size-3], "killed": killed[:len(killed)-3], "zeros": append(killed, make([]byte, 64)...),
	} {
		p := read(t, content, withProgram())
		check(t, name, describe(t, p, 1), want)
		noteOf(t, p, "truncated-input")
	}
}

func TestCutStacksAreExplained(t *testing.T) {
	data := testenv.Read(t, "perf/dwarf.data")
	note := noteOf(t, read(t, data, modeltest.ReadOptions()), "cut-stacks-missing-binary")
	count := len(expected(t, "dwarf"))
	check(t, "text", note.Text,
		fmt.Sprintf("%d of %d stacks (100.0%%) are cut short: /opt/demo/spin is needed to unwind them", count, count))

	c := newTruncations()
	th := &thread{}
	c.add(&stackJob{keptSample: keptSample{thread: th}, sp: 0x9000, stack: make([]byte, 1024), room: 1024}, true)
	c.add(&stackJob{keptSample: keptSample{thread: th}, sp: 0x8000, stack: make([]byte, 1024), room: 1024, end: unwind.CopyRanOut}, true)
	var notes noteList
	c.addNotes(&notes)
	check(t, "notes", notes, noteList{{
		Code: "cut-stacks", Count: 1, Remedy: "record with --call-graph dwarf,8192",
		Text: "1 of 2 stacks (50.0%) are cut short: the 1024 bytes that were copied are too few",
	}})
}

func TestEachKindOfCutHasItsOwnAdvice(t *testing.T) {
	for _, c := range []struct {
		end  unwind.End
		last symbol.Binary
		want string
	}{
		{unwind.SignalStack, symbol.Binary{Name: "/libc.so"}, "signal"},
		{unwind.NoRule, symbol.Binary{Kind: symbol.UserJIT}, "PreserveFramePointer"},
		{unwind.BinaryMissing, symbol.Binary{Name: "[vdso]"}, "bundle"},
		{unwind.NoRule, symbol.Binary{Name: "/app"}, "build it with"},
		{unwind.Misfit, symbol.Binary{Name: "/app"}, "C++ throw"},
		{unwind.NoRule, symbol.Binary{}, "outside the recorded mappings"},
	} {
		truncations, at := newTruncations(), snapshot{user: leaf(0, 0x10, newMapping(c.last, 0, 0x10, 0))}
		truncations.add(&stackJob{keptSample: keptSample{snapshot: at}, frames: []uint64{1}, end: c.end}, true)
		var notes noteList
		if truncations.addNotes(&notes); len(notes) != 1 || !strings.Contains(notes[0].Text+notes[0].Remedy, c.want) {
			t.Fatalf("%v: got %v, want a note with %q", c.end, notes, c.want)
		}
		if strings.Contains(notes[0].Remedy, "build it") != (c.want == "build it with") {
			t.Errorf("%v: only code without rules is to be rebuilt, got %v", c.end, notes)
		}
	}
}

func TestScriptHasTheLinesOfPerfScript(t *testing.T) {
	var out bytes.Buffer
	if err := perfscript.Write(&out, read(t, testenv.Read(t, "perf/file.data"), withProgram()), modeltest.WriteOptions(t)); err != nil {
		t.Fatal(err)
	}
	frame := regexp.MustCompile(`(?m)^\t[ 0-9a-f]{16} \S+`)
	check(t, "text", frame.ReplaceAllString(out.String(), "frame"),
		frame.ReplaceAllString(string(testenv.Read(t, "perf/file.script")), "frame"))
}

func FuzzRead(f *testing.F) {
	for _, name := range []string{"file", "pipe", "zstd", "dwarf"} {
		data := testenv.Read(f, "perf/"+name+".data")
		f.Add(data[:min(len(data), 16<<10)])
	}
	fuzzRead(f)
}

func fuzzRead(f *testing.F) {
	options := withProgram()
	options.MaxDecompressed = 1 << 22
	f.Fuzz(func(t *testing.T, data []byte) {
		p, err := Read(t.Context(), modeltest.Input(t, data), options)
		if err != nil {
			return
		}
		defer p.Close()
		if p.PostProcess != nil {
			p.PostProcess()
		}
		if err := perfscript.Write(io.Discard, p, modeltest.WriteOptions(t)); err != nil {
			t.Fatal(err)
		}
	})
}

func BenchmarkRead(b *testing.B) {
	s := newScript(little)
	s.mmap(5, 0x1000, 1<<20, "/main")
	for i := range uint64(100_000) {
		s.sample(5, userMark, 0x1000+i%9973, 0x2000+i%7, 0x3000, 0x4000, 0x5000, 0x6000, 0x7000, 0x8000)
	}
	b.SetBytes(int64(len(s.data)))
	b.ReportAllocs()
	for b.Loop() {
		s.read(b)
	}
}

type saved struct {
	model.Input
	at time.Time
}

func (s saved) Modified() time.Time { return s.at }

// The end decides which of this machine's processes and files can be the recorded ones.
func TestASavedCaptureEndedWhenItWasWritten(t *testing.T) {
	at := time.Unix(1_700_000_000, 0)
	for _, name := range []string{"file", "pipe"} {
		p, err := Read(t.Context(), saved{modeltest.Input(t, testenv.Read(t, "perf/"+name+".data")), at}, modeltest.ReadOptions())
		if err != nil {
			t.Fatal(err)
		}
		check(t, name, p.Envs[0].End, at)
	}
}

// oneProgram lends the unwinder one file for every binary that it may be.
type oneProgram struct {
	binaries.Handle
	*binaries.Programs
}

func programAt(path string) symbol.Symbolizer {
	store := binaries.New(binaries.Options{Config: locate.Config{Root: locate.Root(testenv.Path("jit"))}})                   // which has no binaries
	programs, _ := binaries.NewPrograms(store, binaries.ProgramOptions{PathFor: func(symbol.Binary) string { return path }}) // only tools can fail
	return oneProgram{binaries.NewHandle(programs), programs}
}
