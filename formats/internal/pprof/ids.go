package pprof

import "fmt"

// An idTable finds entries by ID. Nearly all producers count from 1, which needs no map.
type idTable struct {
	dense  uint64 // the first entries, whose IDs are 1 to dense
	sparse map[uint64]int
	later  []uint64 // the IDs of the other entries
}

// add gives the next entry its ID.
func (t *idTable) add(id uint64) error {
	if _, taken := t.find(id); taken || id == 0 {
		return fmt.Errorf("its ID %d is zero or already in use", id)
	}
	if t.sparse == nil {
		if id == t.dense+1 {
			t.dense++
			return nil
		}
		t.sparse = map[uint64]int{}
	}
	t.sparse[id] = t.count()
	t.later = append(t.later, id)
	return nil
}

func (t *idTable) find(id uint64) (index int, known bool) {
	if id-1 < t.dense {
		return int(id - 1), true
	}
	index, known = t.sparse[id]
	return index, known
}

func (t *idTable) count() int { return int(t.dense) + len(t.later) }

// id returns the ID of an entry.
func (t *idTable) id(index int) uint64 {
	if uint64(index) < t.dense {
		return uint64(index) + 1
	}
	return t.later[uint64(index)-t.dense]
}

// unusedAfter returns the next ID that no entry has.
func (t *idTable) unusedAfter(id uint64) uint64 {
	for id = max(id, t.dense) + 1; ; id++ {
		if _, taken := t.sparse[id]; !taken {
			return id
		}
	}
}
