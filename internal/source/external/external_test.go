//go:build unix

package external

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/profsym/profsym/internal/base/testenv"
	"github.com/profsym/profsym/internal/object"
	"github.com/profsym/profsym/symbol"
)

func llvm(t *testing.T) string { return testenv.Tool(t, "llvm-symbolizer", "llvm-symbolizer-22") }

func newTool(t *testing.T, path string, options Options) *Tool {
	t.Helper()
	tool, err := New(path, options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = tool.Flush() })
	return tool
}

// script writes a stand-in that logs each start, and returns a function that reads the log.
func script(t *testing.T, name, body string) (path string, starts func() []string) {
	path = filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte("#!/bin/sh\necho \"[$DEBUGINFOD_URLS] $*\" >>\"$0.log\"\n"+body+"\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	return path, func() []string {
		log, _ := os.ReadFile(path + ".log")
		return strings.Split(strings.TrimSpace(string(log)), "\n")
	}
}

func requestFor(path string, values ...uint64) symbol.Request {
	request := symbol.Request{Binary: symbol.Binary{Name: path}, Mappings: []symbol.Mapping{{Space: symbol.LinkTime}}}
	for _, value := range values {
		request.Addresses = append(request.Addresses, symbol.Address{Value: value})
	}
	return request
}

func answersOf(t *testing.T, tool *Tool, request symbol.Request) ([]string, symbol.Attempt) {
	result, err := tool.Symbolize(t.Context(), request)
	if err != nil {
		t.Error(err)
	}
	answers := make([]string, len(request.Addresses))
	for i, frames := range result.Frames {
		for _, f := range frames {
			answers[i] = strings.TrimSpace(fmt.Sprintf("%s %s@%s:%d", answers[i], f.LinkageName, f.File, f.Line))
		}
	}
	return answers, result.Attempts[0]
}

// walk returns a program's addresses, repeated until they overflow a pipe, and their frames where they have lines.
func walk(t *testing.T, repeats int) (values []uint64, want []string) {
	for line := range strings.Lines(strings.Repeat(string(testenv.Read(t, "breakpad/walk-bfd.expected"))+"9999 \n", repeats)) {
		digits, frames, _ := strings.Cut(strings.TrimSpace(line), " ")
		address, _ := strconv.ParseUint(digits, 16, 64)
		if strings.HasPrefix(frames, "rest@") {
			frames = ""
		}
		values, want = append(values, address), append(want, frames)
	}
	return values, want
}

func symbolOf(t *testing.T, path, arch, name string) (object.Symbol, symbol.BuildID) {
	file, err := object.Open(path, object.Options{Arch: arch})
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	for s := range file.Symbols() {
		if s.Name == name {
			s.Name = name
			return s, file.BuildID
		}
	}
	t.Fatalf("%s has no %s", path, name)
	return object.Symbol{}, ""
}

func TestRealToolsWithAnyPath(t *testing.T) {
	for _, names := range [][]string{{"llvm-symbolizer", "llvm-symbolizer-22"}, {"addr2line"}, {"llvm-addr2line", "llvm-addr2line-22"}, {"eu-addr2line"}} {
		t.Run(names[0], func(t *testing.T) {
			tool := newTool(t, testenv.Tool(t, names...), Options{})
			for name, repeats := range map[string]int{
				"plain": 100, "-a b'c": 1, "a\"b'c": 1, "x\" 0x1000\nCODE \"y": 1, strings.Repeat(strings.Repeat("d", 99)+"/", 9) + "long": 1,
			} {
				path := testenv.Write(t, filepath.Join(t.TempDir(), name), testenv.Read(t, "breakpad/walk-bfd"))
				values, want := walk(t, repeats)
				for range 2 { // the second finds the process as the first left it
					got, attempt := answersOf(t, tool, requestFor(path, values...))
					if diff := cmp.Diff(want, got); diff != "" || attempt.Outcome != symbol.OK {
						t.Fatalf("%q: %+v\n%.1000s", name, attempt, diff)
					}
				}
			}
		})
	}
}

func TestProcessesAreFewAndOffline(t *testing.T) {
	t.Setenv("DEBUGINFOD_URLS", "http://127.0.0.1:1")
	for name, real := range map[string]string{"llvm-symbolizer": llvm(t), "addr2line": testenv.Tool(t, "addr2line")} {
		path, starts := script(t, name, `exec "`+real+`" "$@"`)
		tool := newTool(t, path, Options{})
		values, want := walk(t, 1)
		var group sync.WaitGroup
		for range 10 {
			binary := testenv.Write(t, filepath.Join(t.TempDir(), "walk"), testenv.Read(t, "breakpad/walk-bfd"))
			group.Go(func() {
				if got, attempt := answersOf(t, tool, requestFor(binary, values...)); !cmp.Equal(got, want) {
					t.Errorf("%s: %+v", name, attempt)
				}
			})
		}
		group.Wait()
		if log := starts(); len(tool.pool.idle) > 4 || name == "llvm-symbolizer" && len(log) != 1 || !strings.HasPrefix(log[0], "[] ") {
			t.Errorf("%s: %d idle, started as %q", name, len(tool.pool.idle), log)
		}
		first := tool.pool.idle[0]
		if err := tool.Flush(); err != nil || first.command.ProcessState == nil {
			t.Errorf("%s still runs after Flush: %v", name, err)
		}
	}
}

