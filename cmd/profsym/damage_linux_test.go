package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"debug/elf"
	"encoding/binary"
	"io"
	"math/rand/v2"
	"regexp"
	"slices"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
)

// A vandal damages files. It knows enough of their structure to get past checksums and to hit what matters.
type vandal struct{ *rand.Rand }

func pick[T any](v vandal, among ...T) T { return among[v.IntN(len(among))] }

// damage returns a changed copy of a file.
func (v vandal) damage(data []byte) []byte {
	data = slices.Clone(data)
	switch chance := v.IntN(12); {
	case len(data) == 0:
		return []byte{byte(v.Uint32())}
	case chance == 0:
		return data[:v.IntN(pick(v, len(data), len(data), min(len(data), 128)))]
	case chance == 1:
		return v.splice(data)
	case chance == 2: // whatever its kind
	case bytes.HasPrefix(data, []byte("\x1f\x8b")):
		if r, err := gzip.NewReader(bytes.NewReader(data)); err == nil {
			plain, _ := io.ReadAll(r) // what there is of it
			return gzipped(v.damage(plain))
		}
	case len(data) > 512 && string(data[257:262]) == "ustar":
		return v.inArchive(data)
	case bytes.HasPrefix(data, []byte(elf.ELFMAG)):
		v.overwrite(pick(v, partsOfELF(data)...))
		return data
	case bytes.HasPrefix(data, []byte("PERFILE2")):
		v.overwrite(v.partOfCapture(data))
		return data
	case len(fieldsOf(data)) > 3:
		return v.inMessage(data)
	case utf8.Valid(data) && !bytes.Contains(data, []byte{0}):
		return v.inText(data)
	}
	v.overwrite(pick(v, data, data, data[:min(len(data), 256)], data[:min(len(data), 2048)], data[max(0, len(data)-256):]))
	return data
}

func gzipped(plain []byte) []byte {
	var packed bytes.Buffer
	w, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed) // neither the level nor a buffer can fail
	_, _ = w.Write(plain)
	_ = w.Close()
	return packed.Bytes()
}

// number returns a value that a count, a length or an offset should not have.
func (v vandal) number(old uint64) uint64 {
	power := uint64(1) << pick(v, 7, 8, 15, 16, 24, 28, 30, 31, 32, 40, 61, 62, 63, v.IntN(64))
	return pick(v, 0, 1, ^uint64(0), -v.Uint64N(64), v.Uint64N(64), power, power-1, old^power, old+1, old-1, old+8, old-8, old*2, old/2, -old, v.Uint64())
}

// overwrite changes a few aligned numbers, more often near the start, where headers are.
func (v vandal) overwrite(part []byte) {
	for range pick(v, 1, 1, 2, 3, 8) {
		width := pick(v, 1, 1, 2, 4, 4, 8, 8)
		if len(part) < width {
			continue
		}
		field := part[v.IntN(pick(v, len(part), len(part), min(len(part), 48))/width)*width:][:width]
		var word [8]byte
		copy(word[:], field)
		copy(field, binary.LittleEndian.AppendUint64(nil, v.number(binary.LittleEndian.Uint64(word[:]))))
		if v.IntN(8) == 0 {
			slices.Reverse(field)
		}
	}
}

// splice drops, repeats, clears or moves a piece.
func (v vandal) splice(data []byte) []byte {
	from := v.IntN(len(data))
	to := min(len(data), from+1+v.IntN(pick(v, 8, 64, 4096)))
	switch v.IntN(4) {
	case 0:
		return slices.Delete(data, from, to)
	case 1:
		return slices.Concat(data[:to], bytes.Repeat(data[from:to], pick(v, 1, 2, 100)), data[to:])
	case 2:
		copy(data[from:to], bytes.Repeat([]byte{pick[byte](v, 0, 0x80, 0xff)}, to-from))
	default:
		copy(data[v.IntN(len(data)):], data[from:to])
	}
	return data
}

// partsOfELF returns the header, the tables of segments and sections, and each section: the unloaded ones and the tables thrice.
func partsOfELF(data []byte) [][]byte {
	file, err := elf.NewFile(bytes.NewReader(data))
	if err != nil {
		return [][]byte{data}
	}
	size := uint64(len(data))
	table := data[max(0, len(data)-64*len(file.Sections)):]
	parts := [][]byte{data[:52], data[52:min(len(data), 64+56*len(file.Progs))], table, table, table, table, table}
	for _, s := range file.Sections {
		if s.Type == elf.SHT_NOBITS || s.FileSize == 0 || s.Offset > size || s.FileSize > size-s.Offset {
			continue
		}
		part := data[s.Offset:][:s.FileSize]
		if parts = append(parts, part); s.Flags&elf.SHF_ALLOC == 0 || slices.Contains([]string{".gopclntab", ".eh_frame", ".eh_frame_hdr"}, s.Name) {
			parts = append(parts, part, part, part)
		}
	}
	return parts
}

