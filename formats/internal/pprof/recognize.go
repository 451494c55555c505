package pprof

import (
	"google.golang.org/protobuf/encoding/protowire"
)

// Recognize reports whether a file that starts with head is one that Read reads.
func Recognize(head []byte) bool { return legacyForm(head) != notLegacy || isProto(head) }

// isProto tells profile.proto, which has no magic number, by fields that fit its schema.
// Two that do are proof enough, so that damage further on is reported as such.
func isProto(head []byte) bool {
	fitting, sawString := 0, false
	f := fields{rest: head}
	for fitting < 2 && f.next() {
		switch {
		case f.number > profileLastField:
		case f.number == profileString:
			if f.kind != protowire.BytesType || !sawString && len(f.payload) > 0 {
				return false
			}
			sawString = true
			fitting++
		case f.number < profileString || f.number == profilePeriodType:
			if f.kind == protowire.BytesType && fits(f.number, f.payload) {
				fitting += min(1, len(f.payload))
			} else if f.kind != protowire.BytesType || f.number == profileSampleType {
				return false // a Perfetto trace also starts with field 1
			}
		case f.kind != protowire.VarintType && f.number != profileComment:
			return false
		}
	}
	return fitting > 0 || f.err != nil && startsLongSample(f.rest)
}

// fits reports whether a message has only the fields that its place in a Profile calls for.
func fits(place protowire.Number, message []byte) bool {
	last := [...]protowire.Number{
		profileSampleType: valueTypeUnit, profilePeriodType: valueTypeUnit, profileSample: sampleLabel,
		profileMapping: mappingHasInlineFrames, profileLocation: locationIsFolded, profileFunction: functionStartLine,
	}[place]
	f := fields{rest: message}
	for f.next() {
		nested := place == profileSample || place == profileLocation && f.number == locationLine
		if f.number > last || f.kind != protowire.VarintType && (f.kind != protowire.BytesType || !nested) {
			return false
		}
	}
	return f.err == nil
}

// startsLongSample recognizes a sample whose stack is longer than the head.
func startsLongSample(head []byte) bool {
	for _, want := range []protowire.Number{profileSample, sampleLocation} {
		number, kind, tagSize := protowire.ConsumeTag(head)
		if number != want || kind != protowire.BytesType {
			return false
		}
		_, size := protowire.ConsumeVarint(head[tagSize:])
		if size < 0 {
			return false
		}
		head = head[tagSize+size:]
	}
	return true
}
