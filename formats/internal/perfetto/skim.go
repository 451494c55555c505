package perfetto

import "google.golang.org/protobuf/encoding/protowire"

// Most packets of a large trace matter only for their time, and many are a few dozen bytes long.
// Skimming tells those apart several times as fast as decoding them.

// A fieldSet has a bit for each field number below 256.
type fieldSet [4]uint64

func setOf(numbers ...uint) (s fieldSet) {
	for _, n := range numbers {
		s[n/64] |= 1 << (n % 64)
	}
	return s
}

// A skimmer knows the fields that make a packet worth decoding, and those that it must look at itself.
type skimmer struct{ packet, event fieldSet }

func newSkimmer() skimmer {
	return skimmer{
		packet: setOf(
			packetTimestamp, packetSequence, packetFlags, packetTrackEvent, packetClock, packetMachine,
			packetCleared, packetAfterLoss, packetInterned, packetDefaults, packetProcessTree, packetClockSnapshot, packetProfile,
			packetProcessDescriptor, packetThreadDescriptor, packetSystemInfo, packetZlib, packetStreamingProfile,
			packetTrackDescriptor, packetModuleSymbols, packetDeobfuscation, packetPerfSample, packetZstd, packetStackSample,
		),
		event: setOf(eventDelta, eventAbsolute, eventMojo, eventInlineStack, eventStack),
	}
}

// skim fills p and reports true if the packet has no payload that matters. False decides nothing.
func (s *skimmer) skim(p *packet, data []byte) bool {
	watched, pos, end := &s.packet, 0, len(data)
	for {
		if pos >= end {
			if pos > end || watched == &s.packet {
				return pos == end
			}
			watched = &s.packet // the track event is over
			end = len(data)
			continue
		}
		tag := uint(data[pos])
		pos++
		if tag >= 0x80 && pos < end {
			tag = tag&0x7f | uint(data[pos])<<7
			pos++
		}
		number, kind := tag>>3, protowire.Type(tag&7)
		if pos >= end || number-1 >= 255 || kind&^protowire.BytesType != protowire.VarintType {
			return false
		}
		isWatched := watched[number/64%4]>>(number%64)&1 != 0
		value := uint64(data[pos])
		pos++
		if value >= 0x80 {
			value &= 0x7f
			for shift := uint(7); ; shift += 7 {
				if pos >= len(data) || shift == 63 && data[pos] > 1 {
					return false
				}
				b := data[pos]
				pos++
				value |= uint64(b&0x7f) << (shift % 64)
				if b < 0x80 {
					break
				}
			}
		}
		if kind == protowire.BytesType {
			switch {
			case value > uint64(len(data)-pos):
				return false
			case !isWatched:
				pos += int(value)
			case number == packetTrackEvent:
				watched = &s.event
				end = pos + int(value)
			default:
				return false
			}
			continue
		}
		if !isWatched {
			continue
		}
		switch number { // none of which is watched in an event
		case packetTimestamp:
			p.timestamp = value
			p.hasTime = true
		case packetSequence:
			p.key.id = uint32(value)
		case packetFlags:
			p.flags |= value
		case packetClock:
			p.clock = value
		case packetMachine:
			p.key.machine = uint32(value)
		default:
			return false
		}
	}
}
