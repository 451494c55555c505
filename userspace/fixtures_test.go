package userspace_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/profsym/profsym/internal/base/testenv"
	"github.com/profsym/profsym/search"
	"github.com/profsym/profsym/symbol"
	"github.com/profsym/profsym/userspace"
)

func TestMain(m *testing.M) {
	// The user's own ~/.debug and downloads stay out.
	for _, name := range []string{"HOME", "XDG_CACHE_HOME", "DEBUGINFOD_CACHE_PATH"} {
		os.Setenv(name, "")
	}
	os.Exit(m.Run())
}

// A form is a folder of testdata/dwarf/forms: one program, with its debug info in one form.
type form string

func allForms(t testing.TB) []form {
	t.Helper()
	entries, err := os.ReadDir(testenv.Path("dwarf/forms"))
	check(t, err)
	var forms []form
	for _, entry := range entries {
		forms = append(forms, form(entry.Name()))
	}
	return forms
}

func (f form) path(name string) string { return testenv.Path("dwarf/forms/" + string(f) + "/" + name) }

func (f form) program() string { return f.path("orchard") }

func (f form) read(t testing.TB, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(f.path(name))
	check(t, err)
	return data
}

// copy puts the form's files in a new folder, and returns the program's path there.
func (f form) copy(t testing.TB) string {
	t.Helper()
	folder := t.TempDir()
	check(t, os.CopyFS(folder, os.DirFS(f.path(""))))
	return filepath.Join(folder, "orchard")
}

func (f form) buildID(t testing.TB) symbol.BuildID {
	t.Helper()
	const header = 16
	note, err := testenv.ELF(t, f.read(t, "orchard")).Section(".note.gnu.build-id").Data()
	check(t, err)
	return symbol.BuildIDOf(note[header:])
}

func (f form) hasLines() bool { return f != "symtab" && f != "mini" }

// expected returns every address of the program's functions, and its frames as [describe] gives them.
func (f form) expected(t testing.TB) (addresses []uint64, frames []string) {
	t.Helper()
	if twin, err := os.ReadFile(f.path("twin")); err == nil {
		f = form(strings.TrimSpace(string(twin)))
	}
	for line := range strings.Lines(string(f.read(t, "frames"))) {
		extent, text, _ := strings.Cut(strings.TrimSpace(line), "\t")
		var from, to uint64
		_, err := fmt.Sscanf(extent, "%x %x", &from, &to)
		check(t, err)
		for address := from; address < to; address++ {
			addresses, frames = append(addresses, address), append(frames, text)
		}
	}
	return addresses, frames
}

// describe prints frames as testdata/dwarf/expect.py does.
func describe(frames []symbol.Frame) string {
	var parts []string
	for _, f := range frames {
		if f.File == "" {
			f.File = "-"
		}
		parts = append(parts, fmt.Sprint(f.LinkageName, " ", f.File, " ", f.Line, f.Column, f.Discriminator, f.StartLine))
	}
	return strings.Join(parts, "\t")
}

// symbolOf returns the name of the outermost of some described frames.
func symbolOf(described string) string {
	name, _, _ := strings.Cut(described[strings.LastIndex(described, "\t")+1:], " ")
	return name
}

// positionOf returns the file, line and column of the innermost.
func positionOf(described string) string {
	innermost, _, _ := strings.Cut(described, "\t")
	fields := strings.Fields(innermost)
	return fmt.Sprint(fields[len(fields)-5 : len(fields)-2])
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func hex(t testing.TB, digits string) uint64 {
	t.Helper()
	number, err := strconv.ParseUint(digits, 16, 64)
	check(t, err)
	return number
}

func newSymbolizer(t testing.TB, options search.Options) *userspace.Symbolizer {
	t.Helper()
	s, err := userspace.New(search.New(options), userspace.Options{})
	check(t, err)
	return s
}

// open opens a binary until the test ends.
func open(t testing.TB, path string, options search.Options) *userspace.Binary {
	t.Helper()
	b, err := newSymbolizer(t, options).Open(t.Context(), userspace.Target{Path: path})
	check(t, err)
	t.Cleanup(func() { check(t, b.Close()) })
	return b
}

func framesOf(t testing.TB, b *userspace.Binary, addresses ...uint64) [][]symbol.Frame {
	t.Helper()
	frames, err := b.Frames(t.Context(), addresses)
	check(t, err)
	return frames
}

// checkFrames compares a binary's answers with those that other tools gave for a form.
func checkFrames(t testing.TB, b *userspace.Binary, f form) {
	t.Helper()
	addresses, _ := f.expected(t)
	f.compare(t, framesOf(t, b, addresses...))
}

// compare checks the answers to the form's expected addresses.
func (f form) compare(t testing.TB, answers [][]symbol.Frame) {
	t.Helper()
	addresses, want := f.expected(t)
	if len(addresses) < 100 || len(answers) != len(addresses) {
		t.Fatalf("%s has %d addresses and %d answers", f, len(addresses), len(answers))
	}
	for i, frames := range answers {
		got := describe(frames)
		switch {
		case !f.hasLines():
			want[i] = symbolOf(want[i]) + " - 0 0 0 0"
		case f == "gcc-lto-dwo": // only the outermost frame has a name
			outermost := want[i][strings.LastIndex(want[i], "\t")+1:]
			got, want[i] = symbolOf(got)+positionOf(got), symbolOf(outermost)+positionOf(outermost)
		case f == "gcc-strict-2": // it has one range for an inlined call, so tools differ in the rest of the call
			got, want[i] = symbolOf(got)+positionOf(got), symbolOf(want[i])+positionOf(want[i])
		}
		if got != want[i] {
			t.Fatalf("%#x:\n got %s\nwant %s", addresses[i], got, want[i])
		}
	}
}

// request asks for the expected addresses of a form, as a profile that recorded it at /srv/orchard would.
func (f form) request(t testing.TB, id symbol.BuildID) symbol.Request {
	request := symbol.Request{Binary: symbol.Binary{Name: "/srv/orchard", BuildID: id}, Mappings: []symbol.Mapping{{Space: symbol.LinkTime}}}
	addresses, _ := f.expected(t)
	for _, address := range addresses {
		request.Addresses = append(request.Addresses, symbol.Address{Value: address})
	}
	return request
}

func symbolize(t testing.TB, options search.Options, request symbol.Request) symbol.Result {
	t.Helper()
	s := newSymbolizer(t, options)
	result, err := s.Symbolize(t.Context(), request)
	check(t, errors.Join(err, s.Flush()))
	return result
}

// files maps paths to content.
type files map[string][]byte

// write puts the files in a new folder.
func (f files) write(t testing.TB) string {
	t.Helper()
	folder := t.TempDir()
	for name, content := range f {
		testenv.Write(t, filepath.Join(folder, name), content)
	}
	return folder
}

// wantAttempt returns an attempt with this outcome at a path with this ending.
func wantAttempt(t testing.TB, attempts []symbol.Attempt, ending string, outcome symbol.Outcome) symbol.Attempt {
	t.Helper()
	for _, a := range attempts {
		if strings.HasSuffix(filepath.ToSlash(a.Path), ending) && a.Outcome == outcome {
			return a
		}
	}
	t.Fatalf("no attempt at *%s came to %q: %+v", ending, outcome, attempts)
	return symbol.Attempt{}
}

func wantNothing(t testing.TB, answers [][]symbol.Frame) {
	t.Helper()
	for _, frames := range answers {
		if len(frames) > 0 {
			t.Fatalf("got %s, want nothing", describe(frames))
		}
	}
}
