package jit

import (
	"bufio"
	"encoding/binary"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/profsym/profsym/internal/base/testenv"
	"github.com/profsym/profsym/internal/locate"
	"github.com/profsym/profsym/internal/locate/host"
	"github.com/profsym/profsym/symbol"
)

func recordedHere() symbol.Environment {
	env := host.Environment()
	env.Start, env.End = time.Now().Add(-time.Minute), time.Now()
	return env
}

func TestGivenPlaces(t *testing.T) {
	for _, c := range []struct{ file, symbolPath, root string }{
		{"a/perf-7.map", "a", "b"},
		{"a/perf-7.map", "a/perf-7.map", "b"},
		{"a/tmp/perf-7.map", "a", "b"},
		{"a/run/12/perf-7.map", "a", "b"},
		{"b/tmp/perf-7.map", "a", "b"},
	} {
		top := t.TempDir()
		path := testenv.Write(t, filepath.Join(top, c.file), []byte("10 1 found\n"))
		config := locate.Config{SymbolPaths: []string{filepath.Join(top, c.symbolPath)}, Root: locate.Root(filepath.Join(top, c.root))}
		if got := names(symbolize(t, config, symbol.Environment{}, symbol.Mapping{PID: 7}, at(0x10)...)); got[0] != "found" {
			t.Errorf("%+v: got %q", c, got)
		}
		attempts := symbolize(t, config, symbol.Environment{}, symbol.Mapping{PID: 7}).Attempts
		if last := attempts[len(attempts)-1]; last.Path != path || !last.Used() || last.Role != symbol.RoleJIT {
			t.Errorf("%+v, without addresses: got %+v", c, last)
		}
	}
}

func TestDumpsOfOneName(t *testing.T) {
	for folders, want := range map[string]bool{"pid-100": true, "a b/pid-100": true, "a pid-200": true, "pid-200": false, "a b": false} {
		top := t.TempDir()
		for folder := range strings.FieldsSeq(folders) {
			testenv.Write(t, filepath.Join(top, folder, "jit-1.dump"), history(binary.LittleEndian, 0))
		}
		config := locate.Config{SymbolPaths: []string{top}, Root: locate.Root(t.TempDir())}
		m := symbol.Mapping{PID: 100, JITDump: "/opt/demo/jit-1.dump"}
		if got := names(symbolize(t, config, symbol.Environment{}, m, at(0x3000)...)); (got[0] == "second") != want {
			t.Errorf("with dumps in %s: got %q", folders, got)
		}
	}
}

func TestSpecialFileIsNotOpened(t *testing.T) {
	folder := t.TempDir()
	if err := syscall.Mkfifo(filepath.Join(folder, "perf-7.map"), 0o600); err != nil {
		t.Fatal(err)
	}
	config := locate.Config{SymbolPaths: []string{folder}, Root: locate.Root(folder)}
	attempts := symbolize(t, config, symbol.Environment{}, symbol.Mapping{PID: 7}, at(0x10)...).Attempts
	if attempts[0].Outcome != symbol.Unavailable || !strings.Contains(attempts[len(attempts)-1].Remedy, WriteMap) {
		t.Errorf("got %+v", attempts)
	}
}

func TestOwnTmp(t *testing.T) {
	m := symbol.Mapping{PID: os.Getpid()}
	defer os.Remove(testenv.Write(t, "/tmp/"+mapName(m.PID), []byte("10 1 found\n")))
	elsewhere, later, undated := recordedHere(), recordedHere(), host.Environment()
	elsewhere.Hostname += "2"
	later.Start = time.Now().Add(time.Minute)
	earlier := recordedHere() // it ended before this process began
	earlier.Start, earlier.End = earlier.Start.Add(-24*time.Hour), earlier.End.Add(-24*time.Hour)
	for what, c := range map[string]struct {
		env  symbol.Environment
		root locate.Root
		want symbol.Outcome
	}{
		"this machine":      {recordedHere(), "", symbol.NoDebugInfo},
		"another machine":   {elsewhere, "", symbol.BuildIDMismatch},
		"a later recording": {later, "", symbol.BuildIDMismatch},
		"a PID used again":  {earlier, "", symbol.BuildIDMismatch},
		"no time":           {undated, "", symbol.Unavailable},
		"a killed capture":  {symbol.Environment{}, "", symbol.Unavailable},
		"a sysroot":         {recordedHere(), locate.Root(t.TempDir()), symbol.FileNotFound},
	} {
		result := symbolize(t, locate.Config{Root: c.root}, c.env, m, at(0x10)...)
		if a := result.Attempts[0]; a.Outcome != c.want || (names(result)[0] == "found") != a.Used() || (a.Remedy == "") != a.Used() {
			t.Errorf("%s: got %+v", what, result)
		}
	}
}

func TestContainer(t *testing.T) {
	const script = `mount -t tmpfs none /tmp && echo "10 1 inside" >/tmp/perf-$$.map && echo ready && read line`
	container := exec.Command(testenv.Tool(t, "sh"), "-c", script)
	container.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS | syscall.CLONE_NEWPID,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	in, _ := container.StdinPipe()
	out, _ := container.StdoutPipe()
	if err := container.Start(); err != nil {
		testenv.Missing(t, "this system allows no namespaces: "+err.Error())
	}
	defer func() { _ = container.Wait() }()
	defer in.Close()
	if !bufio.NewScanner(out).Scan() {
		testenv.Missing(t, "this system allows no mounts in a namespace")
	}
	m, env := symbol.Mapping{PID: container.Process.Pid}, recordedHere()
	result := symbolize(t, locate.Config{}, env, m, at(0x10)...)
	if names(result)[0] != "inside" || !strings.HasSuffix(result.Attempts[0].Path, "/root/tmp/perf-1.map") {
		t.Errorf("got %+v", result)
	}
	env.End = env.Start
	if result := symbolize(t, locate.Config{}, env, m, at(0x10)...); names(result)[0] != "" {
		t.Errorf("a process that began after the recording gave %+v", result)
	}
}

func TestAnEmptyDumpIsNotToBeCopied(t *testing.T) {
	dump := testenv.Write(t, filepath.Join(t.TempDir(), "jit-7.dump"), nil)
	a := symbolize(t, locate.Config{}, recordedHere(), symbol.Mapping{JITDump: dump}, at(0x10)...).Attempts[0]
	if !strings.Contains(a.Detail, "empty") || !strings.Contains(a.Remedy, "end normally") {
		t.Errorf("got %+v", a)
	}
}
