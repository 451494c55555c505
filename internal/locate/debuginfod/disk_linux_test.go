package debuginfod

import (
	"errors"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/profsym/profsym/internal/base/testenv"
	"github.com/profsym/profsym/internal/locate/debuginfod/debuginfodtest"
)

func TestFullDisk(t *testing.T) {
	if !debuginfodtest.Isolate(t) {
		return
	}
	small := t.TempDir()
	if err := unix.Mount("tmpfs", small, "tmpfs", 0, "size=64k"); err != nil {
		testenv.Missing(t, "no tmpfs: "+err.Error())
	}
	t.Cleanup(func() { _ = unix.Unmount(small, unix.MNT_DETACH) })
	data, id := program(t)
	data = append(data, make([]byte, 1<<20)...)
	url, _ := serve(t, sending(data))
	mustFetch(t, client(t, Options{URLs: []string{url}, CacheDir: small}), id, data)

	t.Setenv("TMPDIR", small)
	c := client(t, Options{URLs: []string{url}, CacheDir: small})
	for range 5 { // it is not held against the server
		_, attempts := c.Fetch(t.Context(), id, "debuginfo", "")
		if len(attempts) != 1 || !strings.Contains(attempts[0].Detail, "no space") || !strings.Contains(attempts[0].Remedy, "TMPDIR") {
			t.Errorf("%+v", attempts)
		}
	}
	left, err := os.ReadDir(small + "/debuginfod")
	if err := errors.Join(err, c.Flush()); err != nil || len(left) > 0 {
		t.Errorf("%v, %v", left, err)
	}
}
