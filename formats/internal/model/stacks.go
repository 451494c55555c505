package model

import (
	"hash/maphash"
	"slices"
	"unsafe"
)

// Stacks is a table of call stacks, leaf first, in one block of memory.
type Stacks struct {
	locations []LocationID
	ends      []int
	byHash    map[uint64]StackID
	seed      maphash.Seed
}

// Len returns the number of stacks.
func (s *Stacks) Len() int { return len(s.ends) }

// At returns a stack. Profile.Settle may change its entries in place.
func (s *Stacks) At(id StackID) []LocationID {
	start := 0
	if id > 0 {
		start = s.ends[id-1]
	}
	return s.locations[start:s.ends[id]:s.ends[id]]
}

// Intern returns the ID of a stack, copying it into the table if it is new.
func (s *Stacks) Intern(stack []LocationID) StackID {
	if s.byHash == nil {
		s.byHash, s.seed = map[uint64]StackID{}, maphash.MakeSeed()
	}
	raw := unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(stack))), len(stack)*int(unsafe.Sizeof(LocationID(0))))
	for hash := maphash.Bytes(s.seed, raw); ; hash++ {
		id, taken := s.byHash[hash]
		if !taken {
			id = StackID(len(s.ends))
			s.locations = append(s.locations, stack...)
			s.ends = append(s.ends, len(s.locations))
			s.byHash[hash] = id
			return id
		}
		if slices.Equal(s.At(id), stack) {
			return id
		}
	}
}
