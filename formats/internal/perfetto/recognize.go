package perfetto

import (
	"bytes"
	"errors"
	"io"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/profsym/profsym/formats/internal/wire"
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
		h, err := wire.ReadHeader(head)
		if err != nil || h.Number != tracePacket || h.Type != protowire.BytesType || h.Value > maxPacket {
			return false
		}
		head = head[h.Size:]
		if h.Value > 0 {
			return beginsPacket(head[:min(int(h.Value), len(head))], h.Value)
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
		h, err := wire.ReadHeader(data[min(at, uint64(len(data))):])
		if err != nil {
			return cut && at > 0 && errors.Is(err, io.ErrUnexpectedEOF)
		}
		if !fitsPacket(h.Number, h.Type) {
			return false
		}
		at += uint64(h.Size)
		if h.Type == protowire.BytesType {
			if h.Value > size-at {
				return false
			}
			at += h.Value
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
