package perfdata

import "container/heap"

// runCost is about the memory that a run takes.
const runCost = 96

// A run is records that are adjacent and whose times do not fall: as a rule, one copy of a ring buffer.
type run struct {
	span
	offset uint64 // in the file or stream
	time   uint64 // of its first record
	serial int    // orders equal times as they were read
}

func (r *run) before(other *run) bool {
	return r.time < other.time || r.time == other.time && r.serial < other.serial
}

// A queue sorts records by time, stably. It merges runs, so it costs next to nothing for each record.
type queue struct {
	runs     runHeap
	open     *run   // the run that the next record may extend
	openTime uint64 // of its last record
	serial   int
	held     int // bytes of heap that the queue keeps alive
}

func (q *queue) push(record span, offset, time uint64) {
	if record.pages == nil {
		q.held += len(record.data)
	}
	if open := q.open; open != nil && time >= q.openTime && follows(open.data, record.data) {
		open.data = open.data[:len(open.data)+len(record.data)]
	} else {
		q.serial++
		q.held += runCost
		q.open = &run{record, offset, time, q.serial}
		heap.Push(&q.runs, q.open)
	}
	q.openTime = time
}

// follows reports whether next starts where data ends, in the same piece of memory.
func follows(data, next []byte) bool {
	return cap(data)-len(data) >= len(next) && &data[:len(data)+1][len(data)] == &next[0]
}

// pop takes the oldest record, if that is no later than until.
func (q *queue) pop(r *Record, until uint64, info *Info) bool {
	if len(q.runs) == 0 || q.runs[0].time > until {
		return false
	}
	first := q.runs[0]
	size, whole := cutRecord(first.data, info.BigEndian, r)
	if !whole { // the mapped file was rewritten since it was scanned
		size, *r = len(first.data), Record{}
	}
	r.Event, r.Time, r.Offset = info.owner(r), first.time, first.offset
	span{first.data[:size], first.pages}.release(first.offset)
	first.data, first.offset = first.data[size:], first.offset+uint64(size)
	if first.pages == nil {
		q.held -= size
	}
	if len(first.data) == 0 {
		q.held -= runCost
		if first == q.open {
			q.open = nil
		}
		heap.Pop(&q.runs)
		return true
	}
	var next Record
	cutRecord(first.data, info.BigEndian, &next)
	info.identify(&next)
	first.time = next.Time
	if len(q.runs) > 1 {
		heap.Fix(&q.runs, 0)
	}
	return true
}

type runHeap []*run

func (h runHeap) Len() int           { return len(h) }
func (h runHeap) Less(i, j int) bool { return h[i].before(h[j]) }
func (h runHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *runHeap) Push(r any)        { *h = append(*h, r.(*run)) }

func (h *runHeap) Pop() any {
	last := len(*h) - 1
	r := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	return r
}
