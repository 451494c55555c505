package symtab

import (
	"debug/elf"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/profsym/profsym/internal/base/testenv"
	"github.com/profsym/profsym/internal/object"
	"github.com/profsym/profsym/internal/source"
	"github.com/profsym/profsym/internal/source/dwarf"
)

func parse(t *testing.T, image []byte) *object.File {
	t.Helper()
	file, err := object.Parse("", image, object.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func built(t *testing.T, name string) []byte { return testenv.Read(t, "dwarf/names/built/"+name) }

func TestFoldedFunctionsHaveTheNameOfTheirLines(t *testing.T) {
	onLine := map[uint32]string{5: "sow", 6: "hoe", 8: "weed", 9: "rake", 12: "water"} // of twins.c
	for _, name := range []string{"twins-gcc.so", "twins-lld.so"} {
		image := built(t, name)
		file := parse(t, image)
		table := Code(file)
		listed, _ := testenv.ELF(t, image).Symbols()
		for _, s := range listed {
			if !slices.Contains([]string{"hoe", "weed", "water"}, s.Name) {
				continue
			}
			rows, err := dwarf.New(file, dwarf.Links{}).Lookup(t.Context(), []uint64{s.Value})
			if err != nil {
				t.Fatal(err)
			}
			found := table.FindAll([]uint64{s.Value})
			table.MatchFunctions(rows, found)
			if want := onLine[rows[0].Line]; found[0].Name != want {
				t.Errorf("%s: line %d is in %s, want %s", name, rows[0].Line, found[0].Name, want)
			}
		}
	}
}

func TestChoiceAmongTwins(t *testing.T) {
	for _, c := range []struct{ chosen, twin, linkageName, name, want string }{
		{"hoe.isra.0", "sow.isra.0", "", "sow", "sow.isra.0"},
		{"_ZL3hoei", "_ZL3sowi", "", "sow", "_ZL3sowi"},
		{"_Z3hoei", "_Z3sowi", "_Z3sowi", "sow", "_Z3sowi"},
		{"hoe", "sow", "", "other", "hoe"},
		{"malloc", "je_malloc", "", "je_malloc", "malloc"},
		{"open", "__libc_open64", "", "__libc_open64", "open"},
		{"puts", "__GI_other", "__GI_other", "puts", "puts"},
	} {
		var symbols []object.Symbol
		for _, name := range []string{c.chosen, c.twin} {
			symbols = append(symbols, object.Symbol{Name: name, Addr: 0x100, Size: 0x10, SectionEnd: 0x200, Kind: object.Function, Binding: object.Global})
		}
		table := build(symbols)
		found := table.FindAll([]uint64{0x104})
		function := &source.Scope{Start: 0x100, Function: &source.Function{LinkageName: c.linkageName, Name: c.name}}
		table.MatchFunctions([]source.Row{{Scope: function}}, found)
		if found[0].Name != c.want {
			t.Errorf("%+v: got %s", c, found[0].Name)
		}
	}
}

// A dSYM with only external symbols has neither sizes nor LC_FUNCTION_STARTS.
func TestSymbolWithoutSizeNamesItsFunctionOnly(t *testing.T) {
	table := build([]object.Symbol{{Name: "_Z3sowi", Addr: 0x100, SectionEnd: 0x200, Kind: object.Function, Exported: true}})
	found := table.FindAll([]uint64{0x108, 0x118, 0x128})
	own := &source.Scope{Start: 0x100, Function: &source.Function{Name: "sow"}}
	neighbour := &source.Scope{Start: 0x110, Function: &source.Function{Name: "hoe"}}
	table.MatchFunctions([]source.Row{{Scope: own}, {Scope: neighbour}, {}}, found)
	if found[0] == nil || found[0].Name != "_Z3sowi" || found[1] != nil || found[2] != nil {
		t.Errorf("got %v, %v and %v, want only the first", found[0], found[1], found[2])
	}
}

func TestFunctionDescriptors(t *testing.T) {
	for _, names := range [][]string{{"ppc64.so"}, {"ppc64.debug", "ppc64-stripped.so"}} {
		var files []*object.File
		for _, name := range names {
			files = append(files, parse(t, built(t, name)))
		}
		table := Code(files...)
		for line := range strings.Lines(string(built(t, "ppc64.entries"))) {
			var address uint64
			var want string
			if _, err := fmt.Sscanf(line, "%x %s", &address, &want); err != nil {
				t.Fatal(err)
			}
			if got, _ := table.Find(address + 4); got.Name != want || got.Addr != address {
				t.Errorf("%s: %+v, want %s at %#x", names, got, want, address)
			}
		}
	}
}

func withoutSectionHeaders(t *testing.T, image []byte) *object.File {
	stripped := slices.Clone(image)
	if elf.Class(image[elf.EI_CLASS]) == elf.ELFCLASS64 {
		clear(stripped[40:48]) // e_shoff
	} else {
		clear(stripped[32:36])
	}
	return parse(t, stripped)
}

func TestExportsWithoutSectionHeaders(t *testing.T) {
	for _, name := range []string{"twins-gcc.so", "twins-gcc-4.so", "twins-lld.so"} { // DT_GNU_HASH, DT_HASH, both
		image := built(t, name)
		listed, _ := testenv.ELF(t, image).DynamicSymbols()
		var got, want []string
		for _, s := range listed {
			if s.Section != elf.SHN_UNDEF {
				want = append(want, fmt.Sprint(s.Name, s.Value, s.Size, object.Function))
			}
		}
		for s := range withoutSectionHeaders(t, image).Symbols() {
			got = append(got, fmt.Sprint(s.Name, s.Addr, s.Size, s.Kind))
		}
		if len(want) == 0 || !slices.Equal(got, want) {
			t.Errorf("%s: %q, want %q", name, got, want)
		}
	}
}

func TestStubsWithoutSectionHeaders(t *testing.T) {
	for _, form := range []string{"gcc-5", "gcc-fixed", "clang-5", "i386", "aarch64"} {
		stubs := Stubs(withoutSectionHeaders(t, testenv.Read(t, "dwarf/forms/"+form+"/orchard")))
		frames := string(testenv.Read(t, "dwarf/forms/"+form+"/frames"))
		before, _, _ := strings.Cut(frames, "\tprintf@plt")
		var address uint64
		if _, err := fmt.Sscanf(before[strings.LastIndexByte(before, '\n')+1:], "%x", &address); err != nil {
			t.Fatal(err)
		}
		if got, _ := stubs.Find(address); got.Name != "printf@plt" {
			t.Errorf("%s: %+v at %#x, want printf@plt", form, got, address)
		}
	}
}
