package host

import (
	"os"
	"os/exec"
	"strconv"
	"testing"
	"time"

	"github.com/profsym/profsym/internal/base/testenv"
	"github.com/profsym/profsym/symbol"
)

func TestRecorded(t *testing.T) {
	name, _ := os.Hostname()
	release, err := os.ReadFile("/proc/sys/kernel/osrelease")
	if err != nil {
		t.Fatal(err)
	}
	here := symbol.Environment{Hostname: name, OSRelease: string(release[:len(release)-1])}
	if !Recorded(here) {
		t.Errorf("%+v is not taken for this machine", here)
	}
	others := []symbol.Environment{
		{},
		{OSRelease: here.OSRelease},
		{Hostname: name + "2", OSRelease: here.OSRelease},
		{Hostname: name, OSRelease: "2.6.32"},
	}
	if Environment().Kernel.BuildID != "" {
		here.Kernel.BuildID = "0123456789abcdef0123456789abcdef01234567"
		others = append(others, here)
	}
	for _, env := range others {
		if Recorded(env) {
			t.Errorf("%+v is taken for this machine", env)
		}
	}
}

func TestFindProcess(t *testing.T) {
	before := time.Now().Add(-time.Second)
	child := exec.Command(testenv.Tool(t, "sleep"), "60")
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = child.Process.Kill() }()
	pid, env := child.Process.Pid, Environment()
	if _, ok := FindProcess(env, pid); ok {
		t.Error("found a process of a capture without times")
	}
	env.End = before
	if _, ok := FindProcess(env, pid); ok {
		t.Error("found a process that began after the recording")
	}
	env.Start, env.End = before, time.Now()
	want := Process{Root: "/proc/" + strconv.Itoa(pid) + "/root", InnerPID: pid}
	got, ok := FindProcess(env, pid)
	if want.Began = got.Began; !ok || got != want || got.Began.Before(before) {
		t.Errorf("got %+v, %v; want %+v", got, ok, want)
	}
	elsewhere := env
	elsewhere.Hostname += "2"
	if _, ok := FindProcess(elsewhere, pid); ok {
		t.Error("found a process of another machine")
	}
	_ = child.Process.Kill()
	_ = child.Wait()
	if _, ok := FindProcess(env, pid); ok {
		t.Error("found a process that has ended")
	}
}
