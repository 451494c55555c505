package spans

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestSortByIsAStableSort(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 200 {
		got, varying, base := make([]Span, random.IntN(1<<random.IntN(12))), random.Uint64()>>random.IntN(64)<<random.IntN(32), random.Uint64()
		for i := range got {
			got[i] = Span{Low: base ^ random.Uint64()&varying, Value: uint64(i)}
		}
		want := slices.Clone(got)
		slices.SortStableFunc(want, func(a, b Span) int { return cmp.Compare(a.Low, b.Low) })
		if SortBy(got, func(s *Span) uint64 { return s.Low }); !slices.Equal(got, want) {
			t.Fatalf("%d addresses that differ in the bits %#x are out of order", len(got), varying)
		}
	}
}

func TestFlattenAgreesWithItsRule(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for range 500 {
		list := make([]Span, random.IntN(10))
		for i := range list {
			list[i] = Span{Low: random.Uint64N(30), High: random.Uint64N(40), Value: uint64(i + 1)}
		}
		table := Flatten(slices.Clone(list))
		for address := range uint64(41) {
			var want Span
			for _, s := range list {
				if s.Low <= address && address < s.High && (want.Value == 0 || s.Low > want.Low) {
					want = s
				}
			}
			if got, found := table.Find(address); got != want.Value || found != (got != 0) {
				t.Fatalf("%d in %v: got %d, want %d", address, list, got, want.Value)
			}
		}
	}
}

func TestDistinctKeepsEachAddressOnce(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, count := range []int{0, 1, 5, 300, 70000} {
		for _, mask := range []uint64{0xff, 0xf0f0_0000_0ff0, 1<<64 - 1} {
			addresses := make([]uint64, count)
			for i := range addresses {
				addresses[i] = random.Uint64() & mask
			}
			sorted, places := Distinct(addresses)
			if !slices.Equal(sorted, slices.Compact(slices.Sorted(slices.Values(addresses)))) {
				t.Fatalf("%d addresses within %#x are not sorted", count, mask)
			}
			for i, address := range addresses {
				if sorted[places[i]] != address {
					t.Fatalf("%#x has the place of %#x", address, sorted[places[i]])
				}
			}
		}
	}
}
