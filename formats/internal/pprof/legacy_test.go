package pprof

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/formats/internal/model/modeltest"
	"github.com/profsym/profsym/internal/base/testenv"
)

var otherTextForms = []string{
	"goroutine profile: total 3\n3 @ 0x4a1 0x4b2\n",
	"--- mutex:\ncycles/second=1000000000\nsampling period=1\n500 2 @ 0x4a1 0x4b2\n",
	"--- threadz 1 ---\n--- Thread 7f01 (name: main/12) stack: ---\n  PC: 0x4a1: f\n  0x4b2: g\n--- Memory map: ---\n0x400-0x500 /bin/app (@100) abc123\n",
	"heap profile: 1: 8 [1: 8] @ heap_v2/1\n1: 8 [1: 8] @ 0x4a1\nMAPPED_LIBRARIES:\nbuild=/bin/app\n400-500 r-xp 0 00:00 1 $build\n",
	"--- heapz 1 ---\nformat = java\nresolution = bytes\n 64 2 @ 0x1 0x2\n 0x1 Foo.bar (Foo.java:3)\n 0x2 Foo.main (Foo.java:9)\n",
}

func dump(t *testing.T, data []byte) string {
	t.Helper()
	return writeOwn(t, read(t, data, model.Filter{}), modeltest.WriteOptions(t)).String()
}

func TestLegacyFormsAgreeWithPprof(t *testing.T) {
	inputs := [][]byte{testenv.Read(t, "pprof/cpu.prof"), testenv.Read(t, "pprof/gperftools.heap")}
	for _, text := range otherTextForms {
		inputs = append(inputs, []byte(text))
	}
	for _, data := range inputs {
		want, err := profile.ParseData(data)
		if err != nil {
			t.Fatal(err)
		}
		for _, m := range want.Mapping {
			if m.File == "/opt/demo/pprof" { // pprof ends a path at its first space
				m.File = "/opt/demo/pprof files/churn"
			}
		}
		same(t, "profile", want.Copy().String(), dump(t, data))
	}
}

func TestJemallocAgreesWithJeprof(t *testing.T) {
	p := read(t, testenv.Read(t, "pprof/jemalloc.heap"), model.Filter{})
	var got strings.Builder
	for column, c := range p.Columns {
		var total int64
		for _, s := range p.Samples {
			total += s.Values[column]
		}
		fmt.Fprintln(&got, c.Name, total)
	}
	same(t, "totals", string(testenv.Read(t, "pprof/jemalloc.totals")), got.String())
	same(t, "program", "/opt/demo/pprof files/churn", p.Mappings[0].Binary.Name)
}

func TestJemallocWithoutTotals(t *testing.T) {
	p := read(t, []byte("heap_v2/1\n t*: 3: 24 [0: 0]\n@ 0x11 0x22\n t*: 3: 24 [0: 0]\n t0: 3: 24 [0: 0]\nMAPPED_LIBRARIES:\n10-30 r-xp 0 0:0 1 /a=b\n"), model.Filter{})
	same(t, "columns", []model.ValueType{{Name: "inuse_objects", Unit: "count"}, {Name: "inuse_space", Unit: "bytes"}}, p.Columns)
	same(t, "samples", []model.Sample{{Values: []int64{3, 24}}}, p.Samples)
	same(t, "locations", []model.Location{{Address: 0x10}, {Address: 0x21}}, p.Locations)
	same(t, "program", "/a=b", p.Mappings[0].Binary.Name)
}

func TestTextAsPeopleSaveIt(t *testing.T) {
	hex := regexp.MustCompile(`0x[0-9a-f]+|(?m)^[0-9a-f]+-[0-9a-f]+`)
	for _, name := range []string{"pprof/gperftools.heap", "pprof/jemalloc.heap", "pprof/go/goroutine.txt"} {
		clean := testenv.Read(t, name)
		utf16 := []byte{0xff, 0xfe}
		for _, c := range clean {
			utf16 = append(utf16, c, 0)
		}
		for variant, data := range map[string][]byte{
			"CRLF":           bytes.ReplaceAll(clean, []byte("\n"), []byte("\r\n")),
			"CR":             bytes.ReplaceAll(clean, []byte("\n"), []byte("\r")),
			"BOM":            append([]byte("\uFEFF"), clean...),
			"UTF-16":         utf16,
			"blank lines":    append([]byte("\n \n"), bytes.ReplaceAll(clean, []byte("\n"), []byte("\n\n"))...),
			"upper-case hex": hex.ReplaceAllFunc(clean, bytes.ToUpper),
		} {
			same(t, name+", "+variant, dump(t, clean), dump(t, data))
		}
	}
}

