package dwarf

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/profsym/profsym/internal/base/testenv"
	"github.com/profsym/profsym/internal/object"
)

func TestDamageGivesAProblemAndNoPanic(t *testing.T) {
	whole := testenv.Read(t, "dwarf/names/built/cellar")
	addresses := everyAddress(open(t, "names/built/cellar"))
	sections := testenv.ELF(t, whole)
	random := rand.New(rand.NewPCG(1, 2))
	problems := 0
	for round := range 1500 {
		image := slices.Clone(whole)
		section := sections.Section([]string{".debug_info", ".debug_abbrev", ".debug_line"}[round%3])
		for range 1 + random.IntN(3) {
			image[section.Offset+random.Uint64N(section.Size)] = byte(random.Uint32())
		}
		file, err := object.Parse("", image, object.Options{})
		if err != nil {
			t.Fatal(err)
		}
		d := New(file, Links{Qualify: true})
		if _, err := d.Lookup(t.Context(), addresses); err != nil {
			t.Fatalf("round %d: %v", round, err)
		}
		if _, err := d.CallSites(t.Context(), addresses); err != nil {
			t.Fatalf("round %d: %v", round, err)
		}
		if d.Problem() != nil {
			problems++
		}
	}
	if problems == 0 {
		t.Error("no damage was reported")
	}
}

func TestUnitsAreFoundAlikeWithAndWithoutTheMapping(t *testing.T) {
	path := testenv.Path("dwarf/forms/gcc-4/orchard")
	peeked, walked := New(openFile(t, path), Links{}).main, New(openFile(t, path), Links{}).main
	peeked.findAllUnits()
	if _, _, err := walked.unitAt(walked.info.Len() - 1); err != nil {
		t.Fatal(err)
	}
	if len(walked.starts) < 3 || !slices.Equal(peeked.starts, walked.starts) {
		t.Errorf("got %#x, want %#x", peeked.starts, walked.starts)
	}
}
