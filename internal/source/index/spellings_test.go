package index_test

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/profsym/profsym/internal/object"
	"github.com/profsym/profsym/internal/source"
	"github.com/profsym/profsym/internal/source/index"
	"github.com/profsym/profsym/internal/source/symtab"
)

// indexOfNames returns an index with a symbol of each name.
func indexOfNames(t *testing.T, names map[string]string) []byte {
	t.Helper()
	var data bytes.Buffer
	w := index.NewWriter(&data)
	for i, name := range slices.Sorted(maps.Keys(names)) {
		w.Add([]uint64{uint64(i)}, make([]source.Row, 1), []*symtab.Symbol{{Name: name}})
	}
	if err := w.Finish(t.Context(), index.Header{Layout: &object.File{}}); err != nil {
		t.Fatal(err)
	}
	return data.Bytes()
}

func spelledNames() map[string]string {
	names := map[string]string{"main": "", "_Zbroken": "", "_Z1fISt6vectorIiSaIiEEEvT_": "void f<std::vector<int, std::allocator<int>>>(std::vector<int, std::allocator<int>>)"}
	for i := range 100 {
		names[fmt.Sprintf("_ZN4tree6leaf%02dEi", i)] = fmt.Sprintf("tree::leaf%02d(int)", i)
	}
	return names
}

func TestIndexHoldsSpellings(t *testing.T) {
	names := spelledNames()
	f, err := index.Parse("index", indexOfNames(t, names))
	if err != nil {
		t.Fatal(err)
	}
	names["_ZN4tree6absentEi"] = ""
	for name, want := range names {
		if got := f.Spelling(name); got != want {
			t.Errorf("%s is spelled %q, want %q", name, got, want)
		}
	}
}

func TestDamagedSpellingIsNotGiven(t *testing.T) {
	names := spelledNames()
	sound, lost := indexOfNames(t, names), 0
	for at := 0; at < len(sound); at += 7 {
		data := slices.Clone(sound)
		data[at] ^= 1
		f, err := index.Parse("index", data)
		if err != nil {
			continue
		}
		for name, want := range names {
			if got := f.Spelling(name); got == "" && want != "" {
				lost++
			} else if got != want {
				t.Fatalf("with byte %d damaged, %s is spelled %q", at, name, got)
			}
		}
	}
	if lost == 0 {
		t.Error("no damage met a spelling")
	}
}