func TestCutOffCPUProfileKeepsWholeRecords(t *testing.T) {
	var data []byte
	for _, word := range []byte{0, 3, 0, 10, 0 /* header */, 7, 1, 0x40 /* a record */, 2, 2, 0x50} {
		data = append(data, word, 0, 0, 0, 0, 0, 0, 0)
	}
	p := read(t, data, model.Filter{})
	same(t, "samples", []model.Sample{{Values: []int64{7, 70_000}}}, p.Samples)
	if len(p.Notes) != 1 || p.Notes[0].Code != "truncated-input" {
		t.Errorf("notes: %v", p.Notes)
	}
}

func TestMemoryMapIsBounded(t *testing.T) {
	const start = "heap profile: 1: 8 [1: 8] @ heapprofile\n1: 8 [1: 8] @ 0x4a1\nMAPPED_LIBRARIES:\n"
	for want, memoryMap := range map[string]string{
		"more than 8192 executable mappings": strings.Repeat("400-500 r-xp 0 00:00 1 a\n", maxLegacyMappings+1),
		"more than 4096 bytes":               "x=long\n" + strings.Repeat("x=$x$x\n", 64),
	} {
		_, err := Read(t.Context(), modeltest.Input(t, []byte(start+memoryMap)), modeltest.ReadOptions())
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestMemoryMapVariables(t *testing.T) {
	const start = "heap profile: 1: 8 [1: 8] @ heapprofile\n1: 8 [1: 8] @ 0x4a1\nMAPPED_LIBRARIES:\n"
	for memoryMap, want := range map[string]string{
		"root=/opt\nbin = $root/bin\n400-500 r-xp 0 00:00 1 $bin/app":      "/opt/bin/app",
		"source=/my files\n0x400-0x500 $source/app":                        "/my files/app",
		"I0101 00:00:00.0 7 main.cc:9] build=/bin/app\n0x400-0x500 $build": "/bin/app",
		"a=/x\n400-500 r-xp 0 00:00 1 /bin/$app=1":                         "/bin/$app=1",
	} {
		same(t, memoryMap, want, read(t, []byte(start+memoryMap), model.Filter{}).Mappings[0].Binary.Name)
	}
}

func TestAnonymousCodeBelowAFile(t *testing.T) {
	for _, c := range []struct {
		offset string
		want   []string
	}{
		{"0", []string{"[anon] 0x10", "/bin/app 0x10"}},          // JIT code that happens to lie there
		{"3000", []string{"/bin/app 0x2010", "/bin/app 0x3010"}}, // the start of the file's code, on huge pages
	} {
		p := read(t, []byte("heap_v2/1\n@ 0x7011 0x8011\n t*: 1: 8 [0: 0]\nMAPPED_LIBRARIES:\n"+
			"7000-8000 rwxp 0 00:00 0\n8000-9000 r-xp "+c.offset+" 08:01 5 /bin/app\n"), model.Filter{})
		var got []string
		for _, l := range p.Locations {
			m := p.Mappings[l.Mapping]
			got = append(got, fmt.Sprintf("%s %#x", m.Binary.Name, l.Address-m.Start+m.Offset))
		}
		same(t, "files and offsets", c.want, got)
	}
}

func TestHeapProfilesDropTheAllocator(t *testing.T) {
	for _, name := range []string{"pprof/gperftools.heap", "pprof/jemalloc.heap"} {
		pattern := regexp.MustCompile("^(" + read(t, testenv.Read(t, name), model.Filter{}).Pruning.DropFrames + ")$")
		for function, want := range map[string]bool{"malloc": true, "operator new[]": true, "main": false, "xmalloc": false} {
			same(t, name+" drops "+function, want, pattern.MatchString(function))
		}
	}
}
