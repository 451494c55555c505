package model

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestStacksAgreeWithAMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var table Stacks
	known := map[string]StackID{}
	for round := range 300 {
		var stacks [][]LocationID
		var lengths []int32
		for range random.IntN(100) {
			stack := make([]LocationID, random.IntN(12))
			for i := range stack {
				stack[i] = LocationID(random.IntN(3))
			}
			if round == 100 && stacks == nil {
				stack = make([]LocationID, fullStackBlock+1)
			}
			stacks, lengths = append(stacks, stack), append(lengths, int32(len(stack)))
		}
		for i, id := range table.InternAll(nil, slices.Concat(stacks...), lengths) {
			key := fmt.Sprint(stacks[i])
			if _, seen := known[key]; !seen {
				known[key] = StackID(len(known))
			}
			if id != known[key] || table.Intern(stacks[i]) != id {
				t.Fatalf("%.80s has the ID %d, want %d", key, id, known[key])
			}
		}
	}
	for key, id := range known {
		if got := fmt.Sprint(table.At(id)); got != key || table.Len() != len(known) {
			t.Fatalf("stack %d of %d is %.80s, want %.80s of %d", id, table.Len(), got, key, len(known))
		}
	}
}
