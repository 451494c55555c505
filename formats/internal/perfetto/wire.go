package perfetto

import "google.golang.org/protobuf/encoding/protowire"

// fields walks the fields of an encoded message. It stops at the first that is malformed.
type fields struct {
	data []byte
	pos  int // past the current field

	number protowire.Number
	kind   protowire.Type
	value  uint64 // a number's value, or the length of bytes
}

func fieldsOf(data []byte) fields { return fields{data: data} }

func (f *fields) next() bool {
	data, pos := f.data, f.pos
	if pos+1 >= len(data) {
		return false
	}
	// Most tags and values are one byte, and not worth a call.
	tag, n := uint64(data[pos]), 1
	if tag >= 0x80 {
		if tag, n = protowire.ConsumeVarint(data[pos:]); n < 0 || pos+n == len(data) || tag>>3 > uint64(protowire.MaxValidNumber) {
			return false
		}
	}
	pos += n
	kind, value := protowire.Type(tag&7), uint64(data[pos])
	switch kind {
	case protowire.VarintType, protowire.BytesType:
		if n = 1; value >= 0x80 {
			value, n = protowire.ConsumeVarint(data[pos:])
		}
	case protowire.Fixed64Type:
		value, n = protowire.ConsumeFixed64(data[pos:])
	case protowire.Fixed32Type:
		var short uint32
		short, n = protowire.ConsumeFixed32(data[pos:])
		value = uint64(short)
	default:
		return false
	}
	if n < 0 || tag < 8 {
		return false
	}
	if pos += n; kind == protowire.BytesType {
		if value > uint64(len(data)-pos) {
			return false
		}
		pos += int(value)
	}
	f.pos, f.number, f.kind, f.value = pos, protowire.Number(tag>>3), kind, value
	return true
}

// whole reports, once next has returned false, whether the message was well formed.
func (f *fields) whole() bool { return f.pos == len(f.data) }

// bytes returns the current field's content, or nil if it is a number.
func (f *fields) bytes() []byte {
	if f.kind != protowire.BytesType {
		return nil
	}
	return f.data[f.pos-int(f.value) : f.pos]
}

// repeated returns the values of a repeated number, packed or not.
func repeated(values []uint64, data []byte, number protowire.Number) (_ []uint64, ok bool) {
	f := fieldsOf(data)
	for f.next() {
		if f.number != number {
			continue
		}
		if f.kind != protowire.BytesType {
			values = append(values, f.value)
		}
		for packed := f.bytes(); len(packed) > 0; {
			value, n := protowire.ConsumeVarint(packed)
			if n < 0 {
				return nil, false
			}
			values, packed = append(values, value), packed[n:]
		}
	}
	return values, f.whole()
}

// A record is a decoded message: the last value of each low-numbered field. Absent ones are zero.
type record struct {
	data    []byte
	values  [20]uint64
	ends    [20]uint32 // of bytes
	present uint32
	whole   bool
}

func recordOf(data []byte) (r record) {
	r.data = data
	f := fieldsOf(data)
	for f.next() {
		if int(f.number) < len(r.values) {
			r.present |= 1 << f.number
			if r.values[f.number], r.ends[f.number] = f.value, 0; f.kind == protowire.BytesType {
				r.ends[f.number] = uint32(f.pos)
			}
		}
	}
	r.whole = f.whole()
	return r
}

func (r *record) has(number int) bool    { return r.present&(1<<number) != 0 }
func (r *record) uint(number int) uint64 { return r.values[number] }
func (r *record) int(number int) int     { return int(int32(r.values[number])) }
func (r *record) text(number int) string { return string(r.bytes(number)) }

func (r *record) bytes(number int) []byte {
	end := uint64(r.ends[number])
	if end == 0 {
		return nil
	}
	return r.data[end-r.values[number] : end]
}

// A message is an encoded message, or a part of one, that grows field by field.
type message []byte

func (m message) uint(number protowire.Number, value uint64) message {
	return protowire.AppendVarint(protowire.AppendTag(m, number, protowire.VarintType), value)
}

// optional leaves out a zero.
func (m message) optional(number protowire.Number, value uint64) message {
	if value == 0 {
		return m
	}
	return m.uint(number, value)
}

func (m message) bytes(number protowire.Number, value []byte) message {
	return protowire.AppendBytes(protowire.AppendTag(m, number, protowire.BytesType), value)
}

func (m message) text(number protowire.Number, value string) message {
	return protowire.AppendString(protowire.AppendTag(m, number, protowire.BytesType), value)
}
