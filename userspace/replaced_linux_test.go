package userspace_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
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

func TestWhatTheRecordedPathProves(t *testing.T) {
	folder := t.TempDir()
	program := testenv.Write(t, filepath.Join(folder, "shop"), shop(t, "shop-1"))
	inode := host.InodeAt(program)
	own, names := shopRequest(t, "shop-1")
	junk, _ := shopRequest(t, "shop-2")
	leaves := own
	leaves.Addresses = []symbol.Address{{Value: own.Addresses[0].Value}}
	for name, c := range map[string]struct {
		request           symbol.Request
		inode             uint64
		ended             time.Duration
		named, unverified bool
	}{
		"the same inode, with junk for callers":    {junk, inode.Number, time.Minute, true, false},
		"the same inode, without callers":          {leaves, inode.Number, time.Minute, true, false},
		"another inode, without callers":           {leaves, inode.Number + 1, time.Minute, false, false},
		"written later, without callers":           {leaves, inode.Number, -time.Minute, false, false},
		"written later, and the callers all fit":   {own, inode.Number, -time.Minute, true, true},
		"written later, and the callers don't fit": {junk, inode.Number, -time.Minute, false, false},
	} {
		request := c.request
		request.Binary = symbol.Binary{Name: program, Device: inode.Device, Inode: c.inode}
		request.Env = host.Environment()
		request.Env.End = time.Now().Add(c.ended)
		// The answer is the same whether or not a symbol path leads to that file too.
		for _, paths := range [][]string{nil, {folder}, {folder + "/."}} {
			result := symbolize(t, search.Options{SymbolPaths: paths}, request)
			if slices.Contains(namesOf(result), names[0]) != c.named || isUnverified(result) != c.unverified {
				t.Errorf("%s, %v: %q, %+v", name, paths, namesOf(result), result.Attempts)
			}
		}
	}
}
