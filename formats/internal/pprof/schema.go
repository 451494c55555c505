package pprof

import (
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/profsym/profsym/formats/internal/wire"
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

// Fields of our own in Function, which keep functions of one name apart. Other readers pass over them.
const (
	functionStartFile     = 2001 // a string: where start_line is, if not in filename
	functionDisambiguator = 2002
)

// A record is a message of plain numbers, indexed by field. Mapping is the longest.
type record [mappingHasInlineFrames + 1]uint64

func (r *record) decode(message []byte) error {
	*r = record{}
	f := wire.Walk(message)
	for f.Next() {
		if int(f.Number) < len(r) && f.Type == protowire.VarintType {
			r[f.Number] = f.Value
		}
	}
	return f.Err()
}

// appendRecord appends a record as a field.
func appendRecord(out wire.Message, number protowire.Number, r *record) wire.Message {
	var room [len(r) * 11]byte
	return out.Bytes(number, r.encode(room[:0]))
}

func (r *record) encode(message wire.Message) wire.Message {
	for field, value := range r {
		message = message.Optional(protowire.Number(field), value)
	}
	return message
}
