package logs

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"regexp"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/formats/internal/model/modeltest"
	"github.com/profsym/profsym/internal/base/limit"
	"github.com/profsym/profsym/internal/base/testenv"
	"github.com/profsym/profsym/symbol"
)

// recorded answers by base name and offset.
type recorded map[string][]symbol.Frame

func (r recorded) Symbolize(_ context.Context, request symbol.Request) (result symbol.Result, err error) {
	for _, a := range request.Addresses {
		result.Frames = append(result.Frames, r[fmt.Sprintf("%s+%#x", path.Base(request.Binary.Name), a.Value)])
	}
	return result, nil
}

func llvmAnswers(t testing.TB) (answers recorded) {
	if err := json.Unmarshal(testenv.Read(t, "sanitizer/symbols.json"), &answers); err != nil {
		t.Fatal(err)
	}
	return answers
}

func app() recorded {
	return recorded{
		"app+0x10": {{LinkageName: "_Z5innerv", File: "./a.cc", Line: 3, Column: 5}, {LinkageName: "outer", File: "a.cc", Line: 9}},
		"app+0x20": {{LinkageName: "bare"}},
		"app+0x30": {{LinkageName: "get", File: "/usr/include/c++/12/vector", Line: 7}},
		"app+0x40": {{LinkageName: "evil\n\x1b[2J", File: "a.cc"}},
		"app+0x50": {{File: "a.S", Line: 2}},
		"app+0x60": {{LinkageName: "__tsan_thread_start_func"}},
		"app+0x70": {{LinkageName: "_ZL17asan_thread_startPv", StartFile: "asan_interceptors.cpp.o"}},
		"app+0x80": {{LinkageName: "__dl__ZN6soinfo4linkEv"}},
	}
}

