package bundle

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/profsym/profsym/internal/base/testenv"
	"github.com/profsym/profsym/symbol"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestNamesThatAreNotUTF8(t *testing.T) {
	c := Collection{Manifest: Manifest{Input: "symbols/1/caf\uFFFD_"}}
	names := []string{"caf\xe9?", "caf\xe8?"}
	for _, name := range names {
		c.AddBinary(symbol.Request{Binary: symbol.Binary{Name: name}}, []symbol.Attempt{used(t, name, symbol.RoleObject)})
	}
	var written bytes.Buffer
	must(t, Write(t.Context(), &written, c.Manifest, c.Members))
	plain, err := gzip.NewReader(&written)
	must(t, err)
	u, err := Unpack(t.Context(), plain, 1<<20)
	must(t, err)
	defer u.Close()
	for _, name := range names {
		object := u.ObjectFor(symbol.Binary{Name: name})
		for _, path := range []string{object, filepath.Join(filepath.Dir(object), name)} {
			if content, err := os.ReadFile(path); string(content) != name {
				t.Errorf("%q holds %q, %v; want %q", path, content, err, name)
			}
		}
	}
}

func TestLinksThatAreFollowed(t *testing.T) {
	const self, other = -1, 4711
	for name, c := range map[string]struct {
		role                   symbol.Role
		folder                 os.FileMode
		linkOwner, targetOwner int
		collected              bool
	}{
		"a map in the user's folder":   {symbol.RoleJIT, 0o755, self, self, true},
		"a map in a public folder":     {symbol.RoleJIT, 0o777, self, self, false},
		"a binary in a public folder":  {symbol.RoleObject, 0o777, self, self, true},
		"another's link to their file": {symbol.RoleObject, 0o755, other, other, true},
		"another's link to ours":       {symbol.RoleObject, 0o755, other, self, false},
	} {
		if c.linkOwner == other && os.Geteuid() != 0 {
			continue // only root gives files away
		}
		folder := t.TempDir()
		target := testenv.Write(t, filepath.Join(t.TempDir(), "target"), []byte("content"))
		link := filepath.Join(folder, "link")
		outer := filepath.Join(t.TempDir(), "outer")
		must(t, errors.Join(os.Symlink(target, link), os.Symlink(link, outer), os.Chmod(folder, c.folder), os.Lchown(link, c.linkOwner, -1), os.Chown(target, c.targetOwner, -1)))
		for _, path := range []string{link, outer} {
			var collection Collection
			collection.AddBinary(symbol.Request{}, []symbol.Attempt{{Path: path, Role: c.role, Outcome: symbol.OK}})
			files := collection.Manifest.Binaries[0].Files
			if (len(collection.Members) == 1) != c.collected || len(files) != len(collection.Members) || (len(collection.Notes) == 0) != c.collected {
				t.Errorf("%s: got the files %v and the notes %v", name, files, collection.Notes)
			}
		}
	}
}

func TestLinkPlantedAfterCollecting(t *testing.T) {
	attempt := used(t, "perf-1.map", symbol.RoleJIT)
	must(t, os.Chmod(filepath.Dir(attempt.Path), 0o777))
	var c Collection
	c.AddBinary(symbol.Request{}, []symbol.Attempt{attempt})
	must(t, errors.Join(os.Remove(attempt.Path), os.Symlink(used(t, "secret", "").Path, attempt.Path)))
	if err := Write(t.Context(), io.Discard, c.Manifest, c.Members); err == nil || !strings.Contains(err.Error(), "planted") {
		t.Errorf("got %v", err)
	}
}

func TestNoLinkLeavesAProcessRoot(t *testing.T) {
	root := fmt.Sprintf("/proc/%d/root", os.Getpid())
	target := used(t, "target", "").Path
	must(t, os.Symlink(target, target+".link"))
	var c Collection
	for _, path := range []string{target, target + ".link"} {
		c.AddBinary(symbol.Request{}, []symbol.Attempt{{Path: root + path, Role: symbol.RoleObject, Outcome: symbol.OK}})
	}
	if c.MemberOf(root+target) == "" || len(c.Members) != 1 {
		t.Errorf("got %d members and the notes %v", len(c.Members), c.Notes)
	}
}
