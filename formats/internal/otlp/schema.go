package otlp

import (
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/profsym/profsym/formats/internal/wire"
)

// The field numbers of OTLP 1.10 and 1.11, from profiles/v1development/profiles.proto, common.proto and resource.proto.
const (
	dataResources, dataDictionary = 1, 2 // ProfilesData, and ExportProfilesServiceRequest

	mappingTable, locationTable, functionTable, linkTable, stringTable, attributeTable, stackTable = 1, 2, 3, 4, 5, 6, 7

	resourceHeader, resourceScopes, resourceAttributes = 1, 2, 1 // ResourceProfiles; Resource

	scopeHeader, scopeProfiles, scopeName, scopeAttributes = 1, 2, 1, 3 // ScopeProfiles; InstrumentationScope

	profileSampleType, profileSamples, profileTime, profileDuration, profilePeriodType, profilePeriod = 1, 2, 3, 4, 5, 6

	profileDroppedAttributes, profilePayloadFormat, profileAttributes = 8, 9, 11

	valueTypeName, valueTypeUnit = 1, 2

	sampleStack, sampleAttributes, sampleLink, sampleValues, sampleTimestamps = 1, 2, 3, 4, 5

	mappingStart, mappingLimit, mappingOffset, mappingName, mappingAttributes = 1, 2, 3, 4, 5

	locationMapping, locationAddress, locationLines, locationAttributes = 1, 2, 3, 4

	lineFunction, lineNumber, lineColumn = 1, 2, 3

	functionName, functionSystemName, functionFile, functionStartLine = 1, 2, 3, 4

	linkTrace, linkSpan = 1, 2

	stackLocations = 1

	attributeKey, attributeValue, attributeUnit = 1, 2, 3 // KeyValueAndUnit

	pairKey, pairValue, pairKeyIndex = 1, 2, 3 // KeyValue

	anyString, anyBool, anyInt, anyDouble, anyArray, anyStringIndex, arrayValues = 1, 2, 3, 4, 5, 8, 1 // AnyValue; ArrayValue
)

// The keys of attributes, from OpenTelemetry's semantic conventions.
const (
	pidKey         = "process.pid"
	processNameKey = "process.executable.name"
	processPathKey = "process.executable.path"
	hostKey        = "host.name"
	archKey        = "host.arch"
	tidKey         = "thread.id"
	threadNameKey  = "thread.name"
	cpuKey         = "cpu.logical_number"
	dropFramesKey  = "pprof.profile.drop_frames"
	keepFramesKey  = "pprof.profile.keep_frames"
	defaultTypeKey = "pprof.scope.default_sample_type"
	typeOrderKey   = "pprof.scope.sample_type_order"

	releaseKey = "profsym.os_release" // our own: os.version may be that of a distribution
)

// A kind is the type of a field: a scalar or, from dataKind on, a message.
type kind uint8

const (
	int32Kind kind = iota
	int64Kind
	uint64Kind
	boolKind
	fixed64Kind
	doubleKind
	stringKind
	idKind // bytes, in hex in JSON

	dataKind
	dictionaryKind
	resourceProfilesKind
	resourceKind
	scopeProfilesKind
	scopeKind
	profileKind
	valueTypeKind
	sampleKind
	mappingKind
	locationKind
	lineKind
	functionKind
	linkKind
	stackKind
	attributeKind
	pairKind
	anyKind
	arrayKind
)

func (k kind) isMessage() bool { return k >= dataKind }

func (k kind) wireType() protowire.Type {
	switch {
	case k >= stringKind:
		return protowire.BytesType
	case k >= fixed64Kind:
		return protowire.Fixed64Type
	}
	return protowire.VarintType
}

// A field is one that this package reads. All others are carried along unread.
type field struct {
	name     string // in JSON
	kind     kind
	repeated bool
}

