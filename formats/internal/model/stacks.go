package model

import (
	"hash/maphash"
	"runtime"
	"slices"
	"unsafe"
)

// The sizes of the blocks that stacks lie in, in frames.
const (
	firstStackBlock = 1 << 8
	fullStackBlock  = 1 << 18
)

// PrefetchSize is how many entries of a large table are brought into the processor's cache at a time.
// Most time goes to waiting for memory, and the loads of a loop that does nothing else overlap.
const PrefetchSize = 32

// Stacks is a table of call stacks, leaf first. They are most of a large profile, so they lie in
// blocks that are never copied.
type Stacks struct {
	blocks [][]LocationID
	places []stackPlace
	slots  []stackSlot // a hash table: a power of two of them, at most three quarters in use
	seed   maphash.Seed
	edits  int
}

type stackPlace struct{ block, start, end uint32 }

type stackSlot struct {
	hash uint32 // never 0, which marks a free slot
	id   StackID
}

// Len returns the number of stacks.
func (s *Stacks) Len() int { return len(s.places) }

// At returns a stack, which the caller must not change.
func (s *Stacks) At(id StackID) []LocationID {
	at := s.places[id]
	return s.blocks[at.block][at.start:at.end:at.end]
}

// Freeze frees the memory that only interning needs. No stack is interned afterwards.
func (s *Stacks) Freeze() {
	s.slots = nil
	s.places = slices.Clone(s.places)
}

// Edits returns how often Replace and Delete have been called.
func (s *Stacks) Edits() int { return s.edits }

// Replace changes one frame of a stack. It is for Profile.PostProcess, after which no stack is interned.
func (s *Stacks) Replace(id StackID, index int, location LocationID) {
	s.At(id)[index] = location
	s.edits++
}

// Delete removes one frame of a stack. Like Replace, it is for Profile.PostProcess.
func (s *Stacks) Delete(id StackID, index int) {
	stack := s.At(id)
	copy(stack[index:], stack[index+1:])
	s.places[id].end--
	s.edits++
}

// Intern returns the ID of a stack, copying it into the table if it is new.
func (s *Stacks) Intern(stack []LocationID) StackID {
	s.makeRoom(1)
	return s.intern(stack, s.hash(stack))
}

// InternAll is Intern for stacks that follow each other in frames. It appends their IDs.
func (s *Stacks) InternAll(ids []StackID, frames []LocationID, lengths []int32) []StackID {
	var hashes [PrefetchSize]uint32
	for lengths := range slices.Chunk(lengths, len(hashes)) {
		s.makeRoom(len(lengths))
		rest := frames
		for i, length := range lengths {
			hashes[i], rest = s.hash(rest[:length]), rest[length:]
		}
		s.prefetchHashed(hashes[:len(lengths)])
		for i, length := range lengths {
			ids, frames = append(ids, s.intern(frames[:length], hashes[i])), frames[length:]
		}
	}
	return ids
}

// prefetchHashed brings what interning will read into the processor's cache.
func (s *Stacks) prefetchHashed(hashes []uint32) {
	var sum uint32
	for _, hash := range hashes {
		sum += s.slot(hash).hash
	}
	var matches [PrefetchSize][]LocationID
	for i, hash := range hashes {
		if slot := s.slot(hash); slot.hash == hash {
			matches[i] = s.At(slot.id)
		}
	}
	for _, stack := range matches[:len(hashes)] {
		if len(stack) > 0 {
			sum += uint32(stack[0] + stack[len(stack)-1])
		}
	}
	runtime.KeepAlive(sum)
}

// Prefetch brings the stacks of a few samples into the processor's cache.
func (s *Stacks) Prefetch(samples []Sample) {
	var sum LocationID
	for i := range samples {
		if stack := s.At(samples[i].Stack); len(stack) > 0 {
			sum += stack[0] + stack[len(stack)-1]
		}
	}
	runtime.KeepAlive(sum)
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
