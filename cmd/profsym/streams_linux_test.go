package main

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/profsym/profsym/internal/base/testenv"
)

func TestClosedPipeEndsTheRunQuietly(t *testing.T) {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	r.Close()
	defer w.Close()
	scratch := t.TempDir()
	var stderr strings.Builder
	command := isolated(t, "profsym", testenv.Path("bundle/v1-perf.tar.gz"), "-f", "perf-script")
	command.Env, command.Stdout, command.Stderr = append(command.Env, "TMPDIR="+scratch), w, &stderr
	err = command.Run()
	if left, _ := os.ReadDir(scratch); err != nil || stderr.Len() > 0 || len(left) > 0 {
		t.Errorf("got %v and %q, and left %v", err, &stderr, left)
	}
}

// fromFIFO starts a run that reads a FIFO and is to replace an earlier output. When it returns, the run has opened the FIFO.
func fromFIFO(t *testing.T, arguments ...string) (fifo *os.File, process *os.Process, finish func() (status int, output string)) {
	folder := t.TempDir()
	path, output := filepath.Join(folder, "fifo"), testenv.Write(t, filepath.Join(folder, "out.folded"), []byte("earlier"))
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	command := isolated(t, "profsym", append(arguments, path, "-o", output)...)
	command.Env = append(command.Env, "TMPDIR="+folder)
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	fifo, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { fifo.Close() })
	return fifo, command.Process, func() (int, string) {
		_ = command.Wait() // the status is returned
		if left, _ := os.ReadDir(folder); len(left) != 2 {
			t.Errorf("the folder holds %v", left)
		}
		content, _ := os.ReadFile(output)
		return command.ProcessState.ExitCode(), string(content)
	}
}

func TestFIFOAsInput(t *testing.T) {
	fifo, _, finish := fromFIFO(t, "-s", testenv.Path("demo/symbols"))
	if _, err := fifo.Write(testenv.Read(t, "demo/perf.data")); err != nil {
		t.Fatal(err)
	}
	fifo.Close()
	if status, output := finish(); status != 0 || !strings.Contains(output, "Sphere::intersect") {
		t.Errorf("got status %d and %.200q", status, output)
	}
}

func TestInterruptWhileTheOutputStalls(t *testing.T) {
	t.Parallel()
	for _, signal := range []string{"TERM", "HUP"} {
		// The reader takes one byte of far more than a FIFO holds. The bundle's folder must not be left behind.
		line := "mkfifo fifo; env --default-signal profsym v1-perf.tar.gz -f perf-script -o fifo & exec 3<fifo; head -c 1 <&3; kill -" + signal + " $!; wait $!"
		if o := uncapped(t, fixtures(t, "bundle/v1-perf.tar.gz").folder(t), line); o.fault != "" || !strings.Contains(o.stderr, "interrupted") {
			t.Errorf("%s: status %d %s\n%s", signal, o.status, o.fault, o.stderr)
		}
	}
}

func TestInterruptLeavesNothingBehind(t *testing.T) {
	bundle := testenv.Read(t, "bundle/v1-perf.tar.gz")
	for name, c := range map[string]struct {
		arguments []string
		sent      []byte
	}{
		"reading a bundle": {nil, bundle[:len(bundle)-8]},
		"writing a bundle": {[]string{"bundle"}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			fifo, process, finish := fromFIFO(t, c.arguments...)
			if _, err := fifo.Write(c.sent); err != nil {
				t.Fatal(err)
			}
			if err := process.Signal(os.Interrupt); err != nil { // while the FIFO stays open and silent
				t.Fatal(err)
			}
			if status, output := finish(); status != exitFailed || output != "earlier" {
				t.Errorf("got status %d and %.200q", status, output)
			}
		})
	}
}
