package wire

import "google.golang.org/protobuf/encoding/protowire"

// A Record is a decoded message: the last value of each field numbered below 20. Absent ones are zero.
type Record struct {
	Data  []byte // the encoded message, which must be shorter than 4 GiB
	Whole bool   // it is well formed

	values  [20]uint64
	ends    [20]uint32 // of length-delimited fields
	present uint32
}

// Decode decodes a message up to its first malformed field.
func Decode(message []byte) (r Record) {
	r.Data = message
	f := Walk(message)
	for f.Next() {
		if int(f.Number) >= len(r.values) {
			continue
		}
		r.present |= 1 << f.Number
		r.values[f.Number] = f.Value
		r.ends[f.Number] = 0
		if f.Type == protowire.BytesType {
			r.ends[f.Number] = uint32(f.end)
		}
	}
	r.Whole = f.Whole()
	return r
}

// Has reports whether a field is present.
func (r *Record) Has(number int) bool { return r.present&(1<<number) != 0 }

// Uint returns a numeric field.
func (r *Record) Uint(number int) uint64 { return r.values[number] }

// Int returns a field of the type int32.
func (r *Record) Int(number int) int { return int(int32(r.values[number])) }

// Text returns a copy of a string field.
func (r *Record) Text(number int) string { return string(r.Bytes(number)) }

// Bytes returns the content of a length-delimited field.
func (r *Record) Bytes(number int) []byte {
	end := uint64(r.ends[number])
	if end == 0 {
		return nil
	}
	return r.Data[end-r.values[number] : end]
}