func TestLLVMSymbolizerGetsSliceAndHints(t *testing.T) {
	binary := testenv.Write(t, filepath.Join(t.TempDir(), "shapes"), testenv.Read(t, "macho/shapes"))
	tool := newTool(t, llvm(t), Options{DefaultArch: "x86_64", DSYMHints: []string{testenv.Path("macho/shapes.dSYM")}})
	main, id := symbolOf(t, binary, "arm64", "main")
	request := requestFor(binary, main.Addr)
	request.Binary.BuildID = id
	if got, attempt := answersOf(t, tool, request); got[0] != "main@/opt/demo/shapes.c:19" {
		t.Errorf("%q, %+v", got, attempt)
	}
}

func TestVariables(t *testing.T) {
	binary := testenv.Path("breakpad/walk-bfd")
	steps, _ := symbolOf(t, binary, "", "steps")
	got, err := newTool(t, llvm(t), Options{}).SymbolizeData(t.Context(), requestFor(binary, steps.Addr+5, steps.Addr+1000))
	want := []symbol.Variable{{Name: "steps", Start: steps.Addr, Size: 64}, {}}
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Error(err, diff)
	}
}

func TestAtosStandIn(t *testing.T) {
	// Like atos on a pipe, it answers only when its input ends.
	path, starts := script(t, "atos", `for address in $(cat); do case $address in
		0x10) printf 'square (in shapes) (/src/a b.h:7)\nns::area(int) (in shapes) (/src/shapes.c:9)\n\n';;
		0x20) printf 'main (in shapes) + 12\n\n';;
		*) printf '%s\n\n' "$address";;
	esac; done`)
	binary := testenv.Path("macho/shapes")
	got, _ := answersOf(t, newTool(t, path, Options{DefaultArch: "aarch64"}), requestFor(binary, 0x30, 0x10, 0x20))
	if diff := cmp.Diff([]string{"", "square@/src/a b.h:7 ns::area(int)@/src/shapes.c:9", ""}, got); diff != "" || starts()[0] != "[] -o "+binary+" -i -fullPath -arch arm64" {
		t.Error(starts(), diff)
	}
}

func TestFailingToolIsRestartedThenReported(t *testing.T) {
	request := requestFor(testenv.Path("breakpad/walk-bfd"), 1, 2)
	for detail, body := range map[string]string{
		"exit status 3: out of memory": "echo out of memory >&2; exit 3",
		"no answer for":                "cat >/dev/null",
		"unexpected answer":            `while read -r line; do echo '{"Address":"0x7"}'; done`,
	} {
		path, starts := script(t, "llvm-symbolizer", body)
		tool := newTool(t, path, Options{})
		if detail == "no answer for" {
			tool.pool.silence = 100 * time.Millisecond
		}
		for i := range 5 {
			_, attempt := answersOf(t, tool, request)
			if attempt.Role != symbol.RoleTool || attempt.Outcome != symbol.Unavailable || i == 0 && !strings.Contains(attempt.Detail, detail) {
				t.Errorf("%+v, want %q", attempt, detail)
			}
		}
		if n := len(starts()); n > maxStarts*maxFailedRequests {
			t.Errorf("%s: %d starts", detail, n)
		}
	}
}

func TestRestartGoesOnWhereTheToolDied(t *testing.T) {
	path, _ := script(t, "llvm-symbolizer", `read -r line; echo "{\"Address\":\"${line##* }\",\"Symbol\":[{\"FunctionName\":\"f${line##* }\",\"Line\":1}]}"`)
	got, attempt := answersOf(t, newTool(t, path, Options{}), requestFor(testenv.Path("breakpad/walk-bfd"), 1, 2, 3, 4))
	if diff := cmp.Diff([]string{"f0x1@:1", "f0x2@:1", "f0x3@:1", ""}, got); diff != "" || attempt.Outcome != symbol.Unavailable {
		t.Error(attempt, diff)
	}
}

func TestCancelling(t *testing.T) {
	path, _ := script(t, "addr2line", "cat >/dev/null")
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := newTool(t, path, Options{}).Symbolize(ctx, requestFor(testenv.Path("breakpad/walk-bfd"), 1)); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("error = %v", err)
	}
}

func TestNewRefuses(t *testing.T) {
	self, _ := os.Executable()
	link := filepath.Join(t.TempDir(), "llvm-symbolizer")
	if err := os.Symlink(self, link); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{"/bin/sh": "its name", link + "-99": "no such file", link: "profsym itself"} {
		if _, err := New(path, Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("New(%s) = %v", path, err)
		}
	}
	wrapper, _ := script(t, "addr2line", "")
	t.Setenv(insideTool, "1")
	if _, err := New(wrapper, Options{}); err == nil {
		t.Error("a profsym that runs as a tool may start another")
	}
}

func FuzzAnswers(f *testing.F) {
	f.Add([]byte("0x10\nf inlined at x\na.c:1:2 (discriminator 3)\n0xffffffff\n"))
	f.Add([]byte(`{"Address":"0x10","Symbol":[{"Line":1,"StartAddress":"0x8"}],"Data":{"Start":"0x10"}}`))
	f.Add([]byte("f (in x) (a.c:1)\n" + atosMark))
	f.Fuzz(func(t *testing.T, data []byte) {
		output := func() *lines { return &lines{scanner: bufio.NewScanner(bytes.NewReader(data))} }
		_, _ = readLLVMVariable(output(), 0x10)
		for _, read := range []func(*lines, uint64) ([]symbol.Frame, error){readAddr2line, readAtos, readLLVMFrames} {
			frames, _ := read(output(), 0x10)
			for _, frame := range frames {
				if frame.Offset > 0x10 {
					t.Errorf("%+v starts before 0", frame)
				}
			}
		}
	})
}
