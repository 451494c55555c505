package wire

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
)

// example joins the examples of protobuf's guide to the encoding: 1: 150, 2: "testing", and 6 packed as 3, 270, 86942.
const example = "\x08\x96\x01" + "\x12\x07testing" + "\x32\x06\x03\x8e\x02\x9e\xa7\x05"

func TestExample(t *testing.T) {
	written := Message{}.Uint(1, 150).Text(2, "testing").Optional(3, 0).Bytes(6, []byte("\x03\x8e\x02\x9e\xa7\x05"))
	if string(written) != example {
		t.Errorf("wrote %q", written)
	}
	r := Decode([]byte(example))
	if !r.Whole || r.Uint(1) != 150 || r.Text(2) != "testing" || r.Has(3) || r.Bytes(1) != nil {
		t.Errorf("decoded %+v", r)
	}
	values, whole := Repeated(nil, []byte(example+"\x30\x07"), 6)
	if !whole || !slices.Equal(values, []uint64{3, 270, 86942, 7}) {
		t.Errorf("packed and single values: %v, %v", values, whole)
	}
	if _, whole := Repeated(nil, []byte("\x32\x01\x8e"), 6); whole {
		t.Error("a cut-off packed value was accepted")
	}
}

func TestReadHeader(t *testing.T) {
	h, err := ReadHeader([]byte("\x12\x80\x01ab"))
	if err != nil || h != (Header{Number: 2, Type: protowire.BytesType, Value: 128, Size: 3}) {
		t.Errorf("got %+v, %v", h, err)
	}
	for data, cutOff := range map[string]bool{"": true, "\x12\x80": true, "\x09abc": true, "\x00\x00": false, "\x0b\x00": false} {
		if _, err := ReadHeader([]byte(data)); err == nil || errors.Is(err, io.ErrUnexpectedEOF) != cutOff {
			t.Errorf("%q: %v", data, err)
		}
	}
}

func FuzzWalkAgreesWithProtowire(f *testing.F) {
	for end := range len(example) + 1 {
		f.Add([]byte(example[:end]))
	}
	for _, other := range []string{"\x0dabcd\x09abcdefgh", "\x00\x00", "\x0b\x0c", "\x88\x80\x00\x80\x00", "\xf8\xff\xff\xff\x1f\x00"} {
		f.Add([]byte(other))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		fields := Walk(data)
		for rest := data; ; {
			number, wireType, size := protowire.ConsumeField(rest)
			valid := size > 0 && number.IsValid() && wireType != protowire.StartGroupType
			if fields.Next() != valid {
				t.Fatalf("at %q: want a field: %v", rest, valid)
			}
			if !valid {
				if fields.Whole() != (len(rest) == 0) {
					t.Fatalf("whole: %v, with %q left", fields.Whole(), rest)
				}
				return
			}
			if fields.Number != number || fields.Type != wireType || !bytes.Equal(fields.Raw(), rest[:size]) {
				t.Fatalf("at %q: got %+v", rest, fields)
			}
			rest = rest[size:]
		}
	})
}
