package pprof

import (
	"encoding/binary"
	"errors"

	"google.golang.org/protobuf/encoding/protowire"
)

// The field numbers of profile.proto, by message.
const (
	profileSampleType        = 1
	profileSample            = 2
	profileMapping           = 3
	profileLocation          = 4
	profileFunction          = 5
	profileString            = 6
	profileDropFrames        = 7
	profileKeepFrames        = 8
	profileTime              = 9
	profileDuration          = 10
	profilePeriodType        = 11
	profilePeriod            = 12
	profileComment           = 13
	profileDefaultSampleType = 14
	profileLastField         = 15

	valueTypeName = 1
	valueTypeUnit = 2

	sampleLocation = 1
	sampleValue    = 2
	sampleLabel    = 3

	labelKey    = 1
	labelText   = 2
	labelNumber = 3
	labelUnit   = 4

	mappingID              = 1
	mappingStart           = 2
	mappingLimit           = 3
	mappingOffset          = 4
	mappingFile            = 5
	mappingBuildID         = 6
	mappingHasFunctions    = 7
	mappingHasFilenames    = 8
	mappingHasLineNumbers  = 9
	mappingHasInlineFrames = 10

	locationID       = 1
	locationMapping  = 2
	locationAddress  = 3
	locationLine     = 4
	locationIsFolded = 5

	lineFunction = 1
	lineNumber   = 2
	lineColumn   = 3

	functionID         = 1
	functionName       = 2
	functionSystemName = 3
	functionFile       = 4
	functionStartLine  = 5
)

var errWire = errors.New("a field is damaged or cut off")

// fields steps through a message. After a failure next returns false and err is set.
type fields struct {
	rest []byte
	err  error

	number  protowire.Number
	kind    protowire.Type
	value   uint64 // of a varint
	payload []byte // of a length-delimited field
	raw     []byte // the whole field, with its tag
}

func (f *fields) next() bool {
	if len(f.rest) == 0 || f.err != nil {
		return false
	}
	var tagSize int
	size := -1
	f.value, f.payload = 0, nil
	if f.number, f.kind, tagSize = protowire.ConsumeTag(f.rest); tagSize > 0 {
		switch body := f.rest[tagSize:]; f.kind {
		case protowire.VarintType:
			f.value, size = protowire.ConsumeVarint(body)
		case protowire.BytesType:
			f.payload, size = protowire.ConsumeBytes(body)
		case protowire.Fixed32Type, protowire.Fixed64Type:
			size = protowire.ConsumeFieldValue(f.number, f.kind, body)
		}
	}
	if size < 0 {
		f.err = errWire
		return false
	}
	f.raw, f.rest = f.rest[:tagSize+size], f.rest[tagSize+size:]
	return true
}

// appendNumbers appends the values of the current field, which may be packed or single.
func (f *fields) appendNumbers(list []uint64) []uint64 {
	if f.kind == protowire.VarintType {
		return append(list, f.value)
	}
	for packed := f.payload; len(packed) > 0; {
		value, size := protowire.ConsumeVarint(packed)
		if size < 0 {
			f.err = errWire
			break
		}
		list, packed = append(list, value), packed[size:]
	}
	return list
}

// A record is a message of plain numbers, indexed by field. Mapping is the longest.
type record [mappingHasInlineFrames + 1]uint64

func (r *record) decode(message []byte) error {
	*r = record{}
	f := fields{rest: message}
	for f.next() {
		if int(f.number) < len(r) {
			r[f.number] = f.value
		}
	}
	return f.err
}

// appendRecord appends a record as a field.
func appendRecord(out []byte, number protowire.Number, r *record) []byte {
	var room [len(r) * 11]byte
	message := room[:0]
	for field, value := range r {
		message = appendNumber(message, protowire.Number(field), value)
	}
	return appendBytes(out, number, message)
}

// appendNumber appends a varint field, unless it has the default value.
func appendNumber(out []byte, number protowire.Number, value uint64) []byte {
	if value == 0 {
		return out
	}
	return binary.AppendUvarint(binary.AppendUvarint(out, protowire.EncodeTag(number, protowire.VarintType)), value)
}

func appendBytes(out []byte, number protowire.Number, payload []byte) []byte {
	return append(appendHead(out, number, len(payload)), payload...)
}

// appendHead starts a field whose payload has a size.
func appendHead(out []byte, number protowire.Number, size int) []byte {
	return binary.AppendUvarint(binary.AppendUvarint(out, protowire.EncodeTag(number, protowire.BytesType)), uint64(size))
}
