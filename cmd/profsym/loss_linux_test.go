package main

import (
	"bytes"
	"crypto/rand"
	"encoding/hex"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/profsym/profsym/internal/base/testenv"
)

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

func TestInputThatShrinksBeforeItIsWritten(t *testing.T) {
	t.Parallel()
	// The first input's output is a FIFO, which holds the run up after both have been read.
	const line = "mkdir out; mkfifo out/a.symbolized.pb.gz; GOMAXPROCS=1 profsym a input -o out/ & exec 3<out/a.symbolized.pb.gz; : >input; cat <&3 >rest; wait $!"
	noise := make([]byte, 1<<18) // more than a FIFO holds
	_, _ = rand.Read(noise)      // it never fails
	f := files{"a": profileNaming(t, hex.EncodeToString(noise), "", 1)}
	for _, input := range [][]byte{testenv.Read(t, "sanitizer/asan.txt"), converted(t, "perfetto")[0].files["input"]} {
		if o := uncapped(t, f.with("input", input).folder(t), line); o.fault != "" || o.status != exitFailed || !strings.Contains(o.stderr, "became shorter") {
			t.Errorf("status %d %s\n%s", o.status, o.fault, o.stderr)
		}
	}
}
