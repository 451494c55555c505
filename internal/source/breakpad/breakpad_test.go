package breakpad_test

import (
	"bytes"
	"debug/elf"
	"encoding/hex"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/profsym/profsym/internal/base/testenv"
	"github.com/profsym/profsym/internal/binaries"
	"github.com/profsym/profsym/internal/locate"
	"github.com/profsym/profsym/internal/object"
	"github.com/profsym/profsym/symbol"
)

const (
	demoID     = "00112233445566778899aabbccddeeff01020304"
	demoModule = "33221100554477668899AABBCCDDEEFF0"
	demoHeader = "MODULE Linux x86_64 " + demoModule + " demo\n"
	demo       = demoHeader + `FILE 0 /src/a b.cc
FILE 7 /src/c.h
INLINE_ORIGIN 3 ns::inner(int, char)
FUNC m 2000 30 0 outer(int, char)
INLINE 0 11 0 3 2008 8 2020 4
INLINE 1 21 7 4 200a 2
2000 8 10 0
2008 8 22 7
2020 4 23 7
INLINE_ORIGIN 4 late
INLINE_ORIGIN 5 <name omitted>
FUNC 2400 8 0 omitting
INLINE 0 31 0 5 2400 8
2400 8 77 7
FUNC 1000 10 0 early
1000 10 5 0
FUNC 1800 10 0 <name omitted>
PUBLIC 1004 0 within_early
PUBLIC m 3000 0 unwound
PUBLIC 3100 0 bare
PUBLIC 3200 0 <.plt ELF section in demo>
PUBLIC 4000 0 last
STACK CFI INIT 3000 20 .cfa: $rsp 8 +
STACK CFI 3001 .cfa: $rsp 16 +
STACK CFI INIT 3040 20 .cfa: $rsp 8 +
STACK CFI INIT 3180 20 .cfa: $rsp 8 +
`
)

func spell(frames []symbol.Frame) string {
	var parts []string
	for _, f := range frames {
		parts = append(parts, fmt.Sprintf("%s@%s:%d", f.LinkageName, f.File, f.Line))
	}
	return strings.Join(parts, " ")
}

func requestFor(binary symbol.Binary, m symbol.Mapping, values ...uint64) symbol.Request {
	request := symbol.Request{Binary: binary, Mappings: []symbol.Mapping{m}}
	for _, value := range values {
		request.Addresses = append(request.Addresses, symbol.Address{Value: value})
	}
	return request
}

// ask returns the spelled frames of each address. The binary is a path, or "".
func ask(t testing.TB, place, binary string, request symbol.Request) ([]string, []symbol.Attempt) {
	t.Helper()
	config := locate.Config{SymbolPaths: []string{place}, Root: locate.Root(t.TempDir())}
	programs, err := binaries.NewPrograms(binaries.New(binaries.Options{Config: config}), binaries.ProgramOptions{
		PathFor: func(symbol.Binary) string { return binary },
	})
	if err != nil {
		t.Fatal(err)
	}
	result, err := programs.Symbolize(t.Context(), request)
	if err != nil {
		t.Fatal(err)
	}
	result.Attempts = slices.DeleteFunc(result.Attempts, func(a symbol.Attempt) bool { return a.Role != symbol.RoleBreakpad })
	answers := make([]string, len(request.Addresses))
	for i, frames := range result.Frames {
		answers[i] = spell(frames)
	}
	return answers, result.Attempts
}

func askDemo(t testing.TB, content string, values ...uint64) ([]string, []symbol.Attempt) {
	path := testenv.Write(t, filepath.Join(t.TempDir(), "demo.sym"), []byte(content))
	return ask(t, path, "", requestFor(symbol.Binary{Name: "/bin/demo", BuildID: demoID}, symbol.Mapping{Space: symbol.ModuleOffset}, values...))
}

