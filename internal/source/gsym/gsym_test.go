package gsym

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/profsym/profsym/internal/base/binread"
	"github.com/profsym/profsym/internal/base/spans"
	"github.com/profsym/profsym/internal/base/testenv"
	"github.com/profsym/profsym/symbol"
)

func pack(order binary.ByteOrder, fields ...any) (data []byte) {
	for _, field := range fields {
		data, _ = binary.Append(data, order, field) // all have a fixed size
	}
	return data
}

const version2ID = "an ID of more than twenty bytes"

// version2 is laid out as by LLVM's GsymCreatorV2, which no release that we can run has. It has a function at 0x401000,
// with a call inlined at 0x401004, and a symbol without a size at 0x401020.
func version2(order binary.ByteOrder) []byte {
	const outer, inner, bare, folder, name = uint64(1), uint64(7), uint64(13), uint64(18), uint64(25)
	chunk := func(kind uint32, body []byte) []byte { return pack(order, kind, uint32(len(body)), body) }
	function := pack(order, uint32(0x10), outer,
		chunk(9, []byte("new")),
		chunk(infoLineTable, []byte{0x7f, 2, 10, opFirstSpecial + 1, opAdvanceLine, 20, opAdvancePC, 4, opFirstSpecial + 4*2 + 0, opEndSequence}),
		chunk(infoInline, pack(order, []byte{1, 0, 0x10, 1}, outer, []byte{0, 0}, []byte{1, 4, 4, 0}, inner, []byte{1, 11}, []byte{0})),
		chunk(infoEndOfList, nil))
	parts := [][]byte{
		globalAddrOffsets:     pack(order, []uint16{0x1000, 0x1020}),
		globalAddrInfoOffsets: pack(order, []uint64{0, uint64(len(function))}),
		globalStringTable:     []byte("\x00outer\x00inner\x00bare\x00C:\\src\x00a.c\x00"),
		globalFileTable:       pack(order, uint32(2), []uint64{0, 0, folder, name}),
		globalFunctionInfo:    pack(order, function, uint32(0), bare, chunk(infoEndOfList, nil)),
		globalUUID:            []byte(version2ID),
		globalTypes:           []byte("of a later release"),
	}
	data := pack(order, uint32(0x4753594d), uint16(2), []byte{2, 0}, uint64(0x400000), uint32(2))
	at := 20 + 20*len(parts)
	for kind := 1; kind < len(parts); kind++ {
		data = pack(order, data, uint32(kind), uint64(at), uint64(len(parts[kind])))
		at += len(parts[kind])
	}
	return slices.Concat(data, make([]byte, 20), slices.Concat(parts...))
}

func spelled(t *testing.T, f *file, addresses ...uint64) (answers []string) {
	rows, err := f.Lookup(t.Context(), addresses)
	if err != nil {
		t.Fatal(err)
	}
	for i := range addresses {
		var frames []string
		for _, frame := range rows.AppendFrames(nil, i) {
			frames = append(frames, fmt.Sprintf("%s@%s:%d", frame.LinkageName, frame.File, frame.Line))
		}
		answers = append(answers, strings.Join(frames, " "))
	}
	return answers
}

func TestVersion2(t *testing.T) {
	for _, order := range []binary.ByteOrder{binary.LittleEndian, binary.BigEndian} {
		f := &file{}
		if err := f.read(version2(order)); err != nil || f.id != symbol.BuildIDOf([]byte(version2ID)) || !f.HasLines() {
			t.Fatalf("%v: %v, with the ID %s", order, err, f.id)
		}
		got := spelled(t, f, 0x400fff, 0x401000, 0x401004, 0x401007, 0x401008, 0x401010, 0x401020, 0x401021)
		want := []string{"", `outer@C:\src\a.c:10`, `inner@C:\src\a.c:30 outer@C:\src\a.c:11`, `inner@C:\src\a.c:29 outer@C:\src\a.c:11`, `outer@C:\src\a.c:29`, "", "bare@:0", ""}
		if !slices.Equal(got, want) {
			t.Errorf("%v:\n got %q\nwant %q", order, got, want)
		}
	}
}

func TestDamage(t *testing.T) {
	whole := testenv.Read(t, "gsym/x86_64/ledger.gsym")
	for want, data := range map[string][]byte{
		"not a GSYM file":   []byte("MODULE"),
		"header is cut off": whole[:10],
		"may be cut off":    whole[:100],
		"version 3":         slices.Concat(whole[:4], []byte{3}, whole[5:]),
		"have 9 bytes":      slices.Concat(whole[:6], []byte{9}, whole[7:]),
	} {
		if err := new(file).read(data); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the error is %v, want %q", err, want)
		}
	}
	f := &file{}
	if err := f.read(whole[:len(whole)-10]); err != nil {
		t.Fatal(err)
	}
	addresses, _ := testenv.Expected(t, "gsym/x86_64/expected.tsv")
	if got := spelled(t, f, addresses...); got[0] == "" || got[len(got)-1] != "" || len(f.Attempts()) != 1 {
		t.Errorf("without the end of its last function, the file gives %q, %q and %v", got[0], got[len(got)-1], f.Attempts())
	}
}

func TestCallsPastTheLimitsAreDamage(t *testing.T) {
	call := func(hasChildren byte) []byte { return []byte{1, 0, 0x10, hasChildren, 0, 0, 0, 0, 1, 1} }
	for name, records := range map[string][]byte{
		"nested":      slices.Concat(bytes.Repeat(call(1), 2*maxInlineDepth), make([]byte, 2*maxInlineDepth)),
		"overlapping": slices.Concat(call(1), bytes.Repeat(call(0), 2*maxInlineDepth), []byte{0}),
	} {
		walk := inlineWalk{tables: &tables{offsetSize: 4}, c: binread.New(records, false), addresses: []uint64{4}, innermost: []int{noCall}}
		walk.record(0, noCall, 0)
		if !walk.c.Failed() {
			t.Errorf("the %s calls were read", name)
		}
	}
}

func FuzzGSYM(f *testing.F) {
	f.Add(version2(binary.LittleEndian), uint64(0x401004))
	f.Add(testenv.Read(f, "gsym/x86_64/ledger.gsym"), uint64(0x1394))
	f.Add(testenv.Read(f, "gsym/s390x/ledger.gsym"), uint64(0x1394))
	f.Fuzz(func(t *testing.T, data []byte, address uint64) {
		identify("", data)
		gsym := &file{}
		if gsym.read(data) != nil {
			return
		}
		addresses := []uint64{address, 1<<64 - 1}
		for i := range min(gsym.count, 8) {
			placed, _ := gsym.LinkAddress(&symbol.Mapping{Space: symbol.Space(i), Limit: 0x2000}, address)
			addresses = append(addresses, placed, gsym.start(i), gsym.start(i)+5, gsym.start(i)+36)
		}
		for _, answer := range spelled(t, gsym, spans.Sort(addresses)...) {
			if len(answer) > (maxInlineDepth+2)*(3*len(data)+20) {
				t.Errorf("an answer has %d bytes", len(answer))
			}
		}
	})
}