// schema has the fields of each message, by number.
var schema = [...][]field{
	dataKind: {dataResources: {"resourceProfiles", resourceProfilesKind, true}, dataDictionary: {"dictionary", dictionaryKind, false}},
	dictionaryKind: {
		mappingTable: {"mappingTable", mappingKind, true}, locationTable: {"locationTable", locationKind, true},
		functionTable: {"functionTable", functionKind, true}, linkTable: {"linkTable", linkKind, true},
		stringTable: {"stringTable", stringKind, true}, attributeTable: {"attributeTable", attributeKind, true},
		stackTable: {"stackTable", stackKind, true},
	},
	resourceProfilesKind: {resourceHeader: {"resource", resourceKind, false}, resourceScopes: {"scopeProfiles", scopeProfilesKind, true}},
	resourceKind:         {resourceAttributes: {"attributes", pairKind, true}},
	scopeProfilesKind:    {scopeHeader: {"scope", scopeKind, false}, scopeProfiles: {"profiles", profileKind, true}},
	scopeKind:            {scopeName: {"name", stringKind, false}, scopeAttributes: {"attributes", pairKind, true}},
	profileKind: {
		profileSampleType: {"sampleType", valueTypeKind, false}, profileSamples: {"samples", sampleKind, true},
		profileTime: {"timeUnixNano", fixed64Kind, false}, profileDuration: {"durationNano", uint64Kind, false},
		profilePeriodType: {"periodType", valueTypeKind, false}, profilePeriod: {"period", int64Kind, false},
		profileAttributes: {"attributeIndices", int32Kind, true},
	},
	valueTypeKind: {valueTypeName: {"typeStrindex", int32Kind, false}, valueTypeUnit: {"unitStrindex", int32Kind, false}},
	sampleKind: {
		sampleStack: {"stackIndex", int32Kind, false}, sampleAttributes: {"attributeIndices", int32Kind, true},
		sampleLink: {"linkIndex", int32Kind, false}, sampleValues: {"values", int64Kind, true},
		sampleTimestamps: {"timestampsUnixNano", fixed64Kind, true},
	},
	mappingKind: {
		mappingStart: {"memoryStart", uint64Kind, false}, mappingLimit: {"memoryLimit", uint64Kind, false},
		mappingOffset: {"fileOffset", uint64Kind, false}, mappingName: {"filenameStrindex", int32Kind, false},
		mappingAttributes: {"attributeIndices", int32Kind, true},
	},
	locationKind: {
		locationMapping: {"mappingIndex", int32Kind, false}, locationAddress: {"address", uint64Kind, false},
		locationLines: {"lines", lineKind, true}, locationAttributes: {"attributeIndices", int32Kind, true},
	},
	lineKind: {lineFunction: {"functionIndex", int32Kind, false}, lineNumber: {"line", int64Kind, false}, lineColumn: {"column", int64Kind, false}},
	functionKind: {
		functionName: {"nameStrindex", int32Kind, false}, functionSystemName: {"systemNameStrindex", int32Kind, false},
		functionFile: {"filenameStrindex", int32Kind, false}, functionStartLine: {"startLine", int64Kind, false},
	},
	linkKind:  {linkTrace: {"traceId", idKind, false}, linkSpan: {"spanId", idKind, false}},
	stackKind: {stackLocations: {"locationIndices", int32Kind, true}},
	attributeKind: {
		attributeKey: {"keyStrindex", int32Kind, false}, attributeValue: {"value", anyKind, false}, attributeUnit: {"unitStrindex", int32Kind, false},
	},
	pairKind: {pairKey: {"key", stringKind, false}, pairValue: {"value", anyKind, false}, pairKeyIndex: {"keyStrindex", int32Kind, false}},
	anyKind: {
		anyString: {"stringValue", stringKind, false}, anyBool: {"boolValue", boolKind, false}, anyInt: {"intValue", int64Kind, false},
		anyDouble: {"doubleValue", doubleKind, false}, anyArray: {"arrayValue", arrayKind, false},
		anyStringIndex: {"stringValueStrindex", int32Kind, false},
	},
	arrayKind: {arrayValues: {"values", anyKind, true}},
}

// field returns a message's field of this number, or nil.
func (k kind) field(number protowire.Number) *field {
	if fields := schema[k]; int(number) < len(fields) && fields[number].name != "" {
		return &fields[number]
	}
	return nil
}

// accepts reports whether a field may have a wire type. Repeated numbers may be packed or not.
func (f *field) accepts(t protowire.Type) bool {
	return t == f.kind.wireType() || f.repeated && t == protowire.BytesType
}

// maxDepth bounds the nesting of messages, which only arrays within arrays can drive up.
const maxDepth = 64

var errTooDeep = fmt.Errorf("values are nested more than %d deep", maxDepth)

// check returns what keeps data from being a message of this kind. The code that reads a checked message
// need not look at wire types.
func (k kind) check(data []byte, depth int) error {
	if depth > maxDepth {
		return errTooDeep
	}
	in := wire.Walk(data)
	for in.Next() {
		f := k.field(in.Number)
		var err error
		switch {
		case f == nil:
		case !f.accepts(in.Type):
			err = wire.ErrMalformed
		case f.kind.isMessage():
			err = f.kind.check(in.Bytes(), depth+1)
		case in.Type != f.kind.wireType() && !isPacked(in.Bytes(), f.kind):
			err = wire.ErrMalformed
		}
		if err != nil {
			return inField(f, err)
		}
	}
	return in.Err()
}

// inField says where an error lies.
func inField(f *field, err error) error {
	if f.kind == anyKind || f.kind == arrayKind { // these may repeat many times over
		return err
	}
	return fmt.Errorf("%s: %w", f.name, err)
}

func isPacked(data []byte, k kind) bool {
	if k == fixed64Kind {
		return len(data)%8 == 0
	}
	for len(data) > 0 {
		_, size := protowire.ConsumeVarint(data)
		if size < 0 {
			return false
		}
		data = data[size:]
	}
	return true
}
