package inflate

import (
	"encoding/binary"
	"unsafe"
)

// The fast loops check one bound, once a round, and so keep this far from the buffers' ends.
const (
	inputMargin  = 32                 // a round's bits, and the word that is read beyond them
	outputMargin = 1 + maxLength + 64 // a literal, a match, and what copying in words writes beyond it
)

// decodeFast decodes until the output reaches goal, a buffer nears its end, or the next symbol is
// the end of the block or invalid. It consumes whole symbols only.
func (d *Decoder) decodeFast(goal int) {
	// No symbol takes more than two bytes for each that it yields.
	limit := min(goal, len(d.dst)-outputMargin, d.out+(len(d.src)-inputMargin-d.Consumed())/2)
	loop := decodePortable
	switch {
	case d.portable || !hasAssembly():
	case d.out < maxDistance:
		limit = min(limit, maxDistance)
	default:
		loop = decodeAssembly
	}
	if d.out < limit {
		d.position, d.out = loop(&d.tables, &d.src[0], d.position, &d.dst[0], d.out, limit)
	}
}

func decodePortable(t *tables, srcStart *byte, position uint64, dstStart *byte, out, limit int) (uint64, int) {
	src, dst := unsafe.Pointer(srcStart), unsafe.Pointer(dstStart)
	bits := load(src, int(position/8)) >> (position % 8)
	for out < limit {
		e := t.litlen[bits%(1<<litlenBits)]
		bits = load(src, int(position/8)) >> (position % 8)
		for range 2 {
			size := e.literalSize()
			*(*byte)(unsafe.Add(dst, out)) = e.literal()
			out += int(size+63) >> 6 // 1 for a literal and else 0, without a branch
			position += size
			bits >>= size
			e = t.litlen[bits%(1<<litlenBits)]
		}
		if e.literalSize() != 0 {
			*(*byte)(unsafe.Add(dst, out)) = e.literal()
			out++
			position += e.size()
			bits >>= e.size()
			continue
		}
		length := e.length()
		if e.kind() != 0 {
			bits = load(src, int(position/8)) >> (position % 8)
			e = t.litlenAt(bits)
			if e.kind() == stop || e.literalSize() != 0 {
				break
			}
			length = e.fullLength(bits)
		}
		next := position + e.size()
		far := t.distances[bits>>e.size()%(1<<distanceBits)]
		bits = load(src, int(next/8)) >> (next % 8)
		if far.kind() != 0 {
			far = t.distanceAt(bits)
			if far.kind() == stop {
				break
			}
		}
		distance := far.distance(bits)
		if distance > out {
			break
		}
		to := unsafe.Add(dst, out)
		from := unsafe.Add(to, -distance)
		out += length
		position = next + far.size()
		bits >>= far.size()
		store(to, 0, load(from, 0))
		store(to, 8, load(from, 8))
		if length > min(distance, 16) {
			// A word has as many right bytes as the distance, and the next overwrites the others.
			for i := 0; i < length; i += min(distance, 8) {
				store(to, i, load(from, i))
			}
		}
	}
	return position, out
}

func load(base unsafe.Pointer, offset int) uint64 {
	return binary.LittleEndian.Uint64((*[8]byte)(unsafe.Add(base, offset))[:])
}

func store(base unsafe.Pointer, offset int, word uint64) {
	binary.LittleEndian.PutUint64((*[8]byte)(unsafe.Add(base, offset))[:], word)
}
