package wire

import (
	"encoding/binary"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// A Message is an encoded message, or a part of one. Each method appends a field, as append does.
type Message []byte

// Uint appends a varint field.
func (m Message) Uint(number protowire.Number, value uint64) Message {
	return binary.AppendUvarint(binary.AppendUvarint(m, protowire.EncodeTag(number, protowire.VarintType)), value)
}

// Optional appends a varint field unless it is zero.
func (m Message) Optional(number protowire.Number, value uint64) Message {
	if value == 0 {
		return m
	}
	return m.Uint(number, value)
}

// Header starts a length-delimited field. The caller appends its content.
func (m Message) Header(number protowire.Number, length int) Message {
	return binary.AppendUvarint(binary.AppendUvarint(m, protowire.EncodeTag(number, protowire.BytesType)), uint64(length))
}

// Bytes appends a length-delimited field.
func (m Message) Bytes(number protowire.Number, value []byte) Message {
	return append(m.Header(number, len(value)), value...)
}

// Text appends a string field.
func (m Message) Text(number protowire.Number, value string) Message {
	return append(m.Header(number, len(value)), value...)
}

// Except appends the fields of another message as they are, but for those with some numbers.
func (m Message) Except(other []byte, numbers ...protowire.Number) Message {
	for f := Walk(other); f.Next(); {
		if !slices.Contains(numbers, f.Number) {
			m = append(m, f.Raw()...)
		}
	}
	return m
}
