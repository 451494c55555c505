package perfdata

import (
	"cmp"
	"encoding/binary"
	"slices"
	"testing"

	"github.com/profsym/profsym/symbol"
)

func FuzzBPF(f *testing.F) {
	words := func(values ...uint32) []byte {
		data, _ := binary.Append(nil, binary.LittleEndian, values) // they have a fixed size
		return data
	}
	const program, types, names = 9, 3, "\x00probe.c\x00"
	fields := make([]uint32, 44)
	fields[progID/4], fields[progBTFID/4], fields[progLineRecordSize/4] = program, types, 16
	fields[progLineCount/4], fields[progAddressCount/4], fields[progLineAddresses/4] = 2, 2, 32
	programs := slices.Concat(words(1, 176, 48, progHasLines, 0), words(fields...), words(0, 1, 0, 7<<10, 4, 1, 0, 8<<10, 0x10, 0, 0x20, 0))
	// The BTF has one type, an integer.
	blob := slices.Concat(words(0x1eb9f, 24, 0, 16, 16, uint32(len(names))), words(1, 1<<24, 4, 32), []byte(names))
	linesOf := func(programs, blob []byte) []symbol.CodeLine {
		info := newInfo()
		info.readFeature(featureBPFPrograms, programs)
		info.readFeature(featureBTF, append(words(1, types, uint32(len(blob))), blob...))
		return info.BPFLines(program)
	}
	if lines := linesOf(programs, blob); len(lines) != 2 {
		f.Fatalf("the seed has the lines %v", lines)
	}
	f.Add(programs, blob)
	f.Fuzz(func(t *testing.T, programs, blob []byte) {
		lines := linesOf(programs, blob)
		if !slices.IsSortedFunc(lines, func(a, b symbol.CodeLine) int { return cmp.Compare(a.Address, b.Address) }) {
			t.Errorf("the lines are not sorted: %v", lines)
		}
	})
}
