package gopcln

import (
	"bytes"
	"cmp"
	"debug/buildinfo"
	"encoding/binary"
	"go/version"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/profsym/profsym/internal/base/testenv"
	"github.com/profsym/profsym/internal/object"
	"github.com/profsym/profsym/symbol"
)

type variant struct {
	name, system, arch, mode string
	cgo                      bool
	linker                   string // a C linker; Go's own if empty
	thorough                 bool   // only for PROFSYM_TEST_GO, as each target compiles the runtime anew
}

// build links testdata/golang/tally.
func (v variant) build(t testing.TB, goCommand, linkerFlags string) string {
	t.Helper()
	env := []string{"GOOS=" + cmp.Or(v.system, "linux"), "GOARCH=" + cmp.Or(v.arch, runtime.GOARCH), "CGO_ENABLED=0", "GOFLAGS=", "GOROOT=", "GOWORK=off"}
	if v.cgo {
		if runtime.GOOS != "linux" {
			t.Skip("needs a C compiler for Linux")
		}
		env = append(env, "CGO_ENABLED=1", "CC="+testenv.Tool(t, "gcc"))

	}
	if v.linker != "" {
		name, folder := "ld."+v.linker, t.TempDir()
		if err := os.Symlink(testenv.Tool(t, name, name+"-22"), filepath.Join(folder, name)); err != nil {
			t.Fatal(err)
		}
		env = append(env, "PATH="+folder+":"+os.Getenv("PATH"))
		linkerFlags += " -linkmode=external -extldflags=-fuse-ld=" + v.linker
	}
	output := filepath.Join(t.TempDir(), "tally")
	command := exec.Command(goCommand, "build", "-trimpath", "-buildvcs=false", "-buildmode="+cmp.Or(v.mode, "exe"), "-ldflags="+linkerFlags, "-o", output)
	command.Dir, command.Env = testenv.Path("golang/tally"), append(os.Environ(), env...)
	if said, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%v: %v\n%s", command, err, said)
	}
	return output
}

func open(t testing.TB, path string) (*object.File, *Table) {
	t.Helper()
	file := must(object.Open(path, object.Options{}))
	t.Cleanup(func() { file.Close() })
	table, err := Open(file)
	if table == nil {
		t.Fatalf("Open = nil, %v", err)
	}
	return file, table
}

// PROFSYM_TEST_GO may list the go commands of other releases, separated as in PATH.
func TestStrippedProgramAgreesWithTheDWARFOfItsTwin(t *testing.T) {
	commands := filepath.SplitList(os.Getenv("PROFSYM_TEST_GO"))
	thorough := len(commands) > 0
	if !thorough {
		commands = []string{testenv.Tool(t, "go")}
	}
	for _, goCommand := range commands {
		for _, v := range []variant{
			{name: "plain"},
			{name: "32-bit", arch: "386"},
			{name: "Mach-O arm64", system: "darwin", arch: "arm64"},
			{name: "PE", system: "windows", arch: "amd64"},
			{name: "bfd", cgo: true, linker: "bfd"},
			{name: "lld PIE", cgo: true, linker: "lld", mode: "pie"},
			{name: "bfd PIE", cgo: true, linker: "bfd", mode: "pie", thorough: true},
			{name: "lld library", cgo: true, linker: "lld", mode: "c-shared", thorough: true},
			{name: "PIE", mode: "pie", thorough: true},
			{name: "arm64", arch: "arm64", thorough: true},
			{name: "big-endian", arch: "s390x", thorough: true},
			{name: "PE 32-bit", system: "windows", arch: "386", thorough: true},
			{name: "Mach-O amd64", system: "darwin", arch: "amd64", thorough: true},
		} {
			if thorough || !v.thorough {
				t.Run(v.name, func(t *testing.T) {
					t.Parallel()
					t.Log(goCommand)
					compareWithTwin(t, v.build(t, goCommand, "-s -w"), v.build(t, goCommand, ""), v.cgo)
				})
			}
		}
	}
}

