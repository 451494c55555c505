package wire

import (
	"google.golang.org/protobuf/encoding/protowire"
)

// A Header is a field without the content that follows a length.
type Header struct {
	Number protowire.Number
	Type   protowire.Type
	Value  uint64 // a varint's value, or the length of a length-delimited field
	Size   int    // of the header itself
}

// ReadHeader reads the start of a field whose content may not have arrived.
// The error is io.ErrUnexpectedEOF if data ends within the header.
func ReadHeader(data []byte) (Header, error) {
	number, wireType, tagSize := protowire.ConsumeTag(data)
	if tagSize < 0 {
		return Header{}, protowire.ParseError(tagSize)
	}
	h := Header{Number: number, Type: wireType}
	switch wireType {
	case protowire.VarintType, protowire.BytesType:
		h.Value, h.Size = protowire.ConsumeVarint(data[tagSize:])
	case protowire.Fixed32Type, protowire.Fixed64Type:
		h.Size = protowire.ConsumeFieldValue(number, wireType, data[tagSize:])
	default:
		return Header{}, ErrMalformed
	}
	switch {
	case h.Size < 0:
		return Header{}, protowire.ParseError(h.Size)
	case number > protowire.MaxValidNumber:
		return Header{}, ErrMalformed
	}
	h.Size += tagSize
	return h, nil
}