func TestEverySpaceAgreesWithLLVM(t *testing.T) {
	for _, name := range []string{"walk-bfd", "walk-lld", "walk-fixed"} {
		path := testenv.Path("breakpad/" + name)
		file, err := object.Open(path, object.Options{})
		if err != nil {
			t.Fatal(err)
		}
		defer file.Close()
		program, err := elf.Open(path)
		if err != nil {
			t.Fatal(err)
		}
		defer program.Close()
		base := program.Progs[slices.IndexFunc(program.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_LOAD })].Vaddr
		code := program.Progs[slices.IndexFunc(program.Progs, func(p *elf.Prog) bool { return p.Flags&elf.PF_X != 0 })]
		stripped := testenv.Write(t, filepath.Join(t.TempDir(), name), bytes.ReplaceAll(testenv.Read(t, "breakpad/"+name), []byte(".debug_"), []byte(".other_")))
		var slide uint64
		if program.Type == elf.ET_DYN {
			slide = 0x5555_0000_0000
		}
		start := slide + code.Vaddr&^0xfff
		m := symbol.Mapping{Start: start, Limit: start + 0x1000, Offset: code.Off &^ 0xfff, LoadBias: code.Vaddr - code.Off}
		for space, shift := range map[symbol.Space]uint64{symbol.RunTime: slide, symbol.LinkTime: 0, symbol.ModuleOffset: -base, symbol.RelativePC: 0} {
			var values []uint64
			var want []string
			for line := range strings.Lines(string(testenv.Read(t, "breakpad/"+name+".expected"))) {
				digits, frames, _ := strings.Cut(strings.TrimSpace(line), " ")
				address, _ := strconv.ParseUint(digits, 16, 64)
				values, want = append(values, address+shift), append(want, strings.Replace(frames, "@rest.c:", "@:", 1))
			}
			values, want = append(values, values[len(values)-1]+1), append(want, "")
			m.Space = space
			for _, layout := range []string{stripped, ""} {
				outcome := symbol.OK
				if layout == "" && space == symbol.LinkTime && base != 0 {
					want, outcome = make([]string, len(want)), symbol.Unavailable
				}
				got, attempts := ask(t, path+".sym", layout, requestFor(symbol.Binary{Name: name, BuildID: file.BuildID}, m, values...))
				if diff := cmp.Diff(want, got); diff != "" || len(attempts) != 1 || attempts[0].Outcome != outcome {
					t.Errorf("%s, space %d, layout %v: %+v\n%s", name, space, layout != "", attempts, diff)
				}
			}
		}
	}
}

func TestRecordsAsPeopleSaveThem(t *testing.T) {
	const outer = "outer(int, char)@/src/a b.cc:"
	want := map[uint64]string{
		0xfff: "", 0x1004: "early@/src/a b.cc:5", 0x1010: "", 0x1800: "",
		0x2000: outer + "10",
		0x2008: "ns::inner(int, char)@/src/c.h:22 " + outer + "11",
		0x200b: "late@/src/c.h:22 ns::inner(int, char)@/src/c.h:21 " + outer + "11",
		0x2010: "outer(int, char)@:0",
		0x2023: "ns::inner(int, char)@/src/c.h:23 " + outer + "11",
		0x2400: "omitting@/src/a b.cc:31",
		0x2030: "", 0x301f: "unwound@:0", 0x3020: "", 0x3040: "",
		0x317f: "bare@:0", 0x3180: "", 0x31f0: "", 0x3200: "", 0x4000: "last@:0", 0x4001: "",
	}
	var values []uint64
	for value := range want {
		values = append(values, value)
	}
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(demo)
	for form, content := range map[string]string{
		"clean": demo, "BOM": "\ufeff" + demo, "UTF-16": wide, "no last newline": strings.TrimSpace(demo),
		"CRLF":        strings.ReplaceAll(demo, "\n", "\r\n"),
		"blank lines": "\n" + strings.ReplaceAll(demo, "\n", " \n\n"),
		"other case":  strings.NewReplacer("200a", "200A", demoModule, strings.ToLower(demoModule)).Replace(demo),
	} {
		got, _ := askDemo(t, content, values...)
		for i, value := range values {
			if got[i] != want[value] {
				t.Errorf("%s: %#x is %q, want %q", form, value, got[i], want[value])
			}
		}
	}
}

func TestDamagedRecords(t *testing.T) {
	if got, attempts := askDemo(t, demoHeader+"FUNC 10 4 0 f\nFUNC 2x 4 0 g\n", 0x10); got[0] != "" || attempts[0].Outcome != symbol.ParseError || attempts[0].Detail != "line 3 is damaged" {
		t.Errorf("%q, %+v", got, attempts)
	}
	// The line belongs to the inlined function, and must not go to f.
	if got, _ := askDemo(t, demoHeader+"FILE 0 a.c\nFUNC 10 4 0 f\nINLINE 0 9 0 10 4\n10 4 77 0\n", 0x10); got[0] != "f@:0" {
		t.Errorf("%q", got)
	}
}