// partOfCapture returns the header and events, the features, or one record, of any type with the same chance.
func (v vandal) partOfCapture(data []byte) []byte {
	if len(data) < 104 {
		return data
	}
	size := uint64(len(data))
	start, end := uint64(16), size
	if le := binary.LittleEndian; le.Uint64(data[8:]) != start {
		start = min(le.Uint64(data[40:]), size)
		end = start + min(le.Uint64(data[48:]), size-start)
	}
	kinds, place := [][][]byte{{data[:start]}, {data[:start]}, {data[end:]}, {data[end:min(size, end+400)]}}, map[byte]int{}
	for rest := data[start:end]; len(rest) >= 8; {
		length := min(len(rest), max(8, int(binary.LittleEndian.Uint16(rest[6:]))))
		if place[rest[0]] == 0 {
			place[rest[0]], kinds = len(kinds), append(kinds, nil)
		}
		kinds[place[rest[0]]], rest = append(kinds[place[rest[0]]], rest[:length]), rest[length:]
	}
	return pick(v, pick(v, kinds...)...)
}

// fieldsOf splits a protobuf message, or returns nil if it is none.
func fieldsOf(message []byte) (fields [][]byte) {
	for len(message) > 0 {
		_, _, size := protowire.ConsumeField(message)
		if size < 0 {
			return nil
		}
		fields, message = append(fields, message[:size]), message[size:]
	}
	return fields
}

// inMessage changes one field at any depth, and keeps the lengths around it right.
func (v vandal) inMessage(message []byte) []byte {
	fields := fieldsOf(message)
	if len(fields) == 0 {
		return v.damage(message)
	}
	at := v.IntN(pick(v, len(fields), min(len(fields), 8)))
	number, kind, size := protowire.ConsumeTag(fields[at])
	tag, value := slices.Clone(fields[at][:size]), fields[at][size:]
	switch {
	case v.IntN(10) == 0:
		fields[at] = bytes.Repeat(pick(v, fields[at], pick(v, fields...)), pick(v, 0, 2, 20))
	case v.IntN(20) == 0:
		fields[at] = append(protowire.AppendTag(nil, pick(v, number+1, 1+protowire.Number(v.IntN(16))), kind), value...)
	case kind == protowire.BytesType:
		inner, _ := protowire.ConsumeBytes(value)
		fields[at] = protowire.AppendBytes(tag, v.inMessage(inner))
	case kind == protowire.VarintType:
		old, _ := protowire.ConsumeVarint(value)
		fields[at] = protowire.AppendVarint(tag, v.number(old))
	default:
		v.overwrite(value)
	}
	return slices.Concat(fields...)
}

var words = regexp.MustCompile(`\w+`)

// inText replaces a few words and lines.
func (v vandal) inText(text []byte) []byte {
	for range pick(v, 1, 1, 2, 6) {
		lines := bytes.SplitAfter(text, []byte("\n"))
		at := v.IntN(pick(v, len(lines), min(len(lines), 3)))
		if found := words.FindAllIndex(lines[at], -1); len(found) > 0 && v.IntN(4) > 0 {
			word := pick(v, found...)
			other := pick(v, "", "0", "1", "-1", "2147483648", "4294967295", "9223372036854775807", "9223372036854775808", "99999999999999999999",
				"ffffffffffffffff", "0xffffffffffffffff", "0x0", "7fffffffffffffff", "NaN", "\x1b[", "\x00", "\xff", "../..", "\n", "(", `"`)
			lines[at] = slices.Concat(lines[at][:word[0]], []byte(other), lines[at][word[1]:])
		} else {
			lines[at] = bytes.Repeat(pick(v, lines...), pick(v, 0, 1, 2, 200))
		}
		text = slices.Concat(lines...)
	}
	return text
}

// inArchive damages, renames or drops members of a tar archive.
func (v vandal) inArchive(data []byte) []byte {
	var out bytes.Buffer
	r, w := tar.NewReader(bytes.NewReader(data)), tar.NewWriter(&out)
	for {
		header, err := r.Next()
		if err != nil {
			_ = w.Close() // a broken archive serves as well
			return out.Bytes()
		}
		content, _ := io.ReadAll(r)
		switch v.IntN(20) {
		case 0:
			continue
		case 1:
			header.Name = string(v.inText([]byte(header.Name)))
		case 2, 3, 4, 5, 6, 7, 8:
			content = v.damage(content)
		}
		header.Size = int64(len(content))
		if w.WriteHeader(header) == nil {
			_, _ = w.Write(content)
		}
	}
}
