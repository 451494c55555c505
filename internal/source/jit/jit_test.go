package jit

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/profsym/profsym/internal/base/testenv"
	"github.com/profsym/profsym/internal/locate"
	"github.com/profsym/profsym/symbol"
)

func symbolize(t *testing.T, config locate.Config, env symbol.Environment, m symbol.Mapping, addresses ...symbol.Address) symbol.Result {
	t.Helper()
	result, err := New(locate.New(config)).Symbolize(t.Context(), symbol.Request{
		Env: env, Binary: symbol.Binary{Kind: symbol.UserJIT}, Mappings: []symbol.Mapping{m}, Addresses: addresses,
	})
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func names(result symbol.Result) []string {
	all := make([]string, len(result.Frames))
	for i, frames := range result.Frames {
		if len(frames) > 0 {
			all[i] = frames[0].LinkageName
		}
	}
	return all
}

func at(values ...uint64) (addresses []symbol.Address) {
	for _, value := range values {
		addresses = append(addresses, symbol.Address{Value: value})
	}
	return addresses
}

// fromFile asks for addresses of process 7, whose one file lies in a symbol path.
func fromFile(t *testing.T, name string, content []byte, addresses ...symbol.Address) symbol.Result {
	t.Helper()
	m := symbol.Mapping{PID: 7}
	if strings.HasSuffix(name, ".dump") {
		m.JITDump = "/opt/demo/" + name
	}
	folder := filepath.Dir(testenv.Write(t, filepath.Join(t.TempDir(), name), content))
	return symbolize(t, locate.Config{SymbolPaths: []string{folder}, Root: locate.Root(t.TempDir())}, symbol.Environment{}, m, addresses...)
}

const perfMap = `1a00 40 JS:*größe /opt/demo/my app.js:3:9
1a40 c0 JS:~next /opt/demo/a.js:1:1
0x0000000000002b00 0x0000000000000020 java.lang.String Demo.run(int, long)
3c00 b py::main:/opt/demo/a.py
4d00 10 RegExp:first
second line of the pattern
5e00 0 empty
ffffffffffffff00 1000 wraps
`

func TestMap(t *testing.T) {
	addresses := at(0x19ff, 0x1a00, 0x1a3f, 0x1a40, 0x2b1f, 0x2b20, 0x3c0a, 0x4d00, 0x5e00, 0x10, 0xffffffffffffff10)
	want := []string{
		"", "JS:*größe /opt/demo/my app.js:3:9", "JS:*größe /opt/demo/my app.js:3:9", "JS:~next /opt/demo/a.js:1:1",
		"java.lang.String Demo.run(int, long)", "", "py::main:/opt/demo/a.py", "RegExp:first", "", "", "wraps",
	}
	for form, content := range map[string]string{
		"clean":      perfMap,
		"Windows":    "\ufeff" + strings.ReplaceAll(perfMap, "\n", "\r\n"),
		"loose":      strings.TrimSpace(strings.ReplaceAll(perfMap, "\n", " \n\n  ")),
		"upper case": strings.NewReplacer("1a00", "1A00", "0x", "0X", "3c00 b ", "3C00\tB\t").Replace(perfMap),
	} {
		if diff := cmp.Diff(want, names(fromFile(t, "perf-7.map", []byte(content), addresses...))); diff != "" {
			t.Errorf("%s:\n%s", form, diff)
		}
	}
}

func TestAReusedAddressOfAMapHasNoName(t *testing.T) {
	const reused = "1000 100 old\n1040 20 new\n2000 10 twice\n2000 20 twice\n3000 10 a\n3000 10 b\n3000 10 a\n"
	result := fromFile(t, "perf-7.map", []byte(reused), at(0x103f, 0x1040, 0x105f, 0x1060, 0x2008, 0x3000)...)
	if diff := cmp.Diff([]string{"old", "", "", "old", "twice", ""}, names(result)); diff != "" {
		t.Error(diff)
	}
	if remedy := result.Attempts[0].Remedy; !strings.Contains(remedy, "jitdump") {
		t.Errorf("the remedy is %q", remedy)
	}
}

func TestBadFiles(t *testing.T) {
	for _, c := range []struct{ name, content string }{
		{"perf-7.map", "<html>\n"},
		{"perf-7.map", "10 10 a\n" + strings.Repeat("x", 2<<20)},
		{"jit-7.dump", "10 10 a\n"},
		{"jit-7.dump", "DTiJ\x01"},
		{"jit-7.dump", newDump(binary.LittleEndian, 0, 0).record(recordLoad, 1, uint64(0)).String()},
	} {
		result := fromFile(t, c.name, []byte(c.content), at(0x10)...)
		if result.Attempts[0].Outcome != symbol.ParseError || result.Frames[0] != nil {
			t.Errorf("%.20q: got %+v", c.content, result)
		}
	}
}

func TestOwners(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for count := range 40 {
		queries := make([]query, count)
		for i := range queries {
			queries[i].address = r.Uint64N(100)
		}
		o, want := newOwners(queries), slices.Repeat([]int{-1}, 200)
		for owner := range 30 {
			start, size := r.Uint64N(100), r.Uint64N(40)
			o.claim(start, size, owner)
			for i := range size {
				want[start+i] = owner
			}
			for _, q := range queries {
				if got := o.of(q.address); got != want[q.address] {
					t.Fatalf("%d addresses: %d belongs to %d, want %d", count, q.address, got, want[q.address])
				}
			}
		}
	}
}

// A dumpWriter writes a jitdump as Linux's jitdump-specification.txt lays it out.
type dumpWriter struct {
	bytes.Buffer
	order binary.ByteOrder
}

func newDump(order binary.ByteOrder, padding uint32, flags uint64) *dumpWriter {
	w := &dumpWriter{order: order}
	w.put([]uint32{0x4a695444, 1, 40, 62, padding, 7}, []uint64{0, flags})
	return w
}

func (w *dumpWriter) put(fields ...any) {
	for _, field := range fields {
		if name, ok := field.(string); ok {
			field = []byte(name + "\x00")
		}
		_ = binary.Write(w, w.order, field)
	}
}

func (w *dumpWriter) record(kind uint32, time uint64, fields ...any) *dumpWriter {
	body := dumpWriter{order: w.order}
	body.put(fields...)
	w.put(kind, uint32(16+body.Len()), time, body.Bytes())
	return w
}

func (w *dumpWriter) load(time, start, size, index uint64, name string) *dumpWriter {
	return w.record(recordLoad, time, []uint32{7, 7}, []uint64{start, start, size, index}, name, make([]byte, size))
}

func history(order binary.ByteOrder, flags uint64) []byte {
	w := newDump(order, 0, flags)
	w.record(recordLines, 10, []uint64{0x1000, 3},
		uint64(0x1004), []uint32{5, 0}, "A.java", uint64(0x1010), []uint32{6, 2}, "\xff", uint64(0x1018), []uint32{9, 0}, "B.java")
	w.record(4, 10, uint64(0))
	w.load(10, 0x1000, 0x20, 1, "first").load(40, 0x1000, 0x10, 3, "third").load(15, 0x3000, 0x10, 2, "second")
	w.record(recordMove, 30, []uint32{7, 7}, []uint64{0x2000, 0x1000, 0x2000, 0x20, 1})
	w.load(50, 0x3000, 0x10, 4, "being written")
	return w.Bytes()[:w.Len()-5]
}

func TestDump(t *testing.T) {
	cases := []struct {
		address, time uint64
		want          symbol.Frame
	}{
		{0x1000, 9, symbol.Frame{}},
		{0x1000, 10, symbol.Frame{LinkageName: "first"}},
		{0x1004, 29, symbol.Frame{LinkageName: "first", File: "A.java", Line: 5, Offset: 4}},
		{0x1020, 29, symbol.Frame{}},
		{0x2010, 29, symbol.Frame{}},
		{0x2010, 30, symbol.Frame{LinkageName: "first", File: "A.java", Line: 6, Discriminator: 2, Offset: 0x10}},
		{0x201f, 99, symbol.Frame{LinkageName: "first", File: "B.java", Line: 9, Offset: 0x1f}},
		{0x1004, 30, symbol.Frame{}},
		{0x1004, 40, symbol.Frame{LinkageName: "third", Offset: 4}},
		{0x1004, 0, symbol.Frame{}},
		{0x3000, 0, symbol.Frame{LinkageName: "second"}},
		{0x1014, 40, symbol.Frame{}},
		{0x3000, 15, symbol.Frame{LinkageName: "second"}},
		{0x3000, 60, symbol.Frame{LinkageName: "second"}},
	}
	var addresses []symbol.Address
	for _, c := range cases {
		addresses = append(addresses, symbol.Address{Value: c.address, Time: c.time})
	}
	for _, order := range []binary.ByteOrder{binary.LittleEndian, binary.BigEndian} {
		result := fromFile(t, "jit-7.dump", history(order, 0), addresses...)
		for i, c := range cases {
			if got := append(result.Frames[i], symbol.Frame{})[0]; got != c.want {
				t.Errorf("%v, %#x at %d: got %+v, want %+v", order, c.address, c.time, got, c.want)
			}
		}
		if len(result.Attempts) != 1 || !result.Attempts[0].Unverified {
			t.Errorf("attempts: %+v", result.Attempts)
		}
		if times, err := LoadTimes(result.Attempts[0].Path); err != nil || !slices.Equal(times, []uint64{10, 15, 30, 40}) {
			t.Errorf("LoadTimes = %v, %v", times, err)
		}
	}
}

func TestDumpInTicks(t *testing.T) {
	result := fromFile(t, "jit-7.dump", history(binary.LittleEndian, 1), symbol.Address{Value: 0x1004, Time: 10})
	if times, err := LoadTimes(result.Attempts[0].Path); names(result)[0] != "" || times != nil || err != nil {
		t.Errorf("got %q, and the times %v, %v", names(result), times, err)
	}
}

func TestV8Lines(t *testing.T) {
	const script = "/my app/a.js"
	for _, file := range []string{script, "\x00\x12\xf0\x7f\x00\x00abcdef", "\x7f\x12\xf0\x7f\x01\x01abcdef"} {
		w := newDump(binary.LittleEndian, 0xdeadbeef, 0)
		w.record(recordLines, 1, []uint64{0x1000, 2}, uint64(0x1043), []uint32{2, 3}, file, uint64(0x1050), []uint32{4, 5}, file, []byte{0, 0})
		w.load(1, 0x1000, 0x20, 1, "JS:*get size "+script+":1:13")
		frames := fromFile(t, "jit-7.dump", w.Bytes(), at(0x100f, 0x1010)...).Frames
		got := fmt.Sprint(frames[0][0].File, frames[0][0].Line, frames[0][0].Column, frames[1][0].Line, frames[1][0].Column)
		if want := fmt.Sprint(script, 2, 3, 4, 5); got != want {
			t.Errorf("%q: got %s, want %s", file, got, want)
		}
	}
}

// Node writes both files of one run, so that each checks the other.
func TestNode(t *testing.T) {
	folder := t.TempDir()
	script := testenv.Write(t, filepath.Join(folder, "hot.js"), testenv.Read(t, "jit/hot.js"))
	node := exec.Command(testenv.Tool(t, "node"), "--perf-basic-prof", "--perf-prof", script)
	node.Dir = folder
	out, err := node.CombinedOutput()
	mapPath := "/tmp/" + mapName(node.Process.Pid)
	content, missing := os.ReadFile(mapPath)
	if err != nil || missing != nil {
		testenv.Missing(t, fmt.Sprintf("this node writes no perf map: %v, %v, %s", err, missing, out))
	}
	defer os.Remove(mapPath)
	var start, size uint64
	var want string
	for line := range strings.Lines(string(content)) {
		if fields := strings.SplitN(strings.TrimSpace(line), " ", 3); strings.Contains(line, "*fibonacci") {
			start, _ = strconv.ParseUint(strings.TrimPrefix(fields[0], "0x"), 16, 64)
			size, _ = strconv.ParseUint(fields[1], 16, 64)
			want = fields[2]
		}
	}
	m, addresses := symbol.Mapping{PID: node.Process.Pid}, at(start+size/4, start+size/2)
	config := locate.Config{SymbolPaths: []string{mapPath, folder}}
	if got := names(symbolize(t, config, symbol.Environment{}, m, addresses...)); want == "" || got[0] != want || got[1] != want {
		t.Fatalf("from the map: got %q, want %q", got, want)
	}
	m.JITDump = fmt.Sprintf("/opt/demo/jit-%d.dump", m.PID)
	for _, frames := range symbolize(t, config, symbol.Environment{}, m, addresses...).Frames {
		if f := frames[0]; f.LinkageName != want || filepath.Base(f.File) != "hot.js" || f.Line < 1 || f.Line > 4 {
			t.Errorf("from the jitdump: got %+v, want %s at one of its four lines", f, want)
		}
	}
}

func fuzzQueries(address, time uint64) []query {
	return []query{
		{address: 0x1004, frames: new([]symbol.Frame)},
		{address: 0x2010, time: 30, frames: new([]symbol.Frame)},
		{address: address, time: time, frames: new([]symbol.Frame)},
	}
}

func checkAnswers(t *testing.T, queries []query) {
	for _, q := range queries {
		if *q.frames != nil && !symbol.HasName(*q.frames) {
			t.Errorf("%#x has a frame without a name", q.address)
		}
	}
}

func FuzzMap(f *testing.F) {
	f.Add(perfMap, uint64(0x1a00))
	f.Fuzz(func(t *testing.T, content string, address uint64) {
		if queries := fuzzQueries(address, 0); readMap(context.Background(), strings.NewReader(content), queries) == nil {
			checkAnswers(t, queries)
		}
	})
}

func FuzzDump(f *testing.F) {
	f.Add(history(binary.LittleEndian, 0), uint64(0x3000), uint64(20))
	f.Add(append(newDump(binary.LittleEndian, 0xdeadbeef, 0).Bytes(), history(binary.LittleEndian, 0)[40:]...), uint64(0x1010), uint64(20))
	f.Fuzz(func(t *testing.T, data []byte, address, time uint64) {
		if queries := fuzzQueries(address, time); readDump(context.Background(), data, queries) == nil {
			checkAnswers(t, queries)
		}
	})
}

func TestAnotherClock(t *testing.T) {
	const second = 1_000_000_000
	const created, mapped = 500 * second, 7 * second
	w := newDump(binary.LittleEndian, 0, 0)
	binary.LittleEndian.PutUint64(w.Bytes()[24:], created)
	w.load(created+second, 0x1000, 0x20, 1, "old").load(created+2*second, 0x1010, 0x100, 2, "new")
	w.load(created+second, 0x2000, 0x20, 3, "twice").load(created+2*second, 0x2008, 0x20, 4, "twice")
	history, err := ReadHistory(t.Context(), fromFile(t, "jit-7.dump", w.Bytes()).Attempts[0].Path)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		address, ran, mapped uint64
		want                 string
	}{
		{0x1010, mapped + second/2, mapped, ""},
		{0x1010, mapped + second, mapped, "old"},
		{0x1010, mapped + second*3/2, mapped, "old"},
		{0x1010, mapped + 2*second + 1000, mapped, ""},
		{0x1010, mapped + 3*second, mapped, "new"},
		{0x1020, mapped + 2*second, mapped, "new"},
		{0x2010, mapped + 2*second, mapped, "twice"},
		{0x1010, mapped + 3*second, 0, ""},
		{0x1020, mapped + 3*second, 0, "new"},
	} {
		time, _ := history.TimeOf(c.address, c.ran, c.mapped)
		if got := names(fromFile(t, "jit-7.dump", w.Bytes(), symbol.Address{Value: c.address, Time: time}))[0]; got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
