package perfetto

import (
	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/formats/internal/wire"
)

// heapColumns returns the names of the values in heapValues.
func heapColumns() []model.ValueType {
	return []model.ValueType{
		{Name: "alloc_objects", Unit: "count"}, {Name: "alloc_space", Unit: "bytes"},
		{Name: "inuse_objects", Unit: "count"}, {Name: "inuse_space", Unit: "bytes"},
	}
}

type heapValues [4]int64

// allocationColumns is how many of those count allocations, whether freed or not.
const allocationColumns = 2

// artHeap is the Java heap. Its allocations are sampled, but the collector's frees are not.
const artHeap = "com.android.art"

// A heapSample is the running totals of one call stack.
type heapSample struct {
	thread    int32
	callstack uint64 // its interned ID
	values    heapValues
}

// A heapKey is one running total. A stack that was freed entirely leaves the dumps,
// and starts from zero under a new interned ID if it comes back.
type heapKey struct {
	sequence  sequenceKey
	thread    int32
	callstack uint64
	stack     model.StackID
}

// heaps holds the last value of each running total.
type heaps struct {
	keys    table[heapKey]
	values  []heapValues
	dumpers table[*sequence]
}

func (r *reader) readHeapDumps(s *sequence, data []byte) {
	r.heaps.dumpers.id(s)
	continued := false
	f := wire.Walk(data)
	for f.Next() {
		switch f.Number {
		case profileStrings:
			r.define(s.ownHeapTables(), internedNames, f.Bytes())
		case profileFrames:
			r.define(s.ownHeapTables(), internedFrames, f.Bytes())
		case profileCallstacks:
			r.define(s.ownHeapTables(), internedCallstacks, f.Bytes())
		case profileMappings:
			r.define(s.ownHeapTables(), internedMappings, f.Bytes())
		case profileDumps:
			r.readHeapDump(s, f.Bytes())
		case profileContinued:
			continued = f.Value != 0
		}
	}
	r.check(f.Whole())
	if !continued {
		r.endHeapDump(s)
	}
}

func (s *sequence) ownHeapTables() *tables {
	if s.ownHeap == nil {
		s.ownHeap = &tables{machine: s.machine, oneStringTable: true}
	}
	return s.ownHeap
}

func (r *reader) readHeapDump(s *sequence, data []byte) {
	dump := wire.Decode(data)
	if !r.check(dump.Whole) {
		return
	}
	if dump.Uint(dumpOverran)|dump.Uint(dumpCorrupted)|dump.Uint(dumpGuardrail) != 0 {
		r.losses.cutDumps++
	}
	who := r.threads.id(thread{machine: s.machine, pid: dump.Int(dumpPID), heap: dump.Text(dumpHeap)})
	for f := wire.Walk(data); f.Next(); {
		if f.Number != dumpSamples {
			continue
		}
		m := wire.Decode(f.Bytes())
		objects, space := int64(m.Uint(heapAllocations)), int64(m.Uint(heapAllocated))
		if m.Has(heapPeak) {
			objects = int64(m.Uint(heapPeakCount))
			space = int64(m.Uint(heapPeak))
		}
		if r.check(m.Whole) {
			values := heapValues{objects, space, objects - int64(m.Uint(heapFrees)), space - int64(m.Uint(heapFreed))}
			if r.threads.values[who].heap == artHeap {
				clear(values[allocationColumns:])
			}
			s.heap = append(s.heap, heapSample{who, m.Uint(heapStack), values})
		}
	}
}

// endHeapDump ends a dump. Only now are all its call stacks defined.
func (r *reader) endHeapDump(s *sequence) {
	for _, sample := range s.heap {
		t := &s.tables
		if s.ownHeap != nil && s.ownHeap.find(internedCallstacks, sample.callstack) != nil {
			t = s.ownHeap
		}
		stack, ok := r.callstack(t, sample.callstack)
		if !ok {
			continue
		}
		id := r.heaps.keys.id(heapKey{s.key, sample.thread, sample.callstack, stack})
		if int(id) < len(r.heaps.values) {
			r.heaps.values[id] = sample.values
		} else {
			r.heaps.values = append(r.heaps.values, sample.values)
		}
	}
	s.heap = s.heap[:0]
	s.ownHeap = nil
}

// finishHeaps keeps what there is of dumps that the trace's end cut short.
func (r *reader) finishHeaps() {
	for _, s := range r.heaps.dumpers.values {
		if len(s.heap) > 0 {
			r.losses.cutDumps++
			r.endHeapDump(s)
		}
	}
}
