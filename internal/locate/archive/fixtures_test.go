package archive

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/klauspost/compress/gzip"

	"github.com/profsym/profsym/internal/base/compression"
	"github.com/profsym/profsym/internal/base/limit"
	"github.com/profsym/profsym/internal/base/testenv"
	"github.com/profsym/profsym/internal/locate/cache"
	"github.com/profsym/profsym/internal/object"
	"github.com/profsym/profsym/symbol"
)

const debugFile = "demo/symbols/raytrace.debug"

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// idOf returns a fixture's build ID as debug/elf reads it.
func idOf(t testing.TB, name string) symbol.BuildID {
	note, err := testenv.ELF(t, testenv.Read(t, name)).Section(".note.gnu.build-id").Data()
	check(t, err)
	return symbol.BuildIDOf(note[16:])
}

// newSet fills in the options that a test leaves out.
func newSet(t testing.TB, options Options) *Set {
	options.Identify = object.IdentifyHead
	options.MaxDecompressed = cmp.Or(options.MaxDecompressed, limit.Decompressed)
	if options.Progress == nil {
		options.Progress = func(string) {}
	}
	s := NewSet(options)
	t.Cleanup(func() { check(t, s.Flush()) })
	return s
}

func saved(t testing.TB, name string, content []byte) string {
	return testenv.Write(t, filepath.Join(t.TempDir(), name), content)
}

func read(t testing.TB, s *Set, label string) (content []byte, err error) {
	err = s.WithFile(t.Context(), label, func(local string) (err error) {
		content, err = os.ReadFile(local)
		return err
	})
	return content, err
}

func wantContent(t testing.TB, s *Set, label string, want []byte) {
	t.Helper()
	got, err := read(t, s, label)
	if err != nil || !bytes.Equal(got, want) {
		t.Errorf("%s has %d bytes, %v; want the %d that were packed", label, len(got), err, len(want))
	}
}

func namesIn(listing *Listing) (names []string) {
	for _, m := range listing.Members {
		names = append(names, m.Name)
	}
	slices.Sort(names)
	return names
}

func entriesOf(c cache.Cache, kind cache.Kind) []cache.Entry {
	return slices.DeleteFunc(c.Entries(), func(e cache.Entry) bool { return e.Kind != kind })
}

// An entry is a file, or a symbolic link if it has a target.
type entry struct {
	name    string
	content []byte
	target  string
}

func tarOf(t testing.TB, entries ...entry) []byte {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, e := range entries {
		header := &tar.Header{Name: e.name, Size: int64(len(e.content)), Linkname: e.target}
		if e.target != "" {
			header.Typeflag = tar.TypeSymlink
		}
		check(t, w.WriteHeader(header))
		_, err := w.Write(e.content)
		check(t, err)
	}
	check(t, w.Close())
	return out.Bytes()
}

func zipOf(t testing.TB, method uint16, entries ...entry) []byte {
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	for _, e := range entries {
		header := &zip.FileHeader{Name: e.name, Method: method}
		if e.target != "" {
			header.SetMode(fs.ModeSymlink)
		}
		file, err := w.CreateHeader(header)
		check(t, err)
		_, err = file.Write(slices.Concat(e.content, []byte(e.target)))
		check(t, err)
	}
	check(t, w.Close())
	return out.Bytes()
}

func gzipped(t testing.TB, plain []byte) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, err := w.Write(plain)
	check(t, cmp.Or(err, w.Close()))
	return out.Bytes()
}

func debOf(control, data []byte) []byte {
	out := []byte(arMagic)
	for _, part := range []entry{{name: "debian-binary", content: []byte("2.0\n")}, {name: "control.tar", content: control}, {name: "data.tar", content: data}} {
		out = fmt.Appendf(out, "%-16s%-32s%-10d`\n%s", part.name, "0", len(part.content), part.content)
	}
	return out
}

// rpmParts returns the headers of the RPM fixture, and its cpio archive.
func rpmParts(t testing.TB) (headers, cpio []byte) {
	rpm := testenv.Read(t, "archives/raytrace-debuginfo.rpm")
	at := bytes.Index(rpm, []byte("\x28\xb5\x2f\xfd"))
	payload, err := compression.Zstd.NewReader(bytes.NewReader(rpm[at:]))
	check(t, err)
	defer payload.Close()
	cpio, err = io.ReadAll(payload)
	check(t, err)
	return rpm[:at:at], cpio
}

// strippedRPM returns the RPM fixture with the payload that rpm writes once a file is over 4 GiB.
// The indexes are the lines of rpm -qlp.
func strippedRPM(t testing.TB) []byte {
	headers, full := rpmParts(t)
	link := []byte("../../usr/bin/raytrace.debug")
	var cpio []byte
	for index, content := range [][]byte{3: link, 6: []byte("odd\nx"), 8: testenv.Read(t, debugFile)} {
		cpio = fmt.Appendf(cpio, "07070X%08x\x00\x00%s", index, content)
		cpio = append(cpio, make([]byte, -len(cpio)&3)...)
	}
	return slices.Concat(headers, cpio, full[bytes.LastIndex(full, []byte("070701")):])
}

// builds returns copies of the debug file, each with a build ID of its own.
func builds(t testing.TB, count int) (entries []entry) {
	original := testenv.Read(t, debugFile)
	note := testenv.ELF(t, original).Section(".note.gnu.build-id").Offset
	for i := range count {
		content := slices.Clone(original)
		binary.BigEndian.PutUint32(content[note+16:], uint32(i))
		entries = append(entries, entry{name: fmt.Sprint("build", i), content: content})
	}
	return entries
}