func read(t testing.TB, log string) *model.Profile {
	t.Helper()
	p, err := Read(t.Context(), modeltest.Input(t, []byte(log)), modeltest.ReadOptions())
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func resolve(t *testing.T, log string, s recorded) *model.Profile {
	p := read(t, log)
	for i := range p.Locations {
		if l := &p.Locations[i]; !l.Fixed {
			result, _ := s.Symbolize(t.Context(), symbol.Request{Binary: p.Mappings[l.Mapping].Binary, Addresses: []symbol.Address{{Value: l.Address}}})
			if len(result.Frames[0]) > 0 {
				l.Frames, l.Resolved = result.Frames[0], true
			}
		}
	}
	return p
}

// both returns a symbolized log, having checked that the file and the filter agree on it.
func both(t *testing.T, log string, s recorded, options model.WriteOptions) string {
	t.Helper()
	p := resolve(t, log, s)
	var file, live strings.Builder
	if err := p.WriteOwn(&file, options); err != nil {
		t.Fatal(err)
	}
	synctest.Test(t, func(t *testing.T) { // where no timer fires while there is input
		var source io.Reader = strings.NewReader(log)
		if len(log) < 4<<10 {
			source = iotest.OneByteReader(source)
		}
		if err := Filter(t.Context(), &live, source, s, options); err != nil {
			t.Fatal(err)
		}
	})
	if file.String() != live.String() {
		t.Errorf("(-file +filter)\n%s", cmp.Diff(file.String(), live.String()))
	}
	return file.String()
}

func TestSameAsTheRuntime(t *testing.T) {
	eachLine := func(replacement string) func(string) string {
		return func(s string) string { return regexp.MustCompile(`(.*)\n`).ReplaceAllString(s, replacement) }
	}
	saved := map[string]func(string) string{
		"plain":    func(s string) string { return s },
		"CRLF":     eachLine("$1\r\n"),
		"CR":       eachLine("$1\r"),
		"BOM":      func(s string) string { return "\ufeff" + s },
		"stamped":  eachLine("2026-03-01T10:00:00.1234567Z $1\n"),
		"numbered": eachLine("#12 3.450 $1\n"),
		"coloured": eachLine("\x1b[0;31m$1\x1b[0m\x1b[K\n"),
		"twice":    func(s string) string { return s + "\xff\x00 other output\n" + s },
	}
	answers := llvmAnswers(t)
	for _, name := range []string{"asan", "asan-colour", "asan-library", "lsan", "msan", "tsan", "ubsan"} {
		raw, expected := testenv.Read(t, "sanitizer/"+name+".txt"), testenv.Read(t, "sanitizer/"+name+".expected.txt")
		for how, save := range saved {
			t.Run(name+"/"+how, func(t *testing.T) {
				log, want := save(string(raw)), save(string(expected))
				if !Recognize(strings.NewReader(log)) {
					t.Error("not recognized")
				}
				if diff := cmp.Diff(want, both(t, log, answers, modeltest.WriteOptions(t))); diff != "" {
					t.Errorf("(-want +got)\n%s", diff)
				}
				if diff := cmp.Diff(want, both(t, want, answers, modeltest.WriteOptions(t))); diff != "" {
					t.Errorf("a symbolized log changed:\n%s", diff)
				}
				if diff := cmp.Diff(log, both(t, log, nil, modeltest.WriteOptions(t))); diff != "" {
					t.Errorf("a log without symbols changed:\n%s", diff)
				}
			})
		}
		wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(string(raw))
		if diff := cmp.Diff(string(expected), both(t, wide, answers, modeltest.WriteOptions(t))); diff != "" {
			t.Errorf("%s as UTF-16:\n%s", name, diff)
		}
	}
}

func TestLines(t *testing.T) {
	long := strings.Repeat("x", limit.Line) + " #0 0x1  (/app+0x10)\n"
	for _, c := range []struct{ name, log, want string }{
		{
			"later frames are renumbered, whatever they are",
			"#0 0x1  (/app+0x10)\n#1 0x2  (<unknown module>)\nnoise\n#2 0x3 in f f.c:1\n#3 0x4  (/gone+0x1)\n#0 0x5  (/app+0x20)\n",
			"#0 0x1 in inner() a.cc:3:5\n#1 0x1 in outer a.cc:9\n#2 0x2  (<unknown module>)\nnoise\n#3 0x3 in f f.c:1\n#4 0x4  (/gone+0x1)\n#0 0x5 in bare (/app+0x20)\n",
		},
		{"a bare name gains lines", "#0 0x1 in outer(int) (/a (b)/app+0x10)\n", "#0 0x1 in inner() a.cc:3:5\n#1 0x1 in outer a.cc:9\n"},
		{"a bare name is not swapped for another", "#0 0x1 in alias (/app+0x20)\n", "#0 0x1 in alias (/app+0x20)\n"},
		{"lines without a name", "#0 0x1  (/app+0x50)\n#1 0x2 in f (/app+0x50)\n", "#0 0x1  a.S:2\n#1 0x2 in f a.S:2\n"},
		{"no last newline", "\ufeff #0 0x1  (/app+0x10)", "\ufeff #0 0x1 in inner() a.cc:3:5\n #1 0x1 in outer a.cc:9"},
		{"upper case, odd path", "#0 0XAB  (/a) b+0x1/app+0X20) (BuildId: AB)\n", "#0 0XAB in bare (/a) b+0x1/app+0X20) (BuildId: AB)\n"},
		{"names stay text", "#0 0x1  (/app+0x40)\n", "#0 0x1 in evil\ufffd\ufffd[2J a.cc\n"},
		{"a long line", long + "#0 0x1  (/app+0x20)\n", long + "#0 0x1 in bare (/app+0x20)\n"},
		{
			"the summary passes over the library's frames",
			"#0 0x1  (/app+0x30)\n#1 0x2  (/app+0x20)\n\nSUMMARY: AddressSanitizer: SEGV (/app+0x30) \n",
			"#0 0x1 in get /usr/include/c++/12/vector:7\n#1 0x2 in bare (/app+0x20)\n\nSUMMARY: AddressSanitizer: SEGV (/app+0x20) in bare\n",
		},
		{
			"a thread's start is hidden",
			"    #0 <null> <null> (app+0x20)\n    #1 <null> <null> (app+0x60)\n\n", "    #0 bare <null> (app+0x20)\n\n",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			if diff := cmp.Diff(c.want, both(t, c.log, app(), modeltest.WriteOptions(t))); diff != "" {
				t.Errorf("(-want +got)\n%s", diff)
			}
		})
	}
}

func TestWriteOptions(t *testing.T) {
	const log = "#0 0x1  (/app+0x10)\n"
	options := modeltest.WriteOptions(t)
	options.Demangle = symbol.DemangleNone
	if got := both(t, log, app(), options); !strings.Contains(got, " in _Z5innerv ") {
		t.Errorf("not demangling: %q", got)
	}
	options.NoInline = true
	if got := both(t, log, app(), options); got != "#0 0x1 in outer a.cc:9\n" {
		t.Errorf("not inlining: %q", got)
	}
}