func TestPlaces(t *testing.T) {
	const uuid = "00112233445566778899aabbccddeeff"
	const windows = "MODULE windows x86_64 " + uuid + "2A demo.pdb\nINFO CODE_ID 5AB380779000 demo.exe\nFUNC 1000 8 0 early\n"
	for _, c := range []struct {
		path, content string
		id            symbol.BuildID
		want          symbol.Outcome // empty for no attempt
	}{
		{"demo/" + demoModule + "/demo.sym", demo, demoID, symbol.OK},
		{"deep/libother.so/" + demoModule + "/libother.so.sym", demo, demoID, symbol.OK},
		{demoID + ".breakpad", demo, demoID, symbol.OK},
		{"deep/" + demoModule + ".breakpad", demo, uuid, symbol.OK},
		{hex.EncodeToString([]byte(demoModule)) + ".breakpad", demo, uuid, symbol.OK},
		{"demo/" + strings.ToUpper(uuid) + "0/demo.sym", "MODULE mac arm64 " + uuid + "0 demo\nFUNC 1000 8 0 early\n", uuid, symbol.OK},
		{"demo.pdb/" + strings.ToUpper(uuid) + "2A/demo.sym", windows, uuid + "0000002a", symbol.OK},
		{"demo.sym", windows, uuid + "0000002b", symbol.BuildIDMismatch},
		{"demo.sym", demoHeader + "PUBLIC 1000 0 early\n", demoID, symbol.NoDebugInfo},
		{"demo/" + demoModule + "/demo.sym", demo, "", symbol.OK},
		{"demo/" + demoModule + "/demo.sym", demo, symbol.BuildID("ff" + demoID[2:]), symbol.BuildIDMismatch},
		{"demo.sym", strings.Replace(demo, "\n", "\nINFO CODE_ID "+demoID[:38]+"ff\n", 1), demoID, symbol.BuildIDMismatch},
		{"demo.sym", "<html>", demoID, symbol.ParseError},
		{"other.sym", "MODULE Linux x86_64 AB0 other\n", demoID, ""},
	} {
		folder := t.TempDir()
		path := testenv.Write(t, filepath.Join(folder, c.path), []byte(c.content))
		for _, place := range []string{folder, path} {
			got, attempts := ask(t, place, "", requestFor(symbol.Binary{Name: "/bin/demo", BuildID: c.id}, symbol.Mapping{Space: symbol.ModuleOffset}, 0x1000))
			var a symbol.Attempt
			if len(attempts) > 0 {
				a = attempts[0]
			}
			if len(attempts) > 1 || a.Outcome != c.want || a.Unverified != (c.id == "") || strings.HasPrefix(got[0], "early@") != a.Used() {
				t.Errorf("%s for %q: %q, %+v", c.path, c.id, got, attempts)
			}
		}
	}
}

func TestNoAnswerWhereTheBaseIsUnknown(t *testing.T) {
	path := testenv.Write(t, filepath.Join(t.TempDir(), "demo.sym"), []byte(demoHeader+"FUNC 1100 e00 0 f\n"))
	for name, m := range map[string]symbol.Mapping{
		"either linker's": {Start: 0x7000_0000, Limit: 0x7000_2000},
		"a piece":         {Start: 0x7000_0000, Limit: 0x7000_1000, Offset: 0x5000},
		"an odd base":     {Space: symbol.RelativePC, Start: 0x7000_0000, Limit: 0x7000_2000, LoadBias: 0x7000_0000},
	} {
		got, attempts := ask(t, path, "", requestFor(symbol.Binary{BuildID: demoID}, m, 0x7000_0200, 0x7000_1200))
		if got[0]+got[1] != "" || attempts[0].Outcome != symbol.Unavailable {
			t.Errorf("%s: %q, %+v", name, got, attempts)
		}
	}
}

// largeFile has function i at 0x100*i, with lines that count from i.
func largeFile(functions int) (content string, values []uint64) {
	var b strings.Builder
	b.WriteString(demoHeader + "FILE 0 a.cc\n")
	for i := range functions {
		fmt.Fprintf(&b, "FUNC %x 100 0 URL%d\n", i<<8, i)
		for n := range 32 {
			fmt.Fprintf(&b, "%x 8 %d 0\n", i<<8+8*n, i+n)
		}
		values = append(values, uint64(i<<8+8*(i%32)))
	}
	return b.String(), values
}

func TestFileOfSeveralPieces(t *testing.T) {
	content, values := largeFile(20000)
	if len(content) < 8<<20 {
		t.Fatal("the file is too small")
	}
	got, _ := askDemo(t, content, values...)
	for i := range got {
		if want := fmt.Sprintf("URL%d@a.cc:%d", i, i+i%32); got[i] != want {
			t.Fatalf("%q, want %q", got[i], want)
		}
	}
}

func BenchmarkLargeFile(b *testing.B) {
	content, values := largeFile(500000)
	path := testenv.Write(b, filepath.Join(b.TempDir(), "demo.sym"), []byte(content))
	var some []uint64
	for i := 0; i < len(values); i += 50 {
		some = append(some, values[i])
	}
	b.SetBytes(int64(len(content)))
	for b.Loop() {
		ask(b, path, "", requestFor(symbol.Binary{BuildID: demoID}, symbol.Mapping{Space: symbol.ModuleOffset}, some...))
	}
}
