package bundle

import (
	"archive/tar"
	"bytes"
	"os"
	"strings"
	"testing"
)

// FuzzUnpack takes the manifest and a member's name apart from the archive, whose checksums would guard them.
func FuzzUnpack(f *testing.F) {
	const fields = `{"profsym_bundle":1,"input":"input/cpu","kallsyms":"symbols/a","binaries":[{"name":"a","build_id":"ab","object":"symbols/a"}]}`
	f.Add(fields, "symbols/a", []byte{})
	f.Add(fields, "symbols/../../neighbour", tarOf(f, special(tar.TypeSymlink, "link", "..")))
	f.Add(fields, "symbols/a", tarOf(f, file(strings.Repeat("long/", 12)+strings.Repeat("n", 200), "x")))
	f.Fuzz(func(t *testing.T, fields, name string, rest []byte) {
		_, untouched := scratch(t)
		defer untouched(t)
		var data bytes.Buffer
		w := tar.NewWriter(&data)
		for _, e := range []entry{file(manifestName, fields), file("input/cpu", "samples"), file(name, "x")} {
			if w.WriteHeader(&e.Header) == nil {
				_, _ = w.Write([]byte(e.content)) // a folder takes none
			}
		}
		_ = w.Flush() // a broken archive serves as well
		data.Write(rest)
		u, err := Unpack(t.Context(), &data, 1<<20)
		if err != nil {
			return
		}
		defer u.Close()
		if _, err := os.Stat(u.Path(u.Input)); err != nil || !strings.HasPrefix(u.Path(u.Input), u.Dir) {
			t.Errorf("the input is %q: %v", u.Path(u.Input), err)
		}
	})
}