func compareWithTwin(t *testing.T, stripped, twin string, hasC bool) {
	file, table := open(t, stripped)
	twinFile, twinTable := open(t, twin)
	if file.HasDWARF() || !twinFile.HasDWARF() {
		t.Fatal("only the twin should have DWARF")
	}
	shift := file.Section(".text").Addr - twinFile.Section(".text").Addr
	var compared, inlined, inC, differing int
	var got []symbol.Frame
	functions, rows := functionsOf(readDWARF(twin))
	for _, function := range functions {
		start, end := function.ranges[0][0], function.ranges[0][1]
		for address := start; address < end; address += 7 {
			got = table.AppendFrames(got[:0], address+shift)
			if !function.isGo {
				if inC++; len(got) > 0 {
					t.Fatalf("%#x in the C function %s is named %+v", address, function.name, got)
				}
				continue
			}
			if rowAt(rows, address).Address < start {
				continue // DWARF has no line for the first instructions of some wrappers
			}
			want := function.framesAt(address, rows)
			compared++
			inlined += min(1, len(want)-1)
			same := slices.EqualFunc(got, want, func(g, w symbol.Frame) bool {
				// A generated wrapper shares its DWARF entry, and so the first line, with what it wraps.
				sameStart := g.StartLine == w.StartLine || !twinTable.hasStartLine || w.StartLine == 0 || !strings.HasPrefix(g.File, "tally/")
				return plainName(g.LinkageName) == plainName(w.LinkageName) && path.Base(g.File) == path.Base(w.File) && g.Line == w.Line && sameStart
			})
			if !same || got[len(got)-1].Offset != address-start {
				if differing++; differing <= 3 {
					t.Logf("%#x:\n got %+v\nwant %+v", address, got, want)
				}
			}
		}
	}
	t.Logf("%d addresses, %d inlined, %d in C, %d differ", compared, inlined, inC, differing)
	// The DWARF of older releases lacks the calls inlined into wrappers, and the lines of a few instructions.
	tolerated := 0
	if version.Compare(must(buildinfo.ReadFile(twin)).GoVersion, "go1.22") < 0 {
		tolerated = compared / 1000
	}
	if differing > tolerated {
		t.Error("the tables disagree with the DWARF")
	}
	if compared < 10000 || inlined < 1000 || hasC && inC == 0 {
		t.Error("the DWARF gave too little to compare")
	}
}

func TestEdges(t *testing.T) {
	program := variant{arch: "amd64"}.build(t, testenv.Tool(t, "go"), "")
	file, table := open(t, program)
	var functions []object.Symbol
	for s := range file.Symbols() {
		if s.Kind == object.Function && s.Size > 0 {
			functions = append(functions, s)
		}
	}
	slices.SortFunc(functions, func(a, b object.Symbol) int { return cmp.Compare(a.Addr, b.Addr) })

	t.Run("padding has no name", func(t *testing.T) {
		gaps := []uint64{0, functions[0].Addr - 1, 1<<64 - 1, functions[0].Addr + 1<<32}
		for i, s := range functions {
			if end := s.Addr + s.Size; i+1 == len(functions) || end < functions[i+1].Addr {
				gaps = append(gaps, end)
			}
		}
		for _, address := range gaps {
			if frames := table.AppendFrames(nil, address); len(frames) > 0 {
				t.Fatalf("%#x is named %+v", address, frames)
			}
		}
	})
	t.Run("stack frames", func(t *testing.T) {
		// The runtime's source says: TEXT runtime·call32(SB), WRAPPER, $32-48, and goexit is a TOPFRAME.
		const topFrame, assembly, savedFramePointer = 1, 4, 8
		for name, want := range map[string]Stack{
			"runtime.call32.abi0": {"runtime.call32", 32 + savedFramePointer, assembly},
			"runtime.goexit.abi0": {"runtime.goexit", 0, assembly | topFrame},
		} {
			s := functions[slices.IndexFunc(functions, func(s object.Symbol) bool { return s.Name == name })]
			if got, ok := table.StackAt(s.Addr + s.Size/2); !ok || got != want {
				t.Errorf("%s: %+v, %v; want %+v", name, got, ok, want)
			}
		}
		if got, ok := table.StackAt(0); ok {
			t.Errorf("address 0: %+v", got)
		}
	})
	t.Run("no allocation", func(t *testing.T) {
		frames := make([]symbol.Frame, 0, 32)
		if n := testing.AllocsPerRun(1, func() {
			for _, s := range functions {
				frames = table.AppendFrames(frames[:0], s.Addr+s.Size/2)
			}
		}); n != 0 {
			t.Errorf("%v allocations", n)
		}
	})
	at := bytes.Index(file.Bytes(), must(file.Section(".gopclntab").Data())[:64])
	for want, damage := range map[string]func(header []byte){
		"before Go 1.18":   func(h []byte) { h[0] = 0xfa },
		"unknown version":  func(h []byte) { h[0] = 0xf7 },
		"no room":          func(h []byte) { h[15] = 0x7f },
		"outside the file": func(h []byte) { h[70] = 1 },
		"module data":      func(h []byte) { h[32]++ },
		"not in one piece": func(h []byte) { h[8]-- },
	} {
		t.Run(want, func(t *testing.T) {
			data := bytes.Clone(file.Bytes())
			damage(data[at:])
			if _, err := Open(must(object.Parse("tally", data, object.Options{}))); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("error = %v", err)
			}
		})
	}
}

