// Package wire reads and writes protobuf messages field by field, without a schema.
//
// Readers use it to skip what they do not need, and to copy fields of later versions as they came.
package wire

import (
	"errors"

	"google.golang.org/protobuf/encoding/protowire"
)

// ErrMalformed says that a message does not consist of whole fields.
var ErrMalformed = errors.New("a field is damaged or cut off")

// Fields walks the fields of an encoded message. It stops at the first that is malformed.
type Fields struct {
	data       []byte
	start, end int // of the current field

	Number protowire.Number
	Type   protowire.Type
	Value  uint64 // a number's value, or the length of a length-delimited field
}

// Walk returns a walker that stands before the first field of a message.
func Walk(message []byte) Fields { return Fields{data: message} }

// Next moves to the next field and reports whether there is one. Groups count as malformed.
func (f *Fields) Next() bool {
	data, pos := f.data, f.end
	if pos+1 >= len(data) {
		return false
	}
	// Most tags and values are one byte, and not worth a call.
	tag, size := uint64(data[pos]), 1
	if tag >= 0x80 {
		tag, size = protowire.ConsumeVarint(data[pos:])
		if size < 0 || pos+size == len(data) || tag>>3 > uint64(protowire.MaxValidNumber) {
			return false
		}
	}
	pos += size
	wireType := protowire.Type(tag & 7)
	value, size := uint64(data[pos]), 1
	switch wireType {
	case protowire.VarintType, protowire.BytesType:
		if value >= 0x80 {
			value, size = protowire.ConsumeVarint(data[pos:])
		}
	case protowire.Fixed64Type:
		value, size = protowire.ConsumeFixed64(data[pos:])
	case protowire.Fixed32Type:
		var short uint32
		short, size = protowire.ConsumeFixed32(data[pos:])
		value = uint64(short)
	default:
		return false
	}
	if size < 0 || tag>>3 == 0 {
		return false
	}
	pos += size
	if wireType == protowire.BytesType {
		if value > uint64(len(data)-pos) {
			return false
		}
		pos += int(value)
	}
	f.start, f.end = f.end, pos
	f.Number = protowire.Number(tag >> 3)
	f.Type = wireType
	f.Value = value
	return true
}

// Whole reports, once Next has returned false, whether the message was well formed.
func (f *Fields) Whole() bool { return f.end == len(f.data) }

// Err is Whole as an error.
func (f *Fields) Err() error {
	if f.Whole() {
		return nil
	}
	return ErrMalformed
}

// Start returns the offset of the current field's tag.
func (f *Fields) Start() int { return f.start }

// End returns the offset just past the current field. After a malformed field, that is where it starts.
func (f *Fields) End() int { return f.end }

// Raw returns the current field as it is encoded, with its tag.
func (f *Fields) Raw() []byte { return f.data[f.start:f.end] }

// Bytes returns the current field's content, or nil if it is a number.
func (f *Fields) Bytes() []byte {
	if f.Type != protowire.BytesType {
		return nil
	}
	return f.data[f.end-int(f.Value) : f.end]
}

// AppendVarints appends the values of the current field, which may be packed or single.
func (f *Fields) AppendVarints(values []uint64) (_ []uint64, whole bool) {
	if f.Type != protowire.BytesType {
		return append(values, f.Value), true
	}
	for packed := f.Bytes(); len(packed) > 0; {
		value, size := protowire.ConsumeVarint(packed)
		if size < 0 {
			return nil, false
		}
		values = append(values, value)
		packed = packed[size:]
	}
	return values, true
}

// Repeated appends all values of a message's repeated varint field.
func Repeated(values []uint64, message []byte, number protowire.Number) (_ []uint64, whole bool) {
	f := Walk(message)
	for f.Next() {
		if f.Number != number {
			continue
		}
		values, whole = f.AppendVarints(values)
		if !whole {
			return nil, false
		}
	}
	return values, f.Whole()
}
