package kernel

import (
	"bytes"
	"debug/elf"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"

	"github.com/profsym/profsym/internal/base/testenv"
	"github.com/profsym/profsym/search"
	"github.com/profsym/profsym/symbol"
)

// What testdata/kernel was built with, and the boot that the tests pretend to have recorded.
const (
	release     = "6.1.0-demo"
	linkedText  = 0xffffffff81000000
	kaslr       = 0x24600000
	moduleStart = 0xffffffffc0100000
	modulePath  = "/lib/modules/" + release + "/kernel/lib/ring-buf.ko"
)

func TestMain(m *testing.M) {
	os.Setenv("HOME", "") // keeps the user's ~/.debug out
	os.Exit(m.Run())
}

func fixture(t testing.TB, name string) []byte { return testenv.Read(t, "kernel/"+name) }

func buildID(t testing.TB, name string) symbol.BuildID {
	t.Helper()
	file, err := elf.NewFile(bytes.NewReader(fixture(t, name)))
	if err != nil {
		t.Fatal(err)
	}
	for _, section := range file.Sections {
		if note, _ := section.Data(); section.Type == elf.SHT_NOTE && bytes.HasPrefix(note[12:], []byte("GNU\x00")) && note[8] == 3 {
			return symbol.BuildIDOf(note[16:36])
		}
	}
	t.Fatal(name, "has no build ID")
	return ""
}

// files maps paths to content.
type files map[string][]byte

func (f files) write(t testing.TB) string {
	dir := t.TempDir()
	for name, content := range f {
		testenv.Write(t, filepath.Join(dir, filepath.FromSlash(name)), content)
	}
	return dir
}

func save(t testing.TB, content []byte) string {
	return testenv.Write(t, filepath.Join(t.TempDir(), "saved"), content)
}

// setup is what a test offers. Its root is always a folder of its own, so this machine's files stay out.
type setup struct {
	root, symbols files
	Options
}

func (s setup) open(t testing.TB) *Symbolizer {
	options := search.Options{Sysroot: s.root.write(t)}
	if s.symbols != nil {
		options.SymbolPaths = []string{s.symbols.write(t)}
	}
	return New(search.New(options), s.Options)
}

func (s setup) run(t *testing.T, request symbol.Request) symbol.Result {
	t.Helper()
	return run(t, s.open(t), request)
}

// run also checks what every result promises: whatever fell short says why, and what to do.
func run(t *testing.T, s *Symbolizer, request symbol.Request) symbol.Result {
	t.Helper()
	result, err := s.Symbolize(t.Context(), request)
	if err != nil {
		t.Fatal(err)
	}
	for _, a := range result.Attempts {
		if a.Path == "" || a.Role == "" || a.Unverified && a.Detail == "" || a.Outcome != symbol.OK && (a.Detail == "" || a.Remedy == "") {
			t.Errorf("incomplete attempt: %+v", a)
		}
	}
	return result
}

// moved returns nm's list as a kallsyms would have it after a move.
func moved(t testing.TB, name string, by uint64) []byte {
	var out []byte
	for line := range strings.Lines(string(fixture(t, name))) {
		number, rest, _ := strings.Cut(line, " ")
		out = fmt.Appendf(out, "%016x %s", hex(t, number)+by, rest)
	}
	return out
}

// kallsymsOf returns the list of a boot that moved the kernel and the module so far.
func kallsymsOf(t testing.TB, kernelBy, moduleBy uint64) []byte {
	return append(moved(t, "vmlinux.syms", kernelBy), moved(t, "x86_64.syms", moduleBy)...)
}

func hex(t testing.TB, number string) uint64 {
	t.Helper()
	value, err := strconv.ParseUint(strings.TrimPrefix(number, "0x"), 16, 64)
	if err != nil {
		t.Fatal(err)
	}
	return value
}

func addressOf(t testing.TB, list, name string) uint64 {
	t.Helper()
	for line := range strings.Lines(string(fixture(t, list))) {
		if fields := strings.Fields(line); fields[2] == name {
			return hex(t, fields[0])
		}
	}
	t.Fatal(list, "has no", name)
	return 0
}

