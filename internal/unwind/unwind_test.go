package unwind

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/profsym/profsym/internal/base/testenv"
	"github.com/profsym/profsym/internal/object"
)

// A sample is one instruction of a program, as testdata/unwind/record.py saw it.
type sample struct {
	Registers []uint64
	Stack     []byte
	Frames    []Frame
}

func (s *sample) registers() Registers {
	registers := Registers{PC: s.Frames[0].Address}
	for number, value := range s.Registers {
		registers.Set(number, value)
	}
	return registers
}

// A program is a process that has one binary, at its link-time addresses.
type program struct {
	file    *object.File
	code    Code
	table   *Table
	samples []sample
	*Unwinder
}

func (p *program) Locate(address uint64) (Code, *Table, uint64) {
	for _, s := range p.file.Segments {
		if s.Executable && address-s.Addr < s.MemSize {
			return p.code, p.table, address
		}
	}
	return NoCode, nil, 0
}

func (p *program) unwind(s sample) ([]Frame, End) {
	registers := s.registers()
	return p.Unwind(p, &registers, s.Stack)
}

func open(t testing.TB, path string) *object.File {
	file, err := object.Open(path, object.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { file.Close() })
	return file
}

func load(t testing.TB, name string) *program {
	p := &program{file: open(t, testenv.Path("unwind/"+name)), code: InBinary}
	p.table, p.Unwinder = NewTable(p.file), New(ArchOf(p.file.Arch))
	if strings.HasSuffix(name, "debug-frame") {
		p.table = NewTable(open(t, p.file.Path+".debug"), p.file)
	}
	lines, err := gzip.NewReader(bytes.NewReader(testenv.Read(t, "unwind/"+name+".samples.gz")))
	if err != nil {
		t.Fatal(err)
	}
	for decoder := json.NewDecoder(lines); decoder.More(); {
		var s sample
		if err := decoder.Decode(&s); err != nil {
			t.Fatal(err)
		}
		p.samples = append(p.samples, s)
	}
	return p
}

func (p *program) wantTrueStacks(t *testing.T) {
	for _, s := range p.samples {
		if got, end := p.unwind(s); !slices.Equal(got, s.Frames) || end != Complete {
			t.Errorf("got %x (%v), want %x", addresses(got), end, addresses(s.Frames))
		}
	}
}

func addresses(frames []Frame) (all []uint64) {
	for _, frame := range frames {
		all = append(all, frame.Address)
	}
	return all
}

func (p *program) deepest() sample {
	return slices.MaxFunc(p.samples, func(a, b sample) int { return len(a.Frames) - len(b.Frames) })
}

func isPrefix(got, want []Frame) bool {
	return len(got) <= len(want) && slices.Equal(addresses(got), addresses(want[:len(got)]))
}

func isSubsequence(got, want []Frame) bool {
	for _, frame := range want {
		if len(got) > 0 && got[0] == frame {
			got = got[1:]
		}
	}
	return len(got) == 0
}

var described = []string{
	"x86_64-gcc", "x86_64-no-header", "x86_64-lld", "x86_64-debug-frame",
	"aarch64-gcc", "aarch64-no-header", "aarch64-lld", "aarch64-debug-frame", "aarch64-signed", "aarch64-signed-b-key",
}

func TestEveryInstruction(t *testing.T) {
	for _, name := range described {
		t.Run(name, func(t *testing.T) { load(t, name).wantTrueStacks(t) })
	}
}

func TestFixturesHoldSignatures(t *testing.T) {
	for _, name := range []string{"aarch64-signed", "aarch64-signed-b-key"} {
		if !slices.ContainsFunc(load(t, name).samples, func(s sample) bool { return s.Registers[armLink]>>48 != 0 }) {
			t.Errorf("%s has no signed return address", name)
		}
	}
}

// A kernel with 39-bit addresses puts the signature lower down.
func TestNarrowAddresses(t *testing.T) {
	p := load(t, "aarch64-signed")
	for _, s := range p.samples {
		s.Registers[armLink] |= 0x1a5 << 39
	}
	p.wantTrueStacks(t)
}

