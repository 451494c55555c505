package perfetto

import "github.com/profsym/profsym/formats/internal/model"

// heapColumns returns the names of the values in heapValues.
func heapColumns() []model.ValueType {
	return []model.ValueType{
		{Name: "alloc_objects", Unit: "count"}, {Name: "alloc_space", Unit: "bytes"},
		{Name: "inuse_objects", Unit: "count"}, {Name: "inuse_space", Unit: "bytes"},
	}
}

type heapValues [4]int64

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
	f := fieldsOf(data)
	for f.next() {
		switch f.number {
		case profileStrings:
			r.define(s.ownHeapTables(), internedNames, f.bytes())
		case profileFrames:
			r.define(s.ownHeapTables(), internedFrames, f.bytes())
		case profileCallstacks:
			r.define(s.ownHeapTables(), internedCallstacks, f.bytes())
		case profileMappings:
			r.define(s.ownHeapTables(), internedMappings, f.bytes())
		case profileDumps:
			r.readHeapDump(s, f.bytes())
		case profileContinued:
			continued = f.value != 0
		}
	}
	r.check(f.whole())
	if !continued {
		r.settleHeap(s)
	}
}

func (s *sequence) ownHeapTables() *tables {
	if s.ownHeap == nil {
		s.ownHeap = &tables{machine: s.machine, oneStringTable: true}
	}
	return s.ownHeap
}

func (r *reader) readHeapDump(s *sequence, data []byte) {
	dump := recordOf(data)
	if !r.check(dump.whole) {
		return
	}
	if dump.uint(dumpOverran)|dump.uint(dumpCorrupted)|dump.uint(dumpGuardrail) != 0 {
		r.losses.cutDumps++
	}
	who := r.threads.id(thread{machine: s.machine, pid: dump.int(dumpPID), heap: dump.text(dumpHeap)})
	for f := fieldsOf(data); f.next(); {
		if f.number != dumpSamples {
			continue
		}
		m := recordOf(f.bytes())
		objects, space := int64(m.uint(heapAllocations)), int64(m.uint(heapAllocated))
		if m.has(heapPeak) {
			objects, space = int64(m.uint(heapPeakCount)), int64(m.uint(heapPeak))
		}
		if r.check(m.whole) {
			values := heapValues{objects, space, objects - int64(m.uint(heapFrees)), space - int64(m.uint(heapFreed))}
			s.heap = append(s.heap, heapSample{who, m.uint(heapStack), values})
		}
	}
}

// settleHeap ends a dump. Only now are all its call stacks defined.
func (r *reader) settleHeap(s *sequence) {
	for _, sample := range s.heap {
		t := &s.tables
		if s.ownHeap != nil && s.ownHeap.find(internedCallstacks, sample.callstack) != nil {
			t = s.ownHeap
		}
		stack, ok := r.callstack(t, sample.callstack)
		if !ok {
			continue
		}
		if id := r.heaps.keys.id(heapKey{s.key, sample.thread, sample.callstack, stack}); int(id) < len(r.heaps.values) {
			r.heaps.values[id] = sample.values
		} else {
			r.heaps.values = append(r.heaps.values, sample.values)
		}
	}
	s.heap, s.ownHeap = s.heap[:0], nil
}

// finishHeaps keeps what there is of dumps that the trace's end cut short.
func (r *reader) finishHeaps() {
	for _, s := range r.heaps.dumpers.values {
		if len(s.heap) > 0 {
			r.losses.cutDumps++
			r.settleHeap(s)
		}
	}
}
