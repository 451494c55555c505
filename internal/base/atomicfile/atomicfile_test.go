package atomicfile

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/profsym/profsym/internal/base/testenv"
)

func TestFailureLeavesTheOldFile(t *testing.T) {
	path, failure := testenv.Write(t, filepath.Join(t.TempDir(), "out"), []byte("old")), errors.New("disk full")
	err := Write(path, func(w io.Writer) error {
		_, err := w.Write(make([]byte, 1<<20))
		return errors.Join(err, failure)
	})
	content, _ := os.ReadFile(path)
	if entries, _ := os.ReadDir(filepath.Dir(path)); !errors.Is(err, failure) || string(content) != "old" || len(entries) != 1 {
		t.Errorf("got %v, %d bytes and the files %v", err, len(content), entries)
	}
}

func TestLinkAndPermissionsAreKept(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no such permissions")
	}
	path := testenv.Write(t, filepath.Join(t.TempDir(), "out"), []byte("old"))
	if err := errors.Join(os.Chmod(path, 0o600), os.Symlink("out", path+".link")); err != nil {
		t.Fatal(err)
	}
	err := Write(path+".link", func(w io.Writer) error {
		_, err := io.WriteString(w, "new")
		return err
	})
	content, _ := os.ReadFile(path)
	if info, _ := os.Stat(path); err != nil || string(content) != "new" || info.Mode().Perm() != 0o600 {
		t.Errorf("got %v, %q and %v", err, content, info.Mode())
	}
}
