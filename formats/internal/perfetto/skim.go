package perfetto

import (
	"encoding/binary"

	"google.golang.org/protobuf/encoding/protowire"
)

// Most packets of a large trace matter only for their time, and many are a few dozen bytes long.
// Skimming tells those apart several times as fast as decoding them. It keeps no state, so all cores can share the work.

// An action is what skimming does with a field.
type action uint8

const (
	giveUp action = iota // the packet must be decoded
	skipVarint
	skipBytes
	skipFixed32
	skipFixed64
	enterEvent
	keepTimestamp
	keepSequence
	keepFlags
	keepClock
	keepMachine
)

// An actionTable has the action for each tag of one or two bytes. Its upper half stands for longer tags.
type actionTable [1 << 15]action

// skipAllBut makes the table skip every field that has none of the given numbers.
func (t *actionTable) skipAllBut(numbers ...protowire.Number) {
	for number := protowire.MinValidNumber; protowire.SizeTag(number) <= 2; number++ {
		t.set(number, protowire.VarintType, skipVarint)
		t.set(number, protowire.BytesType, skipBytes)
		t.set(number, protowire.Fixed32Type, skipFixed32)
		t.set(number, protowire.Fixed64Type, skipFixed64)
	}
	for _, number := range numbers {
		clear(t[number*8:][:8])
	}
}

func (t *actionTable) set(number protowire.Number, wireType protowire.Type, a action) {
	t[protowire.EncodeTag(number, wireType)] = a
}

// A skimmer knows the fields that make a packet worth decoding, and those that it must look at itself.
type skimmer struct{ packet, event actionTable }

func newSkimmer() *skimmer {
	s := &skimmer{}
	s.packet.skipAllBut(
		packetTimestamp, packetSequence, packetFlags, packetTrackEvent, packetClock, packetMachine,
		packetCleared, packetAfterLoss, packetInterned, packetDefaults, packetProcessTree, packetClockSnapshot, packetProfile,
		packetProcessDescriptor, packetThreadDescriptor, packetSystemInfo, packetZlib, packetStreamingProfile,
		packetTrackDescriptor, packetModuleSymbols, packetDeobfuscation, packetPerfSample, packetZstd, packetStackSample,
	)
	s.packet.set(packetTrackEvent, protowire.BytesType, enterEvent)
	s.packet.set(packetTimestamp, protowire.VarintType, keepTimestamp)
	s.packet.set(packetSequence, protowire.VarintType, keepSequence)
	s.packet.set(packetFlags, protowire.VarintType, keepFlags)
	s.packet.set(packetClock, protowire.VarintType, keepClock)
	s.packet.set(packetMachine, protowire.VarintType, keepMachine)
	s.event.skipAllBut(eventDelta, eventAbsolute, eventMojo, eventInlineStack, eventStack)
	return s
}

// skim fills h and reports true if nothing else in the packet matters. False decides nothing.
func (s *skimmer) skim(h *header, data []byte) bool {
	pos := uint(1) // each round starts one byte into a field, and ends on its last
	for ; pos < uint(len(data)); pos += 2 {
		tag := uint(data[pos-1])
		if tag >= 0x80 {
			tag = tag&0x7f | uint(data[pos])<<7
			pos++
			if pos >= uint(len(data)) {
				return false
			}
		}
		value := uint64(data[pos])
		if value >= 0x80 {
			var size int
			value, size = protowire.ConsumeVarint(data[pos:])
			if size < 0 {
				return false
			}
			pos += uint(size) - 1
		}
		next := s.packet[tag]
		if next == skipVarint {
			continue
		}
		switch next {
		case keepTimestamp:
			h.timestamp = value
			h.hasTime = true
		case keepSequence:
			h.key.id = uint32(value)
		case keepFlags:
			h.flags |= value
		case keepClock:
			h.clock = value
		case keepMachine:
			h.key.machine = uint32(value)
		case skipBytes:
			pos += uint(min(value, uint64(len(data))))
		case enterEvent:
			if value >= uint64(uint(len(data))-pos) || !s.skimEvent(data[:pos+1+uint(value)], pos+1) {
				return false
			}
			pos += uint(value)
		default:
			return false
		}
	}
	return pos-1 == uint(len(data)) && h.flags&flagCleared == 0
}

// skimEvent reports true if nothing matters in the track event that data has from pos on.
func (s *skimmer) skimEvent(data []byte, pos uint) bool {
	for pos < uint(len(data)) {
		tag := uint(data[pos])
		pos++
		if tag >= 0x80 && pos < uint(len(data)) {
			tag = tag&0x7f | uint(data[pos])<<7
			pos++
		}
		if pos >= uint(len(data)) {
			return false
		}
		switch next := s.event[tag]; {
		case next == skipVarint && data[pos] < 0x80:
			pos++
		case next == skipVarint:
			pos = varintEnd(data, pos)
		case next == skipBytes:
			length, size := protowire.ConsumeVarint(data[pos:])
			if size < 0 {
				return false
			}
			pos += uint(size) + uint(min(length, uint64(len(data))))
		case next == skipFixed64:
			pos += 8
		case next == skipFixed32:
			pos += 4
		default:
			return false
		}
	}
	return pos == uint(len(data))
}

// varintEnd returns where the number at pos ends, which is past the data if it is malformed.
func varintEnd(data []byte, pos uint) uint {
	const continued = 0x8080808080808080
	last := pos + binary.MaxVarintLen64 - 1
	if pos+8 <= uint(len(data)) && binary.LittleEndian.Uint64(data[pos:pos+8])&continued == continued { // as in a track's uuid
		pos += 8
	}
	for pos < uint(len(data)) && data[pos] >= 0x80 {
		pos++
	}
	if pos >= uint(len(data)) || pos > last || pos == last && data[pos] > 1 {
		return uint(len(data)) + 1
	}
	return pos + 1
}
