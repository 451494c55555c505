package archive

import (
	"archive/zip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/profsym/profsym/internal/base/testenv"
)

// fuzzArchives lists each input and reads its members. Most seeds are not compressed, so that changes reach the parsers.
func fuzzArchives(f *testing.F, name string, seeds ...[]byte) {
	for _, seed := range seeds {
		f.Add(seed)
	}
	path := filepath.Join(f.TempDir(), name)
	f.Fuzz(func(t *testing.T, data []byte) {
		check(t, os.WriteFile(path, data, 0o644))
		s := newSet(t, Options{Given: []string{path}, MaxDecompressed: 1 << 20})
		s.At(path).Declared(t.Context())
		listing := s.At(path).List(t.Context())
		for _, m := range slices.Backward(listing.Members[:min(len(listing.Members), 4)]) {
			if strings.HasPrefix(m.Name, "/") || slices.Contains(strings.Split(m.Name, "/"), "..") {
				t.Errorf("a member is named %q", m.Name)
			}
			content, err := read(t, s, Label(path, m))
			if err == nil && m.Size != unknownSize && int64(len(content)) != m.Size {
				t.Errorf("%q has %d bytes, and was listed with %d", m.Name, len(content), m.Size)
			}
		}
	})
}

func smallEntries(f *testing.F) []entry {
	return []entry{
		{name: "bin/app", content: testenv.Read(f, "demo/raytrace")[:600]}, {name: "bin/link", target: "app"}, {name: "boot/System.map", content: []byte("1 T a\n")},
	}
}

func FuzzDebAndTar(f *testing.F) {
	files := tarOf(f, smallEntries(f)...)
	control := tarOf(f, entry{name: "./control", content: []byte("Package: a\nBuild-Ids: abcd\n ef01\n")})
	fuzzArchives(f, "a.deb", debOf(control, files), files, gzipped(f, files), testenv.Read(f, "archives/raytrace.debug.xz"))
}

func FuzzRPM(f *testing.F) {
	headers, cpio := rpmParts(f)
	fuzzArchives(f, "a.rpm", slices.Concat(headers, cpio), strippedRPM(f))
}

func FuzzZip(f *testing.F) {
	fuzzArchives(f, "a.zip", zipOf(f, zip.Store, smallEntries(f)...), zipOf(f, zip.Deflate, smallEntries(f)...))
}
