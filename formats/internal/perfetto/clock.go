package perfetto

import (
	"cmp"

	"github.com/profsym/profsym/formats/internal/wire"
)

// A reading is a time on some clock.
type reading struct{ clock, value uint64 }

// A clock is related to the trace's clock by a snapshot.
type clock struct {
	offset      uint64 // what to add to its nanoseconds; wraps
	unit        uint64 // in nanoseconds
	incremental bool   // packets give the distance from the last value
	last        uint64
}

// machineClocks is the clocks that all sequences of a machine share.
type machineClocks struct {
	byID    map[uint64]*clock
	primary uint64
}

func isSequenceClock(id uint64) bool { return id >= firstSequenceClock && id <= lastSequenceClock }

// setTime notes the timestamps of one or more packets, given the last and their total.
func (s *sequence) setTime(id, value, total uint64) {
	if id == 0 {
		id = s.clock
	}
	if isSequenceClock(id) {
		if c := s.clocks[id]; c != nil && c.incremental {
			c.last += total
			value = c.last
		}
	}
	s.now = reading{id, value}
}

// traceTime converts to the clock that Perfetto shows. A clock that no snapshot names is taken as it is.
func (s *sequence) traceTime(r reading) uint64 {
	if c := s.findClock(cmp.Or(r.clock, bootClock)); c != nil {
		return r.value*c.unit + c.offset
	}
	return r.value
}

func (s *sequence) findClock(id uint64) *clock {
	if isSequenceClock(id) {
		return s.clocks[id]
	}
	return s.machine.clocks.byID[id]
}

// readClocks reads a snapshot: the values of several clocks at one moment.
func (s *sequence) readClocks(data []byte) {
	shared := &s.machine.clocks
	snapshot := wire.Decode(data)
	shared.primary = cmp.Or(shared.primary, snapshot.Uint(snapshotPrimary), bootClock)
	each := func(visit func(id uint64, c *clock)) {
		for f := wire.Walk(data); f.Next(); {
			if f.Number == snapshotClocks {
				m := wire.Decode(f.Bytes())
				visit(m.Uint(clockID), &clock{unit: max(1, m.Uint(clockUnit)), incremental: m.Uint(clockIncremental) != 0, last: m.Uint(clockTime)})
			}
		}
	}
	// The moment is told best by the trace's own clock, then by one already related to it, then by any.
	var moment uint64
	best := 0
	each(func(id uint64, c *clock) {
		rank, offset := 1, uint64(0)
		if id == shared.primary {
			rank = 4
		} else if known := shared.byID[id]; known != nil {
			rank = 3
			offset = known.offset
		} else if !isSequenceClock(id) {
			rank = 2
		}
		if rank > best {
			best = rank
			moment = c.last*c.unit + offset
		}
	})
	each(func(id uint64, c *clock) {
		c.offset = moment - c.last*c.unit
		if isSequenceClock(id) {
			put(&s.clocks, id, c)
		} else {
			put(&shared.byID, id, c)
		}
	})
}
