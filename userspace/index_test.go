package userspace_test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/profsym/profsym/search"
	"github.com/profsym/profsym/symbol"
	"github.com/profsym/profsym/userspace"
)

// buildIndex indexes a program in a new cache.
func buildIndex(t testing.TB, program string) (cached search.Options, index string) {
	t.Helper()
	cached = search.Options{CacheDir: t.TempDir()}
	index, err := open(t, program, cached).Index(t.Context())
	check(t, err)
	return cached, index
}

// withoutDWARF writes a copy of a program, alone in a folder, in which no debug section can be found.
func withoutDWARF(t testing.TB, f form) string {
	t.Helper()
	data := f.read(t, "orchard")
	names := parseELF(t, data).Section(".shstrtab")
	table := data[names.Offset : names.Offset+names.Size]
	copy(table, bytes.ReplaceAll(table, []byte("debug_"), []byte("other_")))
	path := filepath.Join(t.TempDir(), "orchard")
	check(t, os.WriteFile(path, data, 0o644))
	return path
}

// openIndexed opens a form so that only its index can give lines.
func openIndexed(t testing.TB, f form) *userspace.Binary {
	t.Helper()
	cached, _ := buildIndex(t, f.program())
	b := open(t, withoutDWARF(t, f), cached)
	if !usesIndex(b.Attempts()) {
		t.Fatalf("the index is not used: %+v", b.Attempts())
	}
	return b
}

func usesIndex(attempts []symbol.Attempt) bool {
	return slices.ContainsFunc(attempts, func(a symbol.Attempt) bool { return a.Role == symbol.RoleIndex && a.Used() })
}
