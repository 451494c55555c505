package perfetto

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/formats/internal/model/modeltest"
	"github.com/profsym/profsym/symbol"
)

// resolve stands for symbolizing: 0x10 has an inlined frame, 0x20 a bare name, and all else nothing.
func resolve(p *model.Profile) {
	for i := range p.Locations {
		switch l := &p.Locations[i]; l.Address {
		case 0x10:
			l.Frames, l.Resolved = []symbol.Frame{{LinkageName: "_Z1fI1AIiEEvi.cold", File: "a.h", Line: 3}, {LinkageName: "g", File: "a.cc", Line: 9}}, true
		case 0x20:
			l.Frames, l.Resolved = []symbol.Frame{{LinkageName: "main"}}, true
		}
	}
}

// resolvedEntries spells names as llvm-symbolizer does, from which Perfetto has them.
func resolvedEntries(name string) []byte {
	return m(1, "/bin/"+name, 2, "\xab\xcd",
		3, m(1, 0x10, 2, m(1, "void f<A<int>>(int) (.cold)", 2, "a.h", 3, 3), 2, m(1, "g", 2, "a.cc", 3, 9)), 3, m(1, 0x20, 2, m(1, "main")))
}

func enrich(t testing.TB, p *model.Profile, leftOut *[]model.Note) []byte {
	t.Helper()
	options := modeltest.WriteOptions(t)
	if leftOut != nil {
		options.LeftOut = func(note model.Note) { *leftOut = append(*leftOut, note) }
	}
	var out bytes.Buffer
	if err := p.WriteOwn(&out, options); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func TestEnrich(t *testing.T) {
	padded := []byte{0x0a, 0x82, 0x80, 0x80, 0x00, 0x50, 0x01}
	trace := join(padded, start(1, "a"), perfSample(1, 1, 7, 1), perfSample(1, 2, 7, 2), start(2, "a"), deflated(perfSample(2, 3, 8, 1)))
	want := join(trace, pkt(61, resolvedEntries("a")))
	last := start(3, "cut")
	for cut := range last {
		p := read(t, trace, last[:cut])
		resolve(p)
		equal(t, fmt.Sprint("with a tail of ", cut), want, enrich(t, p, nil))
		equal(t, "dropped bytes", int64(cut), codes(p.Notes)["truncated-input"])
	}
	again := read(t, want)
	equal(t, "read back", totals{"void f<A<int>>(int) (.cold) a.h:3;g a.cc:9;main": 2, stackA2: 1}, weights(t, again, "samples"))
	resolve(again)
	equal(t, "a second time", want, enrich(t, again, nil))
}

func TestGivenSymbols(t *testing.T) {
	entry := func(path, id string, address int, name string) []byte {
		return pkt(61, m(1, path, 2, id, 3, m(1, address, 2, m(1, name))))
	}
	p := read(t,
		entry("/bin/a", "\xab\xcd", 0x30, "too early"), start(1, "a"), perfSample(1, 1, 7, 1), perfSample(1, 2, 7, 2),
		entry("a", "\xab\xcd", 0x30, "other path"), entry("/bin/a", "abcd", 0x30, "other ID"),
		entry("/bin/a", "\xab\xcd", 0x10, "replaced"), entry("/bin/a", "\xab\xcd", 0x10, "f"), entry("/bin/a", "\xab\xcd", 0x20, ""),
	)
	equal(t, "stacks", totals{"f;/bin/a+20": 1, stackA2: 1}, weights(t, p, "samples"))
}

func TestSeveralMachines(t *testing.T) {
	trace := join(
		pkt(45, m(1, m(3, "6.1.0", 4, "x86_64"))), pkt(98, 5, 45, m(1, m(3, "6.6.0", 4, "aarch64"))),
		start(1, "a"), pkt(98, 5, 10, 1, 13, 1, 12, interned("b")), perfSample(1, 1, 7, 1), pkt(98, 5, 10, 1, 66, m(2, 7, 4, 1)),
	)
	p := read(t, trace)
	equal(t, "machines", []symbol.Environment{{OSRelease: "6.1.0", Arch: "x86_64"}, {OSRelease: "6.6.0", Arch: "aarch64"}}, p.Envs)
	equal(t, "the second mapping's", 1, p.Mappings[1].Env)
	resolve(p)
	equal(t, "trace", join(trace, pkt(61, resolvedEntries("a")), pkt(61, resolvedEntries("b"), 98, 5)), enrich(t, p, nil))
}

func TestAmbiguousAddressGetsNoEntry(t *testing.T) {
	trace := join(start(1, "a"), perfSample(1, 1, 7, 2),
		pkt(10, 1, 12, m(19, m(1, 2, 2, 1, 5, 9, 7, 1, 7, 2), 6, m(1, 4, 3, 2, 4, 0x30), 7, m(1, 3, 2, 4))), perfSample(1, 2, 7, 3))
	p := read(t, trace)
	for i := range p.Locations {
		p.Locations[i].Frames, p.Locations[i].Resolved = []symbol.Frame{{LinkageName: fmt.Sprint("f", i)}}, true
	}
	var notes []model.Note
	equal(t, "trace", trace, enrich(t, p, &notes))
	equal(t, "notes", totals{"ambiguous-addresses": 1}, codes(notes))
}

type fileInput struct{ file *os.File }

func (i fileInput) Stream() io.Reader   { return i.file }
func (i fileInput) Modified() time.Time { return time.Time{} }
func (i fileInput) Folder() string      { return "" }

func (i fileInput) File() (*os.File, int64, error) {
	size, err := i.file.Seek(0, io.SeekEnd)
	return i.file, size, err
}

// BenchmarkEnrich enriches 1 GB in which one packet of a hundred or so is a sample, beside a plain copy like dd bs=1M.
func BenchmarkEnrich(b *testing.B) {
	for _, kind := range []struct {
		name   string
		filler []byte // between two samples
	}{
		{"ftrace", join(
			pkt(1, strings.Repeat("e", 4000), 3, 0, 10, 2, 79, 6),
			bytes.Repeat(pkt(8, 1<<40, 9, strings.Repeat("s", 60), 3, 0, 10, 2, 79, 6), 99))},
		{"track-events", bytes.Repeat(pkt(8, 1<<40, 13, 2, 11, m(9, 1, 10, 3, 11, 1<<60, 3, 1), 3, 0, 10, 1, 79, 6), 100)},
	} {
		b.Run(kind.name, func(b *testing.B) {
			in, out := create(b, "in"), create(b, "out")
			w := bufio.NewWriter(in)
			_, _ = w.Write(start(1, "a"))
			for i := range 1e9 / len(kind.filler) {
				_, _ = w.Write(join(kind.filler, perfSample(1, i, 7, 1)))
			}
			must(b, w.Flush())
			b.Run("copy", func(b *testing.B) {
				for b.Loop() {
					must(b, out.Truncate(0))
					_, err := io.CopyBuffer(io.NewOffsetWriter(out, 0), io.NewSectionReader(in, 0, 1<<40), make([]byte, 1<<20))
					must(b, err)
				}
			})
			b.Run("enrich", func(b *testing.B) {
				for b.Loop() {
					must(b, out.Truncate(0))
					p, err := Read(b.Context(), fileInput{in}, modeltest.ReadOptions())
					must(b, err)
					resolve(p)
					must(b, p.WriteOwn(io.NewOffsetWriter(out, 0), modeltest.WriteOptions(b)))
					must(b, p.Close())
				}
				var memory runtime.MemStats
				runtime.ReadMemStats(&memory)
				b.ReportMetric(float64(memory.HeapSys)/(1<<20), "peak-heap-MiB")
			})
		})
	}
}

func create(b *testing.B, name string) *os.File {
	file, err := os.Create(filepath.Join(b.TempDir(), name))
	must(b, err)
	b.Cleanup(func() { file.Close() })
	return file
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
