package userspace_test

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/profsym/profsym/internal/base/testenv"
	"github.com/profsym/profsym/search"
	"github.com/profsym/profsym/symbol"
	"github.com/profsym/profsym/userspace"
)

func u32(n uint32) []byte { return binary.LittleEndian.AppendUint32(nil, n) }

// counted puts the length before a unit or a table.
func counted(parts ...[]byte) []byte {
	content := slices.Concat(parts...)
	return append(u32(uint32(len(content))), content...)
}

// Damaged DWARF costs its lines and a line in the report. The symbols' names remain.
func TestAbsurdDWARF(t *testing.T) {
	const lowPC, highPC, stmtList, origin, sibling, location = 0x11, 0x12, 0x10, 0x31, 0x01, 0x02
	const addr, data4, ref4, offset, block = 0x01, 0x06, 0x13, 0x17, 0x09
	const compileUnit, function, reference, inlined, structure, variable = 1, 2, 3, 4, 5, 6
	abbreviations := []byte{
		compileUnit, 0x11, 1, lowPC, addr, highPC, data4, stmtList, offset, 0, 0,
		function, 0x2e, 1, lowPC, addr, highPC, data4, origin, ref4, 0, 0,
		reference, 0x2e, 0, origin, ref4, 0, 0,
		inlined, 0x1d, 1, lowPC, addr, highPC, data4, 0, 0,
		structure, 0x13, 1, sibling, ref4, 0, 0,
		variable, 0x34, 0, location, block, 0, 0,
		0,
	}
	text := testenv.ELF(t, whole.read(t, "orchard")).Section(".text")
	code := slices.Concat(binary.LittleEndian.AppendUint64(nil, text.Addr), u32(uint32(text.Size)))
	unit := func(entries ...[]byte) []byte {
		return counted([]byte{4, 0}, u32(0), []byte{8, compileUnit}, code, u32(0), slices.Concat(entries...))
	}
	const root, first = 11, 28 // the offsets of the unit's entry and of its first child
	huge := binary.AppendUvarint(nil, 1<<62)
	lineTable := func(version5 ...[]byte) []byte {
		return counted([]byte{5, 0, 8, 0}, counted([]byte{1, 1, 1, 0xfb, 14, 1}, slices.Concat(version5...)))
	}
	sound := unit([]byte{function}, code, u32(root), []byte{0})
	for name, c := range map[string]struct {
		info, line []byte
		want       string
	}{
		"its own origin":        {info: unit([]byte{function}, code, u32(first), []byte{0}), want: "circle"},
		"a ring of origins":     {info: unit([]byte{reference}, u32(first+5), []byte{reference}, u32(first), []byte{function}, code, u32(first), []byte{0}), want: "circle"},
		"an origin far outside": {info: unit([]byte{function}, code, u32(1<<31), []byte{0})},
		"a sibling behind":      {info: unit([]byte{structure}, u32(first), []byte{0})},
		"endless inlining":      {info: unit([]byte{function}, code, u32(root), bytes.Repeat(append([]byte{inlined}, code...), 100_000)), want: "nested"},
		"a huge block":          {info: unit([]byte{variable}, huge, []byte{0})},
		"a huge unit":           {info: slices.Concat(u32(1<<32-1), bytes.Repeat([]byte{0xff}, 8), sound[4:])},
		"countless folders":     {info: sound, line: lineTable([]byte{1, 1, 8}, huge)},
		"countless empty files": {info: sound, line: lineTable([]byte{0, 0, 0}, huge)},
	} {
		t.Run(name, func(t *testing.T) {
			data := testenv.WithSection(t, whole.read(t, "orchard"), ".debug_abbrev", abbreviations)
			data = testenv.WithSection(t, testenv.WithSection(t, data, ".debug_info", c.info), ".debug_aranges", nil)
			if c.line != nil {
				data = testenv.WithSection(t, data, ".debug_line", c.line)
			}
			b := open(t, filepath.Join(files{"orchard": data}.write(t), "orchard"), search.Options{})
			checkFrames(t, b, namesOnly)
			if a := wantAttempt(t, b.Attempts(), "orchard", symbol.ParseError); !strings.Contains(a.Detail, c.want) {
				t.Errorf("the cause is %q, want %q", a.Detail, c.want)
			}
		})
	}
}

func TestDamagedDWARFDoesNotHideASoundCopy(t *testing.T) {
	sound := whole.read(t, "orchard")
	folders := []string{
		files{"orchard": testenv.WithSection(t, sound, ".debug_abbrev", []byte{0})}.write(t), files{"orchard.debug": sound}.write(t),
	}
	for _, id := range []symbol.BuildID{whole.buildID(t), ""} {
		result := symbolize(t, search.Options{SymbolPaths: folders}, whole.request(t, id))
		whole.compare(t, result.Frames)
		wantAttempt(t, result.Attempts, "orchard", symbol.ParseError)
		namesOnly.compare(t, symbolize(t, search.Options{SymbolPaths: folders[:1]}, whole.request(t, id)).Frames)
	}
}

func TestCompressedSectionsAreBounded(t *testing.T) {
	for _, f := range []form{"zlib", "zlib-gnu", "zstd"} {
		b := open(t, f.program(), search.Options{MaxDecompressed: 100})
		checkFrames(t, b, namesOnly)
		if a := wantAttempt(t, b.Attempts(), "orchard", symbol.ParseError); !strings.Contains(a.Detail, "--max-decompressed") {
			t.Errorf("%s: %+v", f, a)
		}
	}
}

func TestMutatedFiles(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for _, f := range allForms(t) {
		program, addresses, original := f.copy(t), someAddresses(t, f), f.read(t, "orchard")
		for range 10 {
			data := slices.Clone(original)
			for range 1 << random.IntN(6) {
				data[random.IntN(len(data))] = []byte{0, 0xff, 0x80, byte(random.Uint32())}[random.IntN(4)]
			}
			testenv.Write(t, program, data)
			exercise(t, search.Options{Sysroot: filepath.Dir(program)}, userspace.Target{Path: program}, addresses)
		}
	}
}