func TestWithoutSectionHeaders(t *testing.T) {
	const sectionTableOffset = 0x28
	p := load(t, "x86_64-gcc")
	data := bytes.Clone(p.file.Bytes())
	clear(data[sectionTableOffset:][:8])
	file, err := object.Parse("bare", data, object.Options{})
	if err != nil || file.Section(".eh_frame") != nil {
		t.Fatal(err)
	}
	p.table = NewTable(file)
	p.wantTrueStacks(t)
}

// Frame pointers miss the caller of a function that has not made its record,
// but give no frame that is not there.
func TestFramePointers(t *testing.T) {
	for _, name := range []string{"x86_64-frame-pointers", "aarch64-frame-pointers"} {
		p, whole := load(t, name), 0
		for _, s := range p.samples {
			got, _ := p.unwind(s)
			if slices.Equal(got, s.Frames) {
				whole++
			} else if !isSubsequence(got, s.Frames) {
				t.Errorf("%s: got %x, want %x", name, addresses(got), addresses(s.Frames))
			}
		}
		if whole < len(p.samples)/2 { // these programs are mostly prologues and leaves
			t.Errorf("%s: only %d of %d stacks are whole", name, whole, len(p.samples))
		}
	}
}

func TestShortCopy(t *testing.T) {
	for _, name := range described {
		p := load(t, name)
		for i, s := range p.samples {
			for size := i % 24; size < len(s.Stack); size += 24 + size/4 {
				got, end := p.unwind(sample{s.Registers, s.Stack[:size], s.Frames})
				if !isPrefix(got, s.Frames) || (len(got) == len(s.Frames)) != (end == Complete) || end != Complete && end != CopyRanOut {
					t.Fatalf("%s, %d bytes: got %x (%v), want the start of %x", name, size, addresses(got), end, addresses(s.Frames))
				}
			}
		}
	}
}

func TestEnds(t *testing.T) {
	p := load(t, "x86_64-gcc")
	s := p.deepest()
	check := func(what string, s sample, want End) {
		t.Helper()
		if got, end := p.unwind(s); len(got) != 1 || end != want {
			t.Errorf("%s: got %x (%v), want one frame (%v)", what, addresses(got), end, want)
		}
	}
	check("no registers", sample{nil, s.Stack, s.Frames}, NoRule)
	check("junk on the stack", sample{s.Registers, bytes.Repeat([]byte{0x11}, len(s.Stack)), s.Frames}, Misfit)
	check("no code", sample{s.Registers, s.Stack, []Frame{{Address: 0x10}}}, NoRule)
	p.table = load(t, "aarch64-gcc").table
	check("another architecture", s, BinaryMissing)
	p.table = NewTable(nil)
	check("no files", s, BinaryMissing)
	p.code, p.table = InMissingBinary, nil
	check("no binary", s, BinaryMissing)

	path := testenv.Write(t, filepath.Join(t.TempDir(), "walk"), p.file.Bytes())
	p.code, p.table = InBinary, NewTable(open(t, path))
	if os.Truncate(path, 0) == nil && os.PathSeparator == '/' { // elsewhere the file is read, not mapped
		check("a binary that shrank", s, BinaryMissing)
	}
}

func TestGeneratedCode(t *testing.T) {
	p := load(t, "x86_64-frame-pointers")
	p.code, p.table = Generated, nil
	for _, s := range p.samples {
		// In the recursion, once a function has set up its record.
		if len(s.Frames) == 5 && s.Frames[1] == s.Frames[2] && s.Registers[x86FP] == s.Registers[x86SP] {
			if got, end := p.unwind(s); !slices.Equal(got, s.Frames) || end != Complete {
				t.Errorf("got %x (%v), want %x", addresses(got), end, addresses(s.Frames))
			}
			return
		}
	}
	t.Error("no such sample")
}

// trampolines is a process whose code at 0x1000 is a trampoline and whose other code keeps frame pointers.
type trampolines struct{}

func (trampolines) Locate(address uint64) (Code, *Table, uint64) {
	if address>>12 == 1 {
		return Trampoline, nil, 0
	}
	return Generated, nil, 0
}

