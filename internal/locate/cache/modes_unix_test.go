//go:build unix

package cache

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func stat(t *testing.T, path string) fs.FileInfo {
	t.Helper()
	info, err := os.Stat(path)
	if err != nil {
		t.Fatal(err)
	}
	return info
}

func TestModesFollowTheCacheFolder(t *testing.T) {
	for _, umask := range []int{0, 0o077} {
		for _, test := range []struct {
			made         bool
			folder, file fs.FileMode
		}{
			{false, 0o700, 0o600},
			{true, 0o755, 0o644},
			{true, 0o770, 0o660},
			{true, 0o770 | fs.ModeSetgid, 0o660},
			{true, 0o777 | fs.ModeSticky, 0o644},
		} {
			c := Cache{Dir: filepath.Join(t.TempDir(), "cache")}
			if test.made {
				err := os.Mkdir(c.Dir, 0o700)
				_ = os.Chown(c.Dir, 1234, 5678) // only root may
				if err := errors.Join(err, os.Chmod(c.Dir, test.folder)); err != nil {
					t.Fatal(err)
				}
			}
			before := syscall.Umask(umask)
			path := put(t, c, c.Path(keyOf(0), Index), 1)
			syscall.Umask(before)
			want := stat(t, c.Dir).Sys().(*syscall.Stat_t)
			for path, mode := range map[string]fs.FileMode{c.Dir: test.folder, filepath.Dir(path): test.folder, path: test.file} {
				info := stat(t, path)
				got := info.Sys().(*syscall.Stat_t)
				if info.Mode()&^fs.ModeDir != mode || got.Uid != want.Uid || got.Gid != want.Gid {
					t.Errorf("%s is %v of %d:%d, want %v of %d:%d", path, info.Mode(), got.Uid, got.Gid, mode, want.Uid, want.Gid)
				}
			}
		}
	}
}

func TestLinksInTheCacheAreNotWrittenThrough(t *testing.T) {
	c := Cache{Dir: t.TempDir()}
	target := plant(t, filepath.Join(t.TempDir(), "precious"), 100, 0)
	path := c.Path(keyOf(0), Index)
	if err := errors.Join(os.Mkdir(filepath.Dir(path), 0o700), os.Symlink(target, path), os.Symlink(target, filepath.Join(c.Dir, usageName))); err != nil {
		t.Fatal(err)
	}
	put(t, c, path, 1)
	if data, _ := os.ReadFile(target); string(data) != string(make([]byte, 100)) {
		t.Errorf("the link's target has %q", data)
	}
}
