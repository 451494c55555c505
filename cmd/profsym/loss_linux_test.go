package main

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/profsym/profsym/internal/testenv"
)

// uncapped runs a line like caps.run, but also under the race detector.
func uncapped(t *testing.T, folder, line string) outcome {
	return caps{memory: 1 << 50, time: time.Minute}.run(t, folder, "export GORACE="+quickExit+"; "+line)
}

func (f files) wantWhole(t *testing.T, folder string) {
	t.Helper()
	for name, want := range f {
		if got, err := os.ReadFile(filepath.Join(folder, name)); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%s has changed: %v, %.40q", name, err, got)
		}
	}
}

func TestNoOutputReplacesWhatIsRead(t *testing.T) {
	t.Parallel()
	f := fixtures(t, "demo/pipe.data", "demo/symbols", "perf/folder.data", "pprof/jemalloc.heap", "pprof/cpu.prof", "kernel/vmlinux.syms", "bundle/v1-kernel.tar.gz")
	folder := f.folder(t)
	for _, line := range []string{
		"profsym - -o pipe.data <pipe.data",
		"profsym /dev/stdin -o pipe.data <pipe.data",
		"profsym - -o out --report pipe.data <pipe.data",
		"profsym bundle - -o pipe.data <pipe.data",
		"ln -s pipe.data soft; profsym pipe.data -o soft",
		"ln pipe.data hard; profsym hard -o pipe.data",
		"profsym folder.data -o folder.data/data",
		"profsym bundle folder.data -o folder.data/data.1",
		"profsym jemalloc.heap -o jemalloc.heap",
		"profsym cpu.prof -o cpu.prof",
		"profsym v1-kernel.tar.gz -o v1-kernel.tar.gz",
		"profsym pipe.data -s symbols/raytrace.debug -o symbols/raytrace.debug",
		"profsym pipe.data --kallsyms vmlinux.syms --report vmlinux.syms",
		"profsym bundle pipe.data --kallsyms vmlinux.syms -o vmlinux.syms",
	} {
		if o := uncapped(t, folder, line); o.fault != "" || o.status != exitUsage {
			t.Errorf("%s: status %d %s\n%s", line, o.status, o.fault, o.stderr)
		}
	}
	f.wantWhole(t, folder)
}

func TestOutputsThatAreNoPlainFiles(t *testing.T) {
	t.Parallel()
	const run = "profsym pipe.data -q -s symbols -f folded -o "
	want := testenv.Read(t, "demo/pipe.folded")
	for name, line := range map[string]string{
		"standard error":        "echo kept >got; " + run + "/dev/stderr 2>>got",
		"a link to a stream":    "echo kept >got; ln -s /dev/stdout link; " + run + "link >>got",
		"a descriptor":          "echo kept >got; " + run + "/dev/fd/3 3>>got",
		"a FIFO":                "mkfifo fifo; (echo kept; cat fifo) >got & " + run + "fifo && wait && test -p fifo",
		"a link to no file yet": "mkdir in; ln -s ../new in/link; " + run + "in/link && test -L in/link && (echo kept; cat new) >got",
		"a file through /proc":  "echo old >new; " + run + "/proc/self/cwd/new && (echo kept; cat new) >got",
	} {
		o := uncapped(t, fixtures(t, "demo/pipe.data", "demo/symbols").folder(t), line+" && cat got")
		if o.fault != "" || o.status != 0 || !strings.HasPrefix(o.stdout, "kept\n") || strings.Count(o.stdout, "\n") != 1+bytes.Count(want, []byte("\n")) {
			t.Errorf("%s: status %d %s\n%.300s%s", name, o.status, o.fault, o.stdout, o.stderr)
		}
	}
}

