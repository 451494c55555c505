package otlp

import (
	"bytes"
	"encoding/binary"
	"io"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/profsym/profsym/formats/internal/wire"
	"github.com/profsym/profsym/internal/base/compression"
	"github.com/profsym/profsym/internal/base/text"
)

// A framing is how a file separates its messages.
type framing uint8

const (
	notOTLP        framing = iota
	bare                   // one protobuf message
	lengthPrefixed         // each message follows its length, and is protobuf or JSON, perhaps in a zstd frame
	jsonLines
)

const lengthSize = 4

// Recognize reports whether a file that begins with head is OTLP, of any layout, so that Read can name an old one.
func Recognize(head []byte) bool { return framingOf(head) != notOTLP }

func framingOf(head []byte) framing {
	asText, _ := io.ReadAll(text.Reader(bytes.NewReader(head))) // it may end inside a character
	switch {
	case beginsJSON(asText):
		return jsonLines
	case beginsProtobuf(head):
		return bare
	}
	for len(head) > lengthSize {
		length := binary.BigEndian.Uint32(head)
		head = head[lengthSize:]
		if length == 0 {
			continue
		}
		first := head[:min(uint32(len(head)), length)]
		if length <= maxMessage && (compression.Detect(first) == compression.Zstd || beginsProtobuf(first) || beginsJSON(first)) {
			return lengthPrefixed
		}
		break
	}
	return notOTLP
}

// beginsJSON goes by the first key. One file may hold several signals, so those of the others count too.
func beginsJSON(head []byte) bool {
	opening, rest, _ := bytes.Cut(head, []byte(`"`))
	key, _, _ := bytes.Cut(rest, []byte(`"`))
	if !bytes.HasSuffix(bytes.TrimSpace(opening), []byte("{")) || len(bytes.Trim(opening, "{} \t\r\n")) > 0 {
		return false
	}
	switch string(key) {
	case "resourceProfiles", "resource_profiles", "resourceSpans", "resourceMetrics", "resourceLogs":
		return true
	case "dictionary": // other JSON may begin so too
		return bytes.Contains(rest, []byte(`Table"`)) || bytes.Contains(rest, []byte(`_table"`))
	}
	return false
}

// beginsProtobuf tells a ProfilesData, which has no magic number, by fields that fit its schema.
// A pprof profile and a Perfetto trace may start with the same byte, but have numbers where this has messages.
func beginsProtobuf(head []byte) bool {
	const fewest = 3
	var e evidence
	return e.add(dataKind, head, false, 0) && e.fitting >= fewest
}

// evidence counts the fields that fit the schema.
type evidence struct{ fitting int }

// add looks at a message, of which data may be only the start, and reports whether nothing speaks against its kind.
// It stops once it is sure, so that damage further on is reported as such.
func (e *evidence) add(k kind, data []byte, isWhole bool, depth int) bool {
	const enough = 12
	for isFirst := true; len(data) > 0 && e.fitting < enough; isFirst = false {
		h, err := wire.ReadHeader(data)
		if err != nil {
			return !isWhole && len(data) < 2*binary.MaxVarintLen64
		}
		data = data[h.Size:]
		var content []byte
		if h.Type == protowire.BytesType {
			content = data[:min(h.Value, uint64(len(data)))]
			data = data[len(content):]
		}
		hasAll := h.Type != protowire.BytesType || uint64(len(content)) == h.Value
		f := k.field(h.Number)
		switch {
		case isWhole && !hasAll:
			return false
		case f == nil && isFirst && depth < 2:
			return false
		case f == nil:
			continue
		case k == profileKind: // the layouts agree only in that it starts with a length-delimited field
			return h.Number != profileSampleType || h.Type == protowire.BytesType
		case !f.accepts(h.Type):
			return false
		}
		if depth > 0 {
			e.fitting++
		}
		if f.kind.isMessage() && !e.add(f.kind, content, hasAll, depth+1) {
			return false
		}
	}
	return true
}
