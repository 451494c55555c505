package perfetto

import (
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/profsym/profsym/formats/internal/wire"
)

// A batch is the whole packets of one read. Its slices are reused.
type batch struct {
	buffer  []byte
	data    []byte // in buffer, unless a packet is too large for that
	offset  int64  // of data in the stream
	packets []extent
	groups  []group
	err     error // what is wrong with the stream after these packets

	previous <-chan error // tells how visiting the batch before ended
	visited  chan<- error
}

// An extent is where a packet's tag and content are in a batch.
type extent struct{ tag, start, end uint32 }

// A group is one packet that must be decoded, or neighbors that matter only for their time and differ only in that.
type group struct {
	first   extent
	skimmed bool
	header         // of the last packet
	total   uint64 // of the timestamps, for a clock on which each counts from the one before
}

// split finds the packets among the whole fields at the start of the data, and returns the length of those fields.
func (b *batch) split() (used int) {
	const packetTag = tracePacket<<3 | byte(protowire.BytesType)
	data, packets := b.data, b.packets[:0]
	for {
		if used+0x80 < len(data) && data[used] == packetTag && data[used+1] < 0x80 { // short, and not worth a call
			end := used + 2 + int(data[used+1])
			packets = append(packets, extent{uint32(used), uint32(used + 2), uint32(end)})
			used = end
			continue
		}
		f := wire.Walk(data[used:])
		if !f.Next() {
			b.packets = packets
			return used
		}
		end := used + f.End()
		if f.Number == tracePacket {
			packets = append(packets, extent{uint32(used), uint32(end - len(f.Bytes())), uint32(end)})
		}
		used = end
	}
}

// skim sorts the packets into groups.
func (b *batch) skim(s *skimmer) {
	b.groups = b.groups[:0]
	var open *group // the last, if more may join it
	for _, packet := range b.packets {
		var h header
		skimmed := s.skim(&h, b.data[packet.start:packet.end])
		if skimmed && open != nil && h.sameButTimestamp(&open.header) {
			open.timestamp = h.timestamp
			open.total += h.timestamp
			continue
		}
		b.groups = append(b.groups, group{first: packet, skimmed: skimmed, header: h, total: h.timestamp})
		open = nil
		if skimmed {
			open = &b.groups[len(b.groups)-1]
		}
	}
}

func (h *header) sameButTimestamp(other *header) bool {
	// Comparing the keys whole would stall the processor, which has just stored one half.
	return h.key.id == other.key.id && h.flags == other.flags && h.key.machine == other.key.machine &&
		h.clock == other.clock && h.hasTime == other.hasTime
}
