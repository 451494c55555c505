package perfetto

import (
	"bytes"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/formats/internal/wire"
)

type sequenceKey struct{ machine, id uint32 }

// A sequence is the packets of one writer, which may refer to what earlier ones defined.
type sequence struct {
	key sequenceKey
	state

	thread  thread            // whose it is, if a descriptor has said
	clocks  map[uint64]*clock // its own
	now     reading           // of the last packet with a time
	counts  map[int]uint64    // the perf counter's last value on each CPU
	heap    []heapSample      // of a dump that has not ended
	ownHeap *tables           // Android 10 put that dump's tables into the dump
}

// state is what a sequence forgets when a packet says that it was cleared.
type state struct {
	valid bool // it was cleared, and no packet was lost since
	tables

	clock     uint64
	track     uint64
	timebase  *timebase
	counter   *counter
	followers []*counter

	threadTime uint64 // microseconds on the monotonic clock
}

// tables holds interned entries. They stay encoded until a sample needs them, for they refer to each other in any order.
type tables struct {
	machine *machine
	entries map[entryKey]*entry
	// oneStringTable is set for Android 10's tables, where names, paths and build IDs are all internedNames.
	oneStringTable bool
}

type entryKey struct {
	table protowire.Number
	id    uint64
}

// An entry is an interned message and, after its first use, what it stands for.
type entry struct {
	data    []byte
	decoded bool
	id      int32 // of a text, a location or a stack
	mapping *mapping
	counter *counter
}

func (r *reader) readInterned(t *tables, data []byte) {
	f := wire.Walk(data)
	for f.Next() {
		switch f.Number {
		case internedNames, internedFrames, internedCallstacks, internedBuildIDs, internedPathParts, internedSources,
			internedMappings, internedSites, internedTasks, internedExecutions, internedCounters:
			r.define(t, f.Number, f.Bytes())
		}
	}
	r.check(f.Whole())
}

func (r *reader) define(t *tables, table protowire.Number, data []byte) {
	m := wire.Decode(data)
	if key := (entryKey{table, m.Uint(entryID)}); r.check(m.Whole) && t.entries[key] == nil { // the first definition stands
		put(&t.entries, key, &entry{data: bytes.Clone(data)})
	}
}

func (t *tables) find(table protowire.Number, id uint64) *entry {
	return t.entries[entryKey{table, id}]
}

// text returns an interned string as an index into r.texts. ID 0 is the empty string.
func (r *reader) text(t *tables, table protowire.Number, id uint64) (int32, bool) {
	if t.oneStringTable {
		table = internedNames
	}
	e := t.find(table, id)
	if e == nil {
		return 0, id == 0
	}
	if !e.decoded {
		m := wire.Decode(e.data)
		*e = entry{decoded: true, id: r.texts.id(m.Text(entryText))}
	}
	return e.id, true
}

// undefined stands for a stack or location that the tables do not define in full.
const undefined = -1

// callstack returns an interned stack. If that is undefined, it counts the sample as left out.
func (r *reader) callstack(t *tables, id uint64) (model.StackID, bool) {
	e := t.find(internedCallstacks, id)
	if e != nil && !e.decoded {
		*e = entry{decoded: true, id: int32(r.resolveCallstack(t, e.data))}
	}
	if e == nil || e.id == undefined {
		r.losses.undefined++
		return 0, false
	}
	return model.StackID(e.id), true
}

func (r *reader) resolveCallstack(t *tables, data []byte) model.StackID {
	frames, whole := wire.Repeated(r.numbers[:0], data, callstackFrames)
	if !r.check(whole) {
		return undefined
	}
	r.numbers = frames
	r.stack = r.stack[:0]
	for _, id := range frames {
		e := t.find(internedFrames, id)
		if e != nil && !e.decoded {
			*e = entry{decoded: true, id: int32(r.resolveFrame(t, e.data))}
		}
		if e == nil || e.id == undefined {
			return undefined
		}
		r.stack = append(r.stack, model.LocationID(e.id))
	}
	return r.internStack()
}
