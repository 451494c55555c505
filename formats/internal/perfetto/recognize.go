package perfetto

import (
	"bytes"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
)

// Recognize reports whether a file that begins with head is a trace.
//
// A trace has no magic number. Its first byte is a line feed, as a text's may be, and stands for field 1,
// as in profile.proto. But there field 1 holds the numbers 1 and 2, which in a packet are messages.
func Recognize(head []byte) bool {
	if isText(head) {
		return false
	}
	for {
		number, kind, size, n := header(head)
		if n < 0 || number != tracePacket || kind != protowire.BytesType || size > maxPacket {
			return false
		}
		if head = head[n:]; size > 0 {
			return beginsPacket(head[:min(int(size), len(head))], size)
		}
	}
}

func isText(head []byte) bool {
	for cut := 1; cut < utf8.UTFMax && len(head) > 0 && head[len(head)-1] >= utf8.RuneSelf; cut++ {
		head = head[:len(head)-1] // the head may end inside a character
	}
	return utf8.Valid(head) && !bytes.ContainsFunc(head, func(r rune) bool { return r < '\t' || r > '\r' && r < '\x1b' })
}

// beginsPacket reports whether data can be the beginning, or all, of a packet of this size.
func beginsPacket(data []byte, size uint64) bool {
	cut := uint64(len(data)) < size
	for at := uint64(0); at < size; {
		number, kind, value, n := header(data[min(at, uint64(len(data))):])
		if n < 0 {
			return cut && at > 0 && n == shortHeader
		}
		if !fitsPacket(number, kind) {
			return false
		}
		if at += uint64(n); kind == protowire.BytesType {
			if value > size-at {
				return false
			}
			at += value
		}
	}
	return true
}

func fitsPacket(number protowire.Number, kind protowire.Type) bool {
	switch number {
	case packetUID, packetTimestamp, packetSequence, packetFlags, packetCleared, packetAfterLoss,
		packetClock, packetPID, packetFirst, packetMachine:
		return kind == protowire.VarintType
	}
	return kind == protowire.BytesType || number > packetStackSample && kind == protowire.VarintType
}