func compress(t testing.TB, method string, content []byte) []byte {
	var out bytes.Buffer
	var w io.WriteCloser
	switch method {
	case "gzip":
		w = gzip.NewWriter(&out)
	case "zlib":
		w = zlib.NewWriter(&out)
	default:
		w, _ = zstd.NewWriter(&out)
	}
	if _, err := w.Write(content); err != nil || w.Close() != nil {
		t.Fatal("compressing:", err)
	}
	return out.Bytes()
}

// A probe is a request with llvm-symbolizer's answers: for each address, "function at file:line" innermost first.
type probe struct {
	symbol.Request
	frames [][]string
}

func newProbe(t testing.TB, name string, by uint64) probe {
	var p probe
	for line := range strings.Lines(string(fixture(t, name+".frames"))) {
		frame, inlined := strings.CutPrefix(strings.TrimSpace(line), "(inlined by) ")
		if !inlined {
			var number string
			number, frame, _ = strings.Cut(frame, ": ")
			p.Addresses, p.frames = append(p.Addresses, symbol.Address{Value: hex(t, number) + by}), append(p.frames, nil)
		}
		p.frames[len(p.frames)-1] = append(p.frames[len(p.frames)-1], frame)
	}
	if len(p.Addresses) == 0 {
		t.Fatal(name, "has no frames")
	}
	p.Env = symbol.Environment{OSRelease: release, Kernel: symbol.Kernel{
		Anchor: "_text", AnchorAddress: linkedText + kaslr,
		Modules: []symbol.Module{{Name: "[ring_buf]", Start: moduleStart, Size: 0x2000}},
	}}
	return p
}

// coreProbe is the core kernel of a recording without build IDs.
func coreProbe(t testing.TB) probe {
	p := newProbe(t, "vmlinux", kaslr)
	p.Binary = symbol.Binary{Kind: symbol.KernelImage, Name: "[kernel.kallsyms]_text"}
	p.Mappings = []symbol.Mapping{{Start: linkedText + kaslr, Limit: addressOf(t, "vmlinux.syms", "_etext") + kaslr}}
	return p
}

// moduleProbe is a module of a recording without build IDs.
func moduleProbe(t testing.TB, name string) probe {
	p := newProbe(t, name, 0)
	start := p.Addresses[0].Value
	p.Binary = symbol.Binary{Kind: symbol.KernelModule, Name: modulePath}
	p.Mappings, p.Env.Kernel.Modules[0].Start = []symbol.Mapping{{Start: start, Limit: start + 0x2000}}, start
	return p
}

// depth is how much of the answers a result should have.
type depth int

const (
	nothing depth = iota
	namesOnly
	withLines
)

func (p probe) check(t *testing.T, result symbol.Result, d depth) {
	t.Helper()
	want, got := make([][]string, len(p.frames)), make([][]string, len(p.frames))
	for i, frames := range p.frames {
		if d == withLines {
			want[i] = frames
		} else if name, _, _ := strings.Cut(frames[len(frames)-1], " "); d == namesOnly {
			want[i] = []string{name + " at .:0"}
		}
		for _, f := range result.Frames[i] {
			got[i] = append(got[i], fmt.Sprintf("%s at %s:%d", f.LinkageName, path.Base(f.File), f.Line))
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("frames (-want +got):\n%s\nattempts: %+v", diff, result.Attempts)
	}
}

// wantAttempt returns the attempt at a path with this ending, which must have the outcome and the words.
func wantAttempt(t *testing.T, result symbol.Result, ending string, outcome symbol.Outcome, words ...string) symbol.Attempt {
	t.Helper()
	for _, a := range result.Attempts {
		if !strings.HasSuffix(filepath.ToSlash(a.Path), ending) || a.Outcome != outcome {
			continue
		}
		for _, word := range words {
			if !strings.Contains(a.Detail+"\n"+a.Remedy, word) {
				t.Errorf("%+v lacks %q", a, word)
			}
		}
		return a
	}
	t.Errorf("no attempt at %s with outcome %q in %+v", ending, outcome, result.Attempts)
	return symbol.Attempt{}
}
