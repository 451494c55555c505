package pdb

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/profsym/profsym/internal/base/spans"
	"github.com/profsym/profsym/internal/base/testenv"
	"github.com/profsym/profsym/symbol"
)

// byMSVC has two modules. The first has inlined a constructor of the second, and into that a function of its own.
func byMSVC() builder {
	const shopCC, cartH, otherModule = 1, 9, 16 // in /names
	const constructor, helper, imported = 0x1000, 0x1002, uint32(importFlag | 1)
	longScope := strings.Repeat("n", 600) // so that a record spans blocks
	checksums := subsection(debugFileChecksums, shopCC, 0, cartH, 0)
	return builder{
		names: "\x00shop.cc\x00cart.h\x00C:\\CART.OBJ\x00",
		types: record(leafClass, [16]byte{}, uint16(0x8002), uint16(40000), "shop::Cart<a::b>"),
		ids:   pack(record(leafMFuncID, 0x1000, 0, "{ctor}"), record(leafStringID, 0, longScope), record(leafFuncID, 0x1001, 0, "helper")),
		modules: []builtModule{{
			name: `c:\shop.obj`, size: 0x100,
			scopes: []scope{
				procedure("checkout", 0x10, 0x40, scope{
					record(symInlineSite2, 0, 0, imported, 3, []byte{
						opChangeCodeOffset, 0x08, opChangeLineOffset, 2 << 1, opChangeCodeLengthAndCodeOffset, 4, 4,
						opChangeFile, 0, opChangeLineOffset, 1<<1 | 1, opChangeCodeLengthAndCodeOffset, 2, 0x10,
					}),
					[]scope{{record: record(symInlineSite, 0, 0, helper, []byte{opChangeCodeLengthAndCodeOffset, 2, 0x0e})}},
				}),
				{record: record(symSepCode, 0, 0, 0x10, 0, 0x80, 0x10, code, code)},
				{record: record(symThunk32, 0, 0, 0, 0xa0, code, uint16(6), uint8(0), "Sleep")},
			},
			others: record(symTrampoline, uint16(0), uint16(5), 0, 0x100, code, code),
			c13: pack(
				subsection(debugLines, 0x10, code, uint16(0), 0x40, 0, 3, 36, 0, 10, 8, 11, 0x30, 0xfeefee),
				subsection(debugLines, 0x80, code, uint16(1), 0x10, 0, 1, 24, 0, 14, uint16(5), uint16(0)),
				subsection(debugInlineeLines, 0, imported, 8, 20, helper, 0, 3),
				subsection(debugCrossScopeImports, otherModule, 2, uint32(importFlag|0x1003), uint32(importFlag|0x1007)),
				checksums),
		}, {
			name: `c:\cart.obj`, offset: 0x100, size: 0x20,
			scopes: []scope{procedure("@pay@8", 0x100, 0x20)},
			c13:    subsection(debugCrossScopeExports, uint32(importFlag|0x1003), helper, uint32(importFlag|0x1007), constructor),
		}},
	}
}

func expectAnswers(t *testing.T, b builder, want map[uint64]string) {
	t.Helper()
	f := &file{}
	if err := f.read(b.bytes()); err != nil {
		t.Fatal(err)
	}
	addresses := slices.Sorted(maps.Keys(want))
	rows, err := f.Lookup(t.Context(), addresses)
	if err != nil || f.Attempts() != nil {
		t.Fatal(err, f.Attempts())
	}
	for i, address := range addresses {
		var got []string
		for _, frame := range rows.AppendFrames(nil, i) {
			got = append(got, fmt.Sprintf("%s %s:%d:%d", strings.TrimLeft(frame.LinkageName, "n"), frame.File, frame.Line, frame.Column))
		}
		if got := strings.Join(got, ", "); got != want[address] {
			t.Errorf("%#x is %q, want %q", address, got, want[address])
		}
	}
}

func TestWhatOnlyMSVCWrites(t *testing.T) {
	expectAnswers(t, byMSVC(), map[uint64]string{
		0x1004: "pay@thunk :0:0",
		0x1005: "",
		0x1010: "checkout shop.cc:10:0",
		0x1018: "shop::Cart<a::b>::Cart<a::b> cart.h:20:0, checkout shop.cc:11:0",
		0x101c: "shop::Cart<a::b>::Cart<a::b> cart.h:22:0, checkout shop.cc:11:0",
		0x101f: "::helper shop.cc:3:0, shop::Cart<a::b>::Cart<a::b> cart.h:22:0, checkout shop.cc:11:0",
		0x1020: "checkout shop.cc:11:0",
		0x102d: "shop::Cart<a::b>::Cart<a::b> shop.cc:21:0, checkout shop.cc:11:0",
		0x104f: "checkout shop.cc:0:0",
		0x1050: "",
		0x1084: "checkout shop.cc:14:5",
		0x10a5: "Sleep :0:0",
		0x1100: "pay :0:0",
	})
}

func TestReorderedImage(t *testing.T) {
	b := byMSVC()
	b.omap = pack(0x1000, 0x1100, 0x1020, 0, 0x1030, 0x1010, 0x1038, 0)
	expectAnswers(t, b, map[uint64]string{0xfff: "", 0x1010: "pay :0:0", 0x1020: "", 0x1037: "checkout shop.cc:10:0", 0x1100: ""})
}

