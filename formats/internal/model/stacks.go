package model

import (
	"hash/maphash"
	"slices"
	"unsafe"
)

// The sizes of the blocks that stacks lie in, in frames.
const (
	firstStackBlock = 1 << 8
	fullStackBlock  = 1 << 18
)

// Stacks is a table of call stacks, leaf first. They are most of a large profile, so they lie in
// blocks that are never copied.
type Stacks struct {
	blocks [][]LocationID
	places []stackPlace
	slots  []stackSlot // a hash table: a power of two of them, at most three quarters in use
	seed   maphash.Seed

	fetched uint32 // keeps the compiler from dropping loads that only fill the cache
}

type stackPlace struct{ block, start, end uint32 }

type stackSlot struct {
	hash uint32 // never 0, which marks a free slot
	id   StackID
}

// Len returns the number of stacks.
func (s *Stacks) Len() int { return len(s.places) }

// At returns a stack. Profile.Settle may change its entries in place.
func (s *Stacks) At(id StackID) []LocationID {
	at := s.places[id]
	return s.blocks[at.block][at.start:at.end:at.end]
}

// Delete removes one frame of a stack. It is for Profile.Settle, after which no stack is interned.
func (s *Stacks) Delete(id StackID, index int) {
	stack := s.At(id)
	copy(stack[index:], stack[index+1:])
	s.places[id].end--
}

// Intern returns the ID of a stack, copying it into the table if it is new.
func (s *Stacks) Intern(stack []LocationID) StackID {
	s.makeRoom(1)
	return s.intern(stack, s.hash(stack))
}

// InternAll is Intern for stacks that follow each other in frames. It appends their IDs.
func (s *Stacks) InternAll(ids []StackID, frames []LocationID, lengths []int32) []StackID {
	var hashes [32]uint32
	for lengths := range slices.Chunk(lengths, len(hashes)) {
		s.makeRoom(len(lengths))
		rest := frames
		for i, length := range lengths {
			hashes[i], rest = s.hash(rest[:length]), rest[length:]
		}
		// Most of the time goes to waiting for memory, and these loads wait side by side.
		for _, hash := range hashes[:len(lengths)] {
			s.fetched += s.slot(hash).hash
		}
		for i, length := range lengths {
			ids, frames = append(ids, s.intern(frames[:length], hashes[i])), frames[length:]
		}
	}
	return ids
}

func (s *Stacks) hash(stack []LocationID) uint32 {
	raw := unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(stack))), len(stack)*int(unsafe.Sizeof(LocationID(0))))
	return max(uint32(maphash.Bytes(s.seed, raw)), 1)
}

func (s *Stacks) intern(stack []LocationID, hash uint32) StackID {
	for at := hash; ; at++ {
		switch slot := s.slot(at); {
		case slot.hash == 0:
			*slot = stackSlot{hash, s.add(stack)}
			return slot.id
		case slot.hash == hash && slices.Equal(s.At(slot.id), stack):
			return slot.id
		}
	}
}

func (s *Stacks) slot(at uint32) *stackSlot { return &s.slots[at&uint32(len(s.slots)-1)] }

func (s *Stacks) add(stack []LocationID) StackID {
	last := len(s.blocks) - 1
	if block := s.blocks[last]; cap(block)-len(block) < len(stack) {
		s.blocks = append(s.blocks, make([]LocationID, 0, max(len(stack), min(2*cap(block), fullStackBlock))))
		last++
	}
	start := len(s.blocks[last])
	s.blocks[last] = append(s.blocks[last], stack...)
	s.places = append(s.places, stackPlace{uint32(last), uint32(start), uint32(start + len(stack))})
	return StackID(len(s.places) - 1)
}

func (s *Stacks) makeRoom(stacks int) {
	for len(s.places)+stacks > len(s.slots)/4*3 {
		s.grow()
	}
}

func (s *Stacks) grow() {
	old := s.slots
	if old == nil {
		s.seed, s.blocks = maphash.MakeSeed(), [][]LocationID{make([]LocationID, 0, firstStackBlock)}
	}
	s.slots = make([]stackSlot, max(2*len(old), 16))
	clear(s.slots) // a fresh page that is read before it is written costs two faults
	s.places = slices.Grow(s.places, len(s.slots)/4*3-len(s.places))
	for _, slot := range old {
		if at := slot.hash; at != 0 {
			for s.slot(at).hash != 0 {
				at++
			}
			*s.slot(at) = slot
		}
	}
}