func TestModel(t *testing.T) {
	const stack = "    #0 <null> <null> (app+0x10) (BuildId: ab)\n    #1 f(int, int) /my src/f.cc:4:2 (app+0x20)\n\n"
	p := read(t, stack+stack+"SUMMARY: ThreadSanitizer: data race (/bin/app+0x10) (BuildId: ab) \n#0 0x1  (/lib.dylib:arm64+0x30)\n")
	linkTime := symbol.Mapping{Space: symbol.LinkTime}
	want := &model.Profile{
		Envs: []symbol.Environment{{FromLog: true}, {Arch: "arm64", FromLog: true}},
		Mappings: []model.Mapping{
			{Binary: symbol.Binary{Name: "/bin/app", BuildID: "ab"}, Mapping: linkTime}, // the path is the summary's
			{Env: 1, Binary: symbol.Binary{Name: "/lib.dylib"}, Mapping: linkTime},
		},
		Locations: []model.Location{
			{Address: 0x10, Wanted: true},
			{Mapping: model.NoMapping, Fixed: true, Frames: []symbol.Frame{{LinkageName: "f(int, int)", File: "/my src/f.cc", Line: 4, Column: 2}}},
			{Mapping: 1, Address: 0x30},
		},
		Samples: []model.Sample{{Values: []int64{2}}, {Stack: 1, Values: []int64{1}}},
	}
	if diff := cmp.Diff([]any{want.Envs, want.Mappings, want.Locations, want.Samples}, []any{p.Envs, p.Mappings, p.Locations, p.Samples}); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
}

func TestRecognize(t *testing.T) {
	for text, want := range map[string]bool{
		strings.Repeat("building\n", 1e5) + "==1==ERROR: LeakSanitizer: detected memory leaks\n": true,
		"a.cc:2:83: runtime error: signed integer overflow":                                      true,
		"\x1b[1ma.cc:2:83:\x1b[1m\x1b[31m runtime error: \x1b[1m":                                true,
		"  #3 0x1  (/app+0x10)":                                             true,
		"panic: runtime error: index out of range\n":                        false,
		"#0  0x00007f in f () at f.c:3\n#10 0x00007f in g () at g.c:4\n":    false,
		"AddressSanitizer: a memory error detector\n#1 in sales (2026+0)\n": false,
		"": false,
	} {
		if got := Recognize(strings.NewReader(text)); got != want {
			t.Errorf("Recognize(%.60q) = %v", text, got)
		}
	}
}

type screen struct {
	sync.Mutex
	text bytes.Buffer
}

func (s *screen) Write(p []byte) (int, error) {
	s.Lock()
	defer s.Unlock()
	return s.text.Write(p)
}

func (s *screen) take() string {
	s.Lock()
	defer s.Unlock()
	return string(s.text.Next(s.text.Len()))
}

func TestLivePipe(t *testing.T) {
	options := modeltest.WriteOptions(t)
	synctest.Test(t, func(t *testing.T) {
		r, w := io.Pipe()
		var out screen
		done := make(chan error)
		go func() { done <- Filter(t.Context(), &out, r, app(), options) }()
		for _, step := range []struct {
			send string
			wait time.Duration
			want string
		}{
			{"hello\n", 0, "hello\n"},
			{"root# ", promptWait, "root# "},
			{"\n    #0 0x1  (/app+0x20)\n", 0, "\n"},
			{"\n", 0, "    #0 0x1 in bare (/app+0x20)\n\n"},
			{"    #0 0x1  (/app+0x10)\n    #1 0x2  (/ap", stackWait, "    #0 0x1 in inner() a.cc:3:5\n    #1 0x1 in outer a.cc:9\n"},
			{"", frameWait / 2, ""},
			{"p+0x20)\n", stackWait, "    #2 0x2 in bare (/app+0x20)\n"},
			{".", promptWait / 2, ""},
			{".", promptWait / 2, ".."},
			{"take #", frameWait, "take #"},
		} {
			_, _ = io.WriteString(w, step.send)
			time.Sleep(step.wait)
			synctest.Wait()
			if got := out.take(); got != step.want {
				t.Errorf("after %q: got %q, want %q", step.send, got, step.want)
			}
		}
		broken := errors.New("broken")
		_, _ = io.WriteString(w, "last")
		w.CloseWithError(broken)
		if err := <-done; !errors.Is(err, broken) || out.take() != "last" {
			t.Errorf("a failed read gave %v, or lost text", err)
		}
	})
}

func FuzzLog(f *testing.F) {
	f.Add("x #0 0x1  (/app+0x10) (BuildId: ab)\r\n#1 0x2 in f(int) (/app+0x30)\nSUMMARY: AddressSanitizer: SEGV (/app+0x10) \n")
	f.Add("    #0 <null> <null> (app+0x10)\n    #1 f a.cc:1:2 (app:arm64+0x60)\x1b[0m\n")
	f.Fuzz(func(t *testing.T, log string) {
		Recognize(strings.NewReader(log))
		both(t, log, app(), modeltest.WriteOptions(t))
		if got := both(t, log, nil, modeltest.WriteOptions(t)); got != log && log[0] < 0xfe {
			t.Errorf("without symbols the log became %q", got)
		}
	})
}

// So clang 22's runtime ends the stack of every thread.
func TestFileFromTheSymbolTable(t *testing.T) {
	const want = "    #0 0x1070 in asan_thread_start(void*) asan_interceptors.cpp.o\n"
	if got := both(t, "    #0 0x1070  (/bin/app+0x70) (BuildId: abcd)\n", app(), modeltest.WriteOptions(t)); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
