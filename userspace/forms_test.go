package userspace_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/profsym/profsym/search"
	"github.com/profsym/profsym/symbol"
	"github.com/profsym/profsym/userspace"
)

func TestFormsAgreeWithOtherTools(t *testing.T) {
	for _, f := range allForms(t) {
		t.Run(string(f), func(t *testing.T) {
			b := open(t, f.program(), search.Options{})
			checkFrames(t, b, f)
			for _, a := range b.Attempts() {
				if !a.Used() && a.Outcome != symbol.FileNotFound {
					t.Errorf("a sound program has the attempt %+v", a)
				}
			}
		})
	}
}

func TestVariables(t *testing.T) {
	lines := map[string]int{"_ZN7orchard9harvestedE": 5, "_ZN7orchardL7seasonsE": 6}
	for f, twin := range map[form]form{
		"gcc-5": "gcc-5", "dwz": "gcc-5", "gcc-dwo-5": "gcc-5", "link": "gcc-5", "clang-5": "clang-5", "clang-dwp-5": "clang-5",
	} {
		b := open(t, f.program(), search.Options{})
		for line := range strings.Lines(string(twin.read(t, "variables"))) {
			fields := strings.Fields(line)
			want := symbol.Variable{
				Name: fields[2], Start: hex(t, fields[0]), Size: hex(t, fields[1]), File: "/opt/demo/orchard/orchard.cc", Line: lines[fields[2]],
			}
			for address, inside := range map[uint64]bool{want.Start: true, want.Start + want.Size - 1: true, want.Start + want.Size: false} {
				got, err := b.Variable(t.Context(), address)
				if check(t, err); (got == want) != inside {
					t.Errorf("%s: %#x is in %+v; the variable is %+v", f, address, got, want)
				}
			}
		}
	}
}

// everyAddress returns the addresses in and around a form's code, and the extreme ones, shuffled.
func everyAddress(t testing.TB, f form, random *rand.Rand) []uint64 {
	known, _ := f.expected(t)
	addresses := []uint64{0, 1, math.MaxUint32, math.MaxUint64 - 1, math.MaxUint64}
	for address := known[0] - 64; address < known[len(known)-1]+64; address++ {
		if at, _ := slices.BinarySearch(known, address-64); address < known[0] || known[at] < address+64 {
			addresses = append(addresses, address)
		}
	}
	random.Shuffle(len(addresses), func(i, j int) { addresses[i], addresses[j] = addresses[j], addresses[i] })
	return addresses
}

func TestEveryWayOfAskingGivesTheSameAnswers(t *testing.T) {
	for _, f := range allForms(t) {
		t.Run(string(f), func(t *testing.T) {
			random := rand.New(rand.NewPCG(1, 2))
			addresses := everyAddress(t, f, random)
			want := framesOf(t, open(t, f.program(), search.Options{}), addresses...)
			compare := func(way string, i int, got []symbol.Frame) {
				if !slices.Equal(got, want[i]) {
					t.Fatalf("%#x %s:\n%+v\nin a batch of all:\n%+v", addresses[i], way, got, want[i])
				}
			}
			askEveryWay := func(where string, b *userspace.Binary) {
				for i, address := range addresses {
					compare("alone"+where, i, framesOf(t, b, address)[0])
				}
				for range 20 {
					picks, some := make([]int, 1+random.IntN(1<<random.IntN(10))), []uint64{}
					for i := range picks {
						picks[i] = random.IntN(len(addresses))
						some = append(some, addresses[picks[i]])
					}
					for i, frames := range framesOf(t, b, some...) {
						compare("among some"+where, picks[i], frames)
					}
				}
				visited := 0
				check(t, b.Visit(t.Context(), addresses, func(i int, frames []symbol.Frame) bool {
					compare("visited"+where, i, frames)
					visited++
					return true
				}))
				if visited != len(addresses) {
					t.Errorf("%d of %d addresses were visited", visited, len(addresses))
				}
			}
			askEveryWay("", open(t, f.program(), search.Options{}))
			for i := range 10 {
				compare("as the first question", i, framesOf(t, open(t, f.program(), search.Options{}), addresses[i])[0])
			}
			if f.hasLines() && f != "link-no-id" {
				askEveryWay(" in the index", openIndexed(t, f))
			}
		})
	}
}
