package perf

import (
	"math/rand/v2"
	"testing"
)

func TestIndexAgreesWithMap(t *testing.T) {
	type key struct {
		major uint64
		minor int32
	}
	random := rand.New(rand.NewPCG(1, 2))
	x, want := newIndex(), map[key]int32{}
	for range 100000 {
		k := key{random.Uint64N(2000), random.Int32N(4) - 1}
		value, known := want[k]
		if peeked, found := x.peek(k.major, k.minor); found && (!known || peeked != value) {
			t.Fatalf("peek(%v) = %d, want %d, known: %t", k, peeked, value, known)
		}
		if !known {
			value = -1
		}
		if got := x.get(k.major, k.minor); got != value {
			t.Fatalf("get(%v) = %d, want %d", k, got, value)
		}
		if !known {
			want[k] = int32(len(want))
			x.put(k.major, k.minor, want[k])
		}
	}
}