func TestTrampolinesWithAndWithoutAFrameRecord(t *testing.T) {
	const sp, junk = 0x7000, 0x55
	for name, words := range map[string][]uint64{
		"sub $8, %rsp": {sp + 32, 0x1006, junk, 0x3000, 0, 0x4000},
		"push %rbp":    {sp + 16, 0x1006, sp + 32, 0x3000, 0, 0x4000},
	} {
		registers := Registers{PC: 0x2000}
		registers.Set(x86SP, sp)
		registers.Set(x86FP, sp)
		stack, _ := binary.Append(nil, binary.LittleEndian, words)
		got, end := New(&amd64).Unwind(trampolines{}, &registers, stack)
		if want := []uint64{0x2000, 0x1006, 0x3000, 0x4000}; !slices.Equal(addresses(got), want) || end != Complete {
			t.Errorf("%s: got %x (%v), want %x", name, addresses(got), end, want)
		}
	}
}

func TestSharedTable(t *testing.T) {
	p := load(t, "x86_64-debug-frame")
	var group sync.WaitGroup
	for range 4 {
		own := *p
		own.Unwinder = New(p.arch)
		group.Go(func() { own.wantTrueStacks(t) })
	}
	group.Wait()
}

func TestNoAllocation(t *testing.T) {
	p := load(t, "x86_64-gcc")
	if n := testing.AllocsPerRun(1, func() {
		for _, s := range p.samples {
			p.unwind(s)
		}
	}); n > 0 {
		t.Errorf("%v allocations once the rules are known", n)
	}
}

func BenchmarkUnwind(b *testing.B) {
	p := load(b, "x86_64-gcc")
	s := p.deepest()
	for registers := s.registers(); b.Loop(); {
		p.Unwind(p, &registers, s.Stack)
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(s.Frames)), "ns/frame")
}

func FuzzBinary(f *testing.F) {
	programs := []*program{load(f, "x86_64-gcc"), load(f, "aarch64-no-header"), load(f, "x86_64-debug-frame")}
	f.Add(uint8(0), bytes.Clone(programs[0].file.Bytes()))
	f.Add(uint8(1), bytes.Clone(programs[1].file.Bytes()))
	f.Add(uint8(2), testenv.Read(f, "unwind/x86_64-debug-frame.debug"))
	f.Fuzz(func(t *testing.T, which uint8, data []byte) {
		file, err := object.Parse("fuzzed", data, object.Options{MaxDecompressed: 1 << 20})
		if err != nil {
			return
		}
		defer file.Close()
		p := programs[int(which)%len(programs)]
		p.table = NewTable(file)
		for _, s := range p.samples {
			if got, _ := p.unwind(s); len(got) == 0 || len(got) > len(s.Stack)/8+2 {
				t.Fatalf("%d frames from %d bytes", len(got), len(s.Stack))
			}
		}
	})
}

func TestAHandlerOnAStackOfItsOwn(t *testing.T) {
	const savedSP = 40 + 15*8 // in struct ucontext
	p := load(t, "x86_64-gcc")
	for _, s := range p.samples {
		if len(s.Frames) > 2 && s.Frames[1].Exact && p.table.siteAt(s.Frames[0].Address, true).rule.kind == signalFrame {
			binary.LittleEndian.PutUint64(s.Stack[savedSP:], s.Registers[x86SP]+1<<30)
			if got, end := p.unwind(s); !slices.Equal(got, s.Frames[:2]) || end != SignalStack {
				t.Errorf("got %x (%v), want %x", addresses(got), end, addresses(s.Frames[:2]))
			}
			return
		}
	}
	t.Error("no such sample")
}

// makecontext has a function return to the first byte of another.
func TestAPlantedReturnAddressEndsTheStack(t *testing.T) {
	p := load(t, "x86_64-gcc")
	for _, s := range p.samples {
		entry := s.Frames[0].Address
		if len(s.Frames) > 1 && p.table.recordedRule(entry-1) == nil && binary.LittleEndian.Uint64(s.Stack) == s.Frames[1].Address {
			binary.LittleEndian.PutUint64(s.Stack, entry)
			if got, end := p.unwind(s); !slices.Equal(got, []Frame{{entry, true}, {entry, true}}) || end != Complete {
				t.Errorf("got %v (%v), want %#x twice", got, end, entry)
			}
			return
		}
	}
	t.Error("no function follows padding")
}