func TestOtherProgramsHaveNoTable(t *testing.T) {
	file := must(object.Parse("shapes", testenv.Read(t, "macho/shapes"), object.Options{Arch: "arm64"}))
	if table, err := Open(file); table != nil || err != nil {
		t.Errorf("Open = %v, %v", table, err)
	}
}

// Apple's linker cannot run here, so the words are built from dyld_chained_ptr_64_rebase.
func TestChainedFixups(t *testing.T) {
	const next = 2 << 51
	for _, c := range []struct{ word, header, want uint64 }{
		{next | 0x1_0008_0000, 0x1_0007_0000, 0x1_0008_0000}, // an address
		{next | 0x8_0000, 0x1_0007_0000, 0x1_0008_0000},      // an offset in a program
		{next | 0x8_0000, 0x7_0000, 0x8_0000},                // in a library
	} {
		if got := pointer(&object.File{MachO: true}, c.word, header{address: c.header}); got != c.want {
			t.Errorf("pointer(%#x) = %#x, want %#x", c.word, got, c.want)
		}
	}
}

// FuzzTable writes over a place in the tables of a real program, which is too large to be a seed.
func FuzzTable(f *testing.F) {
	data := must(os.ReadFile(variant{}.build(f, testenv.Tool(f, "go"), "-s -w")))
	file := must(object.Parse("tally", data, object.Options{}))
	tables, text := must(file.Section(".gopclntab").Data()), file.Section(".text")
	f.Add(uint32(8), []byte{0xff})
	f.Add(binary.LittleEndian.Uint32(tables[64:]), bytes.Repeat([]byte{0x80}, 64))
	f.Add(uint32(len(tables)-20000), make([]byte, 4096))
	f.Fuzz(func(t *testing.T, at uint32, patch []byte) {
		place := tables[int(at)%len(tables):]
		defer copy(place, bytes.Clone(place[:min(len(place), len(patch))]))
		copy(place, patch)
		table, _ := Open(file)
		for address := text.Addr; address < text.Addr+text.Size; address += 509 {
			table.StackAt(address)
			for _, frame := range table.AppendFrames(nil, address) {
				if frame.LinkageName == "" || frame.Line < 0 {
					t.Fatalf("%#x: %+v", address, frame)
				}
			}
		}
	})
}

func BenchmarkAppendFrames(b *testing.B) {
	file, table := open(b, variant{}.build(b, testenv.Tool(b, "go"), "-s -w"))
	text := file.Section(".text")
	var frames []symbol.Frame
	b.ReportAllocs()
	for i := uint64(0); b.Loop(); i++ {
		frames = table.AppendFrames(frames[:0], text.Addr+i*7919%text.Size)
	}
}
