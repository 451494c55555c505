package otlp

import (
	"errors"
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/profsym/profsym/formats/internal/wire"
)

// The layout of profiles has changed several times under one package name, and a message states no version.
// Read as today's, an old one would give wrong numbers.

// oldLayout is the refusal of a layout, by its versions.
type oldLayout string

func (versions oldLayout) Error() string {
	return fmt.Sprintf("it has the layout of OTLP %s; profsym reads that of OTLP 1.10 and later, which Collectors write from v0.148 on", string(versions))
}

// hasTablesAtTop reports whether a message has its tables beside its resources, where the dictionary now is.
func hasTablesAtTop(data []byte) bool {
	const oldLocationTable, oldStringTable = 3, 6
	top := wire.Decode(data)
	return top.Bytes(oldLocationTable) != nil && top.Bytes(oldStringTable) != nil
}

// checkLayout looks for the signs of old layouts in a protobuf message that has not been checked.
func (m *message) checkLayout() error {
	hasOldSamples := false
	for resource := range each(m.data, dataResources) {
		for scope := range each(resource, resourceScopes) {
			for profile := range each(scope, scopeProfiles) {
				if !m.hasDictionary {
					return errors.New("it has no dictionary: it is cut off, holds traces, metrics or logs, or has the layout of OTLP 1.5 or older")
				}
				for in := wire.Walk(profile); in.Next(); {
					isBytes := in.Type == protowire.BytesType
					switch {
					case in.Number == profileTime && isBytes: // location_indices, before there was a table of stacks
						return oldLayout("1.7")
					case in.Number == profileDroppedAttributes && isBytes, in.Number == profilePayloadFormat && !isBytes:
						return oldLayout("1.8") // its fields from 7 on were one higher
					case in.Number == profileSamples && !hasOldSamples:
						hasOldSamples = m.isOldSample(in.Bytes())
					}
				}
			}
		}
	}
	if hasOldSamples {
		return oldLayout("1.9 or 1.8")
	}
	return nil
}

// isOldSample reports whether a sample has its values in field 2, its attributes in 3 and its link in 4.
func (m *message) isOldSample(sample []byte) bool {
	var hasAttributes, hasWeight bool
	for in := wire.Walk(sample); in.Next(); {
		isBytes := in.Type == protowire.BytesType
		switch in.Number {
		case sampleAttributes:
			hasAttributes = true
		case sampleLink:
			if isBytes {
				return true
			}
		case sampleValues: // writers pack values, so a single number that names a link is one
			if !isBytes && hasAttributes && in.Value != 0 && in.Value < uint64(len(m.tables[linkTable])) {
				return true
			}
			hasWeight = true
		case sampleTimestamps:
			hasWeight = true
		}
	}
	return hasAttributes && !hasWeight
}
