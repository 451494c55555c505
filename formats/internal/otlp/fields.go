package otlp

import (
	"encoding/binary"
	"iter"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/profsym/profsym/formats/internal/wire"
)

// each yields the content of a message's length-delimited fields of one number.
func each(message []byte, number protowire.Number) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for in := wire.Walk(message); in.Next(); {
			if in.Number == number && in.Type == protowire.BytesType && !yield(in.Bytes()) {
				return
			}
		}
	}
}

// appendNumbers appends the values of a checked message's field, which may be packed or single.
func appendNumbers[N int32 | int64 | uint64](numbers []N, in *wire.Fields, k kind) []N {
	if in.Type != protowire.BytesType {
		return append(numbers, N(in.Value))
	}
	for packed := in.Bytes(); len(packed) > 0; {
		var value uint64
		size := 8
		if k == fixed64Kind {
			value = binary.LittleEndian.Uint64(packed)
		} else {
			value, size = protowire.ConsumeVarint(packed)
		}
		numbers = append(numbers, N(value))
		packed = packed[size:]
	}
	return numbers
}

// appendIndices appends all values of a checked message's repeated int32 field.
func appendIndices(indices []int32, message []byte, number protowire.Number) []int32 {
	for in := wire.Walk(message); in.Next(); {
		if in.Number == number {
			indices = appendNumbers(indices, &in, int32Kind)
		}
	}
	return indices
}

// appendPacked appends a repeated field of numbers, unless it is empty.
func appendPacked[N int32 | int64 | uint64](out wire.Message, number protowire.Number, k kind, numbers []N) wire.Message {
	if len(numbers) == 0 {
		return out
	}
	out, start := begin(out, number)
	for _, n := range numbers {
		out = appendNumber(out, k, uint64(n))
	}
	return end(out, start)
}

func appendNumber(out []byte, k kind, value uint64) []byte {
	if k.wireType() == protowire.Fixed64Type {
		return binary.LittleEndian.AppendUint64(out, value)
	}
	return binary.AppendUvarint(out, value)
}

// begin starts a length-delimited field whose length is not yet known. Append its content, and then call end.
func begin(out wire.Message, number protowire.Number) (_ wire.Message, start int) {
	out = out.Header(number, 0)
	return out, len(out)
}

func end(out wire.Message, start int) wire.Message {
	length := len(out) - start
	if more := protowire.SizeVarint(uint64(length)) - 1; more > 0 {
		out = append(out, make([]byte, more)...)
		copy(out[start+more:], out[start:])
	}
	binary.PutUvarint(out[start-1:], uint64(length))
	return out
}
