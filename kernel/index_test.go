package kernel

import (
	"path/filepath"
	"testing"

	"github.com/profsym/profsym/internal/base/testenv"
	"github.com/profsym/profsym/search"
)

func TestVmlinuxIsIndexedAtItsSecondMeeting(t *testing.T) {
	costly := testenv.Costly(t, fixture(t, "vmlinux"))
	options := search.Options{Sysroot: files{debianVmlinux: costly}.write(t), CacheDir: t.TempDir()}
	p := coreProbe(t)
	for want := range 2 {
		s := New(search.New(options), Options{})
		p.check(t, run(t, s, p.Request), withLines)
		if err := s.Flush(); err != nil {
			t.Fatal(err)
		}
		if indexes, _ := filepath.Glob(filepath.Join(options.CacheDir, "index", "*.index")); len(indexes) != want {
			t.Fatalf("meeting %d left the indexes %q", want+1, indexes)
		}
	}
	// The index does not answer for a file with other DWARF.
	testenv.Write(t, filepath.Join(options.Sysroot, debianVmlinux), testenv.WithSection(t, costly, ".debug_abbrev", []byte{0}))
	p.check(t, run(t, New(search.New(options), Options{}), p.Request), namesOnly)
}
