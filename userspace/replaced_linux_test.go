package userspace_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/profsym/profsym/internal/base/testenv"
	"github.com/profsym/profsym/internal/locate/host"
	"github.com/profsym/profsym/search"
	"github.com/profsym/profsym/symbol"
)

func TestALaterFileAtTheRecordedPathIsRefused(t *testing.T) {
	program := whole.copy(t)
	request := whole.request(t, "")
	request.Env, request.Binary.Name = host.Environment(), program
	request.Env.End = time.Now().Add(time.Minute)
	whole.compare(t, symbolize(t, search.Options{}, request).Frames)

	deleted, rebuilt := request, request
	deleted.Binary.Name += " (deleted)"
	rebuilt.Env.End = time.Now().Add(-time.Minute)
	for _, request := range []symbol.Request{deleted, rebuilt} {
		result := symbolize(t, search.Options{}, request)
		wantNothing(t, result.Frames)
		wantAttempt(t, result.Attempts, program, symbol.BuildIDMismatch)
		whole.compare(t, symbolize(t, search.Options{SymbolPaths: []string{program}}, request).Frames)
	}
}

func TestADeletedProgramIsReadFromItsProcess(t *testing.T) {
	content, err := os.ReadFile(testenv.Tool(t, "sleep"))
	check(t, err)
	program := filepath.Join(t.TempDir(), "sleep")
	check(t, os.WriteFile(program, content, 0o700))
	process := exec.Command(program, "60")
	check(t, process.Start())
	defer func() { _, _ = process.Process.Kill(), process.Wait() }()
	check(t, os.Remove(program))

	request := symbol.Request{
		Env: host.Environment(), Binary: symbol.Binary{Name: program + " (deleted)"}, Mappings: []symbol.Mapping{{PID: process.Process.Pid}},
	}
	request.Env.End = time.Now()
	if first := symbolize(t, search.Options{}, request).Attempts[0]; !first.Used() || filepath.Base(first.Path) != "exe" {
		t.Errorf("got %+v", first)
	}
}
