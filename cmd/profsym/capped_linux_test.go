package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// caps are what the kernel and a timer allow one run of a program.
type caps struct {
	memory int64
	time   time.Duration
}

func usualCaps() caps { return caps{memory: 2 << 30, time: 20 * time.Second} }

// An outcome is how a run ended.
type outcome struct {
	status         int
	stdout, stderr string
	fault          string // a panic, hang or kill; empty if there was none
}

// A head keeps the first megabyte of what is written to it.
type head struct{ kept []byte }

func (h *head) Write(p []byte) (int, error) {
	h.kept = append(h.kept, p[:min(len(p), 1<<20-len(h.kept))]...)
	return len(p), nil
}

// skipUnderRaceDetector skips a test that caps memory, of which the detector maps terabytes.
func skipUnderRaceDetector(t *testing.T) {
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("the race detector does not start under a cap on memory")
	}
}

// A panic counts even if it was recovered and came out as a message.
var crash = regexp.MustCompile(`panic: |fatal error: |runtime error: `)

// run runs a shell command in a folder, which is also its home and its temporary folder.
func (c caps) run(t *testing.T, folder, line string) outcome {
	ctx, cancel := context.WithTimeout(t.Context(), c.time)
	defer cancel()
	// Unlike the address space, the data limit leaves out mapped files and what Go only reserves.
	command := exec.CommandContext(ctx, "sh", "-c", fmt.Sprintf("ulimit -d %d; %s", c.memory>>10, line))
	var stdout, stderr head
	command.Dir, command.Stdout, command.Stderr = folder, &stdout, &stderr
	command.Env = []string{"HOME=" + folder, "TMPDIR=" + folder, "PATH=" + os.Getenv("PATH"), "GOMAXPROCS=4"}
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	err := command.Run()
	o := outcome{status: command.ProcessState.ExitCode(), stdout: string(stdout.kept), stderr: string(stderr.kept)}
	left, _ := filepath.Glob(filepath.Join(folder, "*profsym-*"))
	switch {
	case ctx.Err() != nil:
		o.fault = "it did not end in " + c.time.String()
	case crash.MatchString(o.stderr):
		o.fault = "it crashed"
	case o.status < 0 || o.status > exitCoverage:
		o.fault = fmt.Sprint("it was killed: ", err)
	case o.status != 0 && !strings.Contains(o.stderr, "profsym: "):
		o.fault = "it failed without a word"
	case len(left) > 0:
		o.fault = fmt.Sprint("it left ", left)
	}
	return o
}

// uncapped runs a line like caps.run, but also under the race detector.
func uncapped(t *testing.T, folder, line string) outcome {
	return caps{memory: 1 << 50, time: time.Minute}.run(t, folder, "export GORACE="+quickExit+"; "+line)
}

func TestCapsCatchFaults(t *testing.T) {
	skipUnderRaceDetector(t)
	t.Parallel()
	for _, c := range []struct {
		caps       caps
		line, want string
	}{
		{usualCaps(), "profsym no.data", ""},
		{caps{8 << 20, time.Minute}, "profsym version", "it "},
		{caps{2 << 30, 10 * time.Millisecond}, "sleep 60 | cat", "it did not end"},
		{usualCaps(), "echo 'panic: x' >&2", "it crashed"},
		{usualCaps(), "kill -9 $$", "it was killed"},
		{usualCaps(), "false", "it failed without"},
		{usualCaps(), ": >.profsym-1.tmp", "it left"},
	} {
		if got := c.caps.run(t, t.TempDir(), c.line).fault; !strings.HasPrefix(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%s: got the fault %q, want %q", c.line, got, c.want)
		}
	}
}