// stripped has a public that is a section of its own, and then three that share one with static functions.
func stripped(isI386 bool) builder {
	b := builder{
		modules:  []builtModule{{size: 0x20, isCOMDAT: true}, {offset: 0x40, size: 0xc0}},
		publics:  []builtPublic{{"alone", 0}, {"first", 0x40}, {"second", 0x80}, {"unsized", 0xc0}},
		isI386:   isI386,
		optional: map[int][]byte{exceptionTable: pack(1, 32, 24, [20]byte{}, 0x1040, 0x1050, 0, 0x1080, 0x1088, 0)},
	}
	if isI386 {
		b.optional = map[int][]byte{frameData: pack(0x1040, 0x10, [24]byte{}, 0x1041, 0x0f, [24]byte{}), fpoData: pack(0x1080, 8, 0, 0)}
	}
	return b
}

func TestPublicsWithoutTheImage(t *testing.T) {
	for _, isI386 := range []bool{false, true} {
		expectAnswers(t, stripped(isI386), map[uint64]string{
			0x101f: "alone :0:0", 0x1020: "",
			0x104f: "first :0:0", 0x1050: "",
			0x1087: "second :0:0", 0x1088: "",
			0x10c0: "unsized :0:0", 0x10c1: "",
		})
	}
}

func TestAgeIsTheLinkers(t *testing.T) {
	id, err := ReadID(testenv.Write(t, filepath.Join(t.TempDir(), "shop.pdb"), byMSVC().bytes()))
	if want := symbol.BuildIDOf([]byte("32105476" + "89abcdef" + "\x00\x00\x00\x1a")); id != want || err != nil {
		t.Errorf("the ID is %s, %v; want %s", id, err, want)
	}
}

func TestRefusalsByName(t *testing.T) {
	fastLink := byMSVC()
	fastLink.features = pack(20140508, []byte("MINI"))
	whole := byMSVC().bytes()
	for want, data := range map[string][]byte{
		"fast-link":    fastLink.bytes(),
		"portable PDB": []byte("BSJB\x01\x00\x01\x00"),
		"MSFZ":         []byte("Microsoft MSFZ Container\r\n\x1aALD\x00\x00"),
		"version 2.00": []byte("Microsoft C/C++ program database 2.00\r\n\x1aJG\x00\x00"),
		"only types":   container([][]byte{infoStream: pack([28]byte{}, 0, 0, 0, 0, 0)}),
		"cut off":      whole[:len(whole)-1],
		"not a PDB":    nil,
	} {
		if err := new(file).read(data); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the error is %v, want %q", err, want)
		}
	}
}

func TestDamagedModuleIsReported(t *testing.T) {
	site := scope{record: record(symInlineSite, 0, 0, 0x1002, []byte{opChangeCodeLengthAndCodeOffset, 0x20, 0})}
	for want, damaged := range map[string]builtModule{
		"a line table is cut off":  {c13: pack(debugLines, 1000)},
		"its inline sites overlap": {scopes: []scope{procedure("pay", 0x100, 0x20, slices.Repeat([]scope{site}, 2*maxInlineDepth)...)}},
	} {
		b := byMSVC()
		b.modules[1].scopes = damaged.scopes
		b.modules[1].c13 = damaged.c13
		f := &file{}
		if err := f.read(b.bytes()); err != nil {
			t.Fatal(err)
		}
		rows, err := f.Lookup(t.Context(), []uint64{0x1010, 0x1100})
		if attempts := f.Attempts(); err != nil || !rows.HasLines(0) || len(attempts) != 1 || attempts[0].Detail != "module 1: "+want {
			t.Errorf("the lookup gave %v and %v, want %q", err, attempts, want)
		}
	}
}

func FuzzPDB(f *testing.F) {
	reordered := byMSVC()
	reordered.omap = pack(0x1000, 0x1100, 0x1030, 0x1010)
	f.Add(byMSVC().bytes(), uint64(0x101f))
	f.Add(stripped(false).bytes(), uint64(0x104f))
	f.Add(stripped(true).bytes(), uint64(0x1087))
	f.Add(reordered.bytes(), uint64(0x1037))
	for _, name := range []string{"x86_64", "publics"} { // with smaller blocks, so that fewer bytes are padding
		linked, err := readMSF(testenv.Read(f, "windows/"+name+"/ledger.pdb"))
		if err != nil {
			f.Fatal(err)
		}
		var streams [][]byte
		for _, s := range linked.streams {
			streams = append(streams, s.read(0, s.size))
		}
		f.Add(container(streams), uint64(0x1034))
	}
	f.Fuzz(func(t *testing.T, data []byte, address uint64) {
		pdb := &file{}
		if pdb.read(data) != nil {
			return
		}
		addresses := []uint64{address, 1<<64 - 1}
		for at := uint64(0x1000); at < 0x1140; at += 5 {
			addresses = append(addresses, at)
		}
		addresses = spans.Sort(addresses)
		rows, err := pdb.Lookup(t.Context(), addresses)
		if err != nil {
			t.Fatal(err)
		}
		for i := range addresses {
			if frames := rows.AppendFrames(nil, i); len(frames) > maxInlineDepth+1 {
				t.Errorf("an address has %d frames", len(frames))
			}
		}
	})
}
