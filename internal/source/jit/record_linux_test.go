package jit_test

import (
	"bufio"
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/profsym/profsym"
	"github.com/profsym/profsym/formats"
	"github.com/profsym/profsym/internal/base/testenv"
)

// contain runs a command in a mount and PID namespace of its own, from a copy of a file that lies
// in a /tmp which nobody else sees. It returns the outer PID once the command has written a line.
func contain(t *testing.T, file, command string) string {
	t.Helper()
	content, err := os.Open(file)
	if err != nil {
		t.Fatal(err)
	}
	defer content.Close()
	container := exec.Command(testenv.Tool(t, "sh"), "-c",
		"mount -t tmpfs none /tmp && cd /tmp && cat <&3 >hidden && chmod +x hidden && exec "+command)
	container.ExtraFiles = []*os.File{content}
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
	t.Cleanup(func() {
		in.Close()
		_ = container.Wait()
	})
	if !bufio.NewScanner(out).Scan() {
		testenv.Missing(t, "this system allows no mounts in a namespace")
	}
	return strconv.Itoa(container.Process.Pid)
}

func TestRecordedContainers(t *testing.T) {
	perf, node, folder := testenv.Tool(t, "perf"), testenv.Tool(t, "node"), t.TempDir()
	program, capture := filepath.Join(folder, "spin"), filepath.Join(folder, "perf.data")
	if out, err := exec.Command(testenv.Tool(t, "gcc"), "-O2", "-o", program, testenv.Path("jit/spin.c")).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	pids := contain(t, program, "./hidden") + "," + contain(t, testenv.Path("jit/serve.js"), node+" --perf-basic-prof hidden")
	// Without perf's own cache, the container has the only copy of the program at its recorded path.
	record := exec.Command(perf, "record", "--no-buildid-cache", "-e", "cpu-clock:u", "--call-graph", "dwarf",
		"-F", "500", "-p", pids, "-o", capture, "--", "sleep", "0.5")
	if out, err := record.CombinedOutput(); err != nil {
		testenv.Missing(t, "perf may not record here: "+string(out))
	}

	s, err := profsym.New(profsym.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	profile, err := s.Open(t.Context(), capture)
	if err != nil {
		t.Fatal(err)
	}
	defer profile.Close()
	if _, err := s.Symbolize(t.Context(), profile); err != nil {
		t.Fatal(err)
	}
	var folded bytes.Buffer
	if err := profile.Write(t.Context(), &folded, formats.WriteOptions{Format: formats.Folded}); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{";main;spin_inside ", "fibonacci /tmp/hidden:2"} {
		if !strings.Contains(folded.String(), want) {
			t.Errorf("no stack has %q:\n%.2000s", want, &folded)
		}
	}
}
