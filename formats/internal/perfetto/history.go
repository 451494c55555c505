package perfetto

import (
	"cmp"
	"math"
	"slices"
	"sort"
)

// endOfTime is later than every sample.
const endOfTime = math.MaxUint64

// A history is the values that something had, such as a thread's names.
type history[T comparable] struct {
	changes  []change[T]
	unsorted bool
}

type change[T comparable] struct {
	time  uint64
	value T
}

// set records a value from a time on. Packets need not come in the order of their times.
func (h *history[T]) set(time uint64, value T) {
	if n := len(h.changes); n > 0 && time < h.changes[n-1].time {
		h.unsorted = true
	}
	h.changes = append(h.changes, change[T]{time, value})
}

// at returns the value at a time, and when the next one was set. Recorders learn a name
// some time after the thread has started, so the first value also holds before its time.
func (h *history[T]) at(time uint64) (value T, until uint64) {
	if h == nil {
		return value, endOfTime
	}
	if h.unsorted {
		slices.SortStableFunc(h.changes, func(a, b change[T]) int { return cmp.Compare(a.time, b.time) })
		h.unsorted = false
	}
	time = max(time, h.changes[0].time)
	next := sort.Search(len(h.changes), func(i int) bool { return h.changes[i].time > time })
	if next == len(h.changes) {
		return h.changes[next-1].value, endOfTime
	}
	return h.changes[next-1].value, h.changes[next].time
}

// histories has a history for each process or thread ID.
type histories[T comparable] map[int]*history[T]

// set records a value, unless it is the zero value, which says nothing.
func (all histories[T]) set(id int, time uint64, value T) {
	var unknown T
	if value == unknown {
		return
	}
	if all[id] == nil {
		all[id] = &history[T]{}
	}
	all[id].set(time, value)
}