// A limit on the size of files fails a write half way, as a full disk does.
func TestFullDisk(t *testing.T) {
	t.Parallel()
	f := fixtures(t, "demo/perf.data", "demo/symbols", "bundle/v1-perf.tar.gz").with("out", []byte("earlier"))
	_, f["bare.pb.gz"] = f.made(t, "profsym perf.data -o bare.pb.gz", "bare.pb.gz")
	folder := f.folder(t)
	for _, line := range []string{
		"profsym perf.data -s symbols -o out", "profsym perf.data -s symbols -o out -f perfetto", "profsym perf.data -s symbols -o out -f flamegraph",
		"profsym perf.data -s symbols -o out -f perf-script", "profsym perf.data -f folded --report out", "profsym bare.pb.gz -s symbols -o bare.pb.gz",
		"profsym bundle perf.data -s symbols -o out", "profsym v1-perf.tar.gz -o out", "cat perf.data | profsym - -o out", "profsym index symbols/raytrace.debug",
	} {
		if o := uncapped(t, folder, "ulimit -f 1; "+line); o.fault != "" || o.status != exitFailed || !strings.Contains(o.stderr, "file too large") {
			t.Errorf("%s: status %d %s\n%s", line, o.status, o.fault, o.stderr)
		}
	}
	f.wantWhole(t, folder)
	if o := uncapped(t, folder, "find .cache -type f && profsym index symbols && profsym perf.data -f top"); o.status != 0 ||
		strings.Contains(o.stdout, ".cache") || !strings.Contains(o.stdout, "Sphere::intersect") {
		t.Errorf("the cache afterwards: %s%s", o.stdout, o.stderr)
	}
}

func TestSignalsWhileWriting(t *testing.T) {
	t.Parallel()
	// Its perf-script lines take far longer to write than a signal takes to arrive.
	capture := captureOfGeneratedCode("node")
	f := files{"input": append(capture, bytes.Repeat(capture[len(capture)-32:], 1<<20)...), "out": []byte("earlier"), "perf-7.map": []byte("1000 100 " + strings.Repeat("f", 4000))}
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGKILL} {
		folder := f.folder(t)
		command := isolated(t, "profsym", "input", "-s", ".", "-f", "perf-script", "-o", "out")
		command.Dir = folder
		if err := command.Start(); err != nil {
			t.Fatal(err)
		}
		unfinished := func() []string {
			names, _ := filepath.Glob(filepath.Join(folder, ".profsym-*"))
			return names
		}
		for start := time.Now(); len(unfinished()) == 0 && time.Since(start) < time.Minute; {
			time.Sleep(time.Millisecond)
		}
		if err := command.Process.Signal(signal); err != nil {
			t.Fatal(err)
		}
		if err := command.Wait(); err == nil || (len(unfinished()) > 0) != (signal == syscall.SIGKILL) {
			t.Errorf("%v: got %v, and left %q", signal, err, unfinished())
		}
		f.wantWhole(t, folder)
	}
}

func TestNamesStayText(t *testing.T) {
	t.Parallel()
	const evil = "a\x1b]0;b\a\r\b\x7f\u009b\u202e\xff\u2028z"
	const lines = evil + "\nforged"
	frame := "    #0 0x201513  (/opt/demo/a+0x1000)\n"
	for name, f := range map[string]files{
		"pprof":      {"input": profileNaming(t, lines, lines, 1)},
		"perf.data":  {"input": captureOfGeneratedCode("\x1b\nforged"), "perf-7.map": []byte("1000 80 " + evil)},
		"a mapping":  {"input": bytes.Replace(captureOfGeneratedCode("node"), []byte("//anon\x00"), []byte("/\x1b\n\r\a\b\x00"), 1)},
		"a log":      {"input": []byte(strings.Replace(frame, "demo", "d\a\b\x7f\u009bo", 1))},
		"its own":    {lines: profileNaming(t, "f", "", 1)},
		"in a table": {"input": kernelScenes(t)[0].files["input"], "kallsyms": []byte("ffffffff81000000 T _text\nffffffff81000010 T " + evil + "\nffffffff81000100 T _etext\n")},
	} {
		folder, flags := f.folder(t), " -v -s . --sysroot ."
		if f["kallsyms"] != nil {
			flags += " --kallsyms kallsyms"
		}
		for _, form := range []string{"[ai]* -f top", "[ai]* -f folded", "[ai]* -f perf-script", "inspect [ai]*", "inspect [ai]* --json", "[ai]* -o out --report -"} {
			o := uncapped(t, folder, "profsym "+form+flags)
			shown := o.stdout + o.stderr
			unsafe := func(r rune) bool {
				return r != '\n' && r != '\t' && unicode.IsControl(r) || unicode.In(r, unicode.Bidi_Control, unicode.Zl)
			}
			if o.fault != "" || o.status != 0 && !strings.Contains(form, "perf-script") || !utf8.ValidString(shown) || strings.ContainsFunc(shown, unsafe) || strings.Contains(shown, "\nforged") {
				t.Errorf("%s, %s: status %d %s\n%.1000q", name, form, o.status, o.fault, shown)
			}
			if strings.HasSuffix(form, "json") && !json.Valid([]byte(o.stdout)) {
				t.Errorf("%s: no JSON: %q", name, o.stdout)
			}
		}
	}
}
