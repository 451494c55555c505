package userspace_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/profsym/profsym/internal/testenv"
	"github.com/profsym/profsym/search"
	"github.com/profsym/profsym/symbol"
	"github.com/profsym/profsym/userspace"
)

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
	addresses, want := f.expected(t)
	if len(addresses) < 100 {
		t.Fatalf("%s has only %d addresses", f, len(addresses))
	}
	for i, frames := range framesOf(t, b, addresses...) {
		got := describe(frames)
		switch {
		case !f.hasLines():
			want[i] = symbolOf(want[i]) + " - 0 0 0 0"
		case f == "gcc-strict-2": // it has one range for an inlined call, so tools differ in the rest of the call
			got, want[i] = symbolOf(got)+positionOf(got), symbolOf(want[i])+positionOf(want[i])
		}
		if got != want[i] {
			t.Fatalf("%#x:\n got %s\nwant %s", addresses[i], got, want[i])
		}
	}
}
