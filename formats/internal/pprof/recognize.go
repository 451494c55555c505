package pprof

import (
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/profsym/profsym/formats/internal/wire"
)

// Recognize reports whether a file that starts with head is one that Read reads.
func Recognize(head []byte) bool { return legacyForm(head) != notLegacy || isProto(head) }

// isProto tells profile.proto, which has no magic number, by fields that fit its schema.
// Two that do are proof enough, so that damage further on is reported as such.
func isProto(head []byte) bool {
	fitting, sawString := 0, false
	f := wire.Walk(head)
	for fitting < 2 && f.Next() {
		switch {
		case f.Number > profileLastField:
		case f.Number == profileString:
			if f.Type != protowire.BytesType || !sawString && len(f.Bytes()) > 0 {
				return false
			}
			sawString = true
			fitting++
		case f.Number < profileString || f.Number == profilePeriodType:
			if f.Type == protowire.BytesType && fits(f.Number, f.Bytes()) {
				fitting += min(1, len(f.Bytes()))
			} else if f.Type != protowire.BytesType || f.Number == profileSampleType {
				return false // a Perfetto trace also starts with field 1
			}
		case f.Type != protowire.VarintType && f.Number != profileComment:
			return false
		}
	}
	return fitting > 0 || startsLongSample(head[f.End():])
}

// fits reports whether a message has only the fields that its place in a Profile calls for.
func fits(place protowire.Number, message []byte) bool {
	last := [...]protowire.Number{
		profileSampleType: valueTypeUnit, profilePeriodType: valueTypeUnit, profileSample: sampleLabel,
		profileMapping: mappingHasInlineFrames, profileLocation: locationIsFolded, profileFunction: functionStartLine,
	}[place]
	f := wire.Walk(message)
	for f.Next() {
		nested := place == profileSample || place == profileLocation && f.Number == locationLine
		if f.Number > last || f.Type != protowire.VarintType && (f.Type != protowire.BytesType || !nested) {
			return false
		}
	}
	return f.Whole()
}

// startsLongSample recognizes a sample whose stack is longer than the head.
func startsLongSample(head []byte) bool {
	for _, want := range []protowire.Number{profileSample, sampleLocation} {
		h, err := wire.ReadHeader(head)
		if err != nil || h.Number != want || h.Type != protowire.BytesType {
			return false
		}
		head = head[h.Size:]
	}
	return true
}
