package object_test

import (
	"bytes"
	"debug/macho"
	"encoding/binary"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/profsym/profsym/internal/base/testenv"
	"github.com/profsym/profsym/internal/object"
	"github.com/profsym/profsym/symbol"
)

const shapesDSYM = "shapes.dSYM/Contents/Resources/DWARF/shapes"

func openMachO(t *testing.T, name string, options object.Options) *object.File {
	t.Helper()
	file, err := object.Open(testenv.Path("macho/"+name), options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { file.Close() })
	return file
}

// shapesUUIDs returns what llvm-dwarfdump printed, by architecture.
func shapesUUIDs(t *testing.T) map[string]symbol.BuildID {
	ids := map[string]symbol.BuildID{}
	for line := range strings.Lines(string(testenv.Read(t, "macho/uuids.txt"))) {
		fields := strings.Fields(line)
		ids[strings.Trim(fields[2], "()")] = symbol.ParseBuildID(fields[1])
	}
	return ids
}

func machOSymbolsByName(file *object.File) map[string]object.Symbol {
	symbols := map[string]object.Symbol{}
	for s := range file.Symbols() {
		symbols[s.Name] = s
	}
	return symbols
}

func TestMachOAgreesWithLLVM(t *testing.T) {
	type listed struct {
		Addr        uint64
		Code, Local bool
	}
	for _, c := range []struct {
		name, slice, arch string
		addrSize          int
	}{
		{"shapes", "x86_64", "x86_64", 8}, {"shapes", "arm64", "aarch64", 8}, {"shapes-32", "arm64_32", "aarch64", 4},
		{shapesDSYM, "x86_64", "x86_64", 8}, {shapesDSYM, "arm64", "aarch64", 8},
	} {
		t.Run(c.name+" "+c.slice, func(t *testing.T) {
			file := openMachO(t, c.name, object.Options{Arch: c.slice})
			want, got := map[string]listed{}, map[string]listed{}
			var base uint64
			for line := range strings.Lines(string(testenv.Read(t, "macho/"+c.slice+".nm"))) {
				fields := strings.Fields(line)
				address, _ := strconv.ParseUint(fields[0], 16, 64)
				if fields[2] == "__mh_execute_header" {
					base = address
				} else {
					want[fields[2][1:]] = listed{address, strings.EqualFold(fields[1], "T"), fields[1] >= "a"}
				}
			}
			for name, s := range machOSymbolsByName(file) {
				got[name] = listed{s.Addr, s.Kind == object.Function, s.Binding == object.Local}
			}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Error(diff)
			}
			isDSYM, text := c.name == shapesDSYM, file.Section(".text")
			if file.BuildID != shapesUUIDs(t)[c.slice] || file.Arch != c.arch || file.AddrSize != c.addrSize || file.Base() != base ||
				!file.MachO || !file.HasSymtab || file.DebugOnly != isDSYM || file.HasDWARF() != isDSYM || (text == nil) != isDSYM {
				t.Errorf("ID %s, %s, size %d, base %#x, symtab %v, debug only %v", file.BuildID, file.Arch, file.AddrSize, file.Base(), file.HasSymtab, file.DebugOnly)
			}
			const slid = 0x7000_0000
			mapping := symbol.Mapping{Start: slid, Limit: slid + file.Segments[0].MemSize}
			if address, ok := file.LinkAddress(&mapping, slid+want["main"].Addr-base); !ok || address != want["main"].Addr {
				t.Errorf("main is at %#x, %v", address, ok)
			}
		})
	}
}

func TestMachOSectionsGoByTheirELFNames(t *testing.T) {
	universal, err := macho.OpenFat(testenv.Path("macho/" + shapesDSYM))
	if err != nil {
		t.Fatal(err)
	}
	defer universal.Close()
	for _, slice := range universal.Arches {
		file := openMachO(t, shapesDSYM, object.Options{Arch: strings.ToLower(strings.TrimPrefix(slice.Cpu.String(), "Cpu"))})
		for ours, theirs := range map[string]string{".debug_info": "__debug_info", ".debug_str": "__debug_str", ".debug_str_offsets": "__debug_str_offs", ".debug_line_str": "__debug_line_str"} {
			want, _ := slice.Section(theirs).Data()
			if got, _ := file.Section(ours).Data(); len(want) == 0 || !bytes.Equal(got, want) {
				t.Errorf("%v: %s differs from %s", slice.Cpu, ours, theirs)
			}
		}
	}
}

func TestStrippedMachOSymbolsStopAtUnnamedFunctions(t *testing.T) {
	whole := machOSymbolsByName(openMachO(t, "shapes", object.Options{Arch: "x86_64"}))
	file := openMachO(t, "shapes-stripped", object.Options{})
	left, text := machOSymbolsByName(file), file.Section(".text")
	if _, kept := left["hidden"]; kept || file.HasSymtab {
		t.Error("the file should have no local symbol")
	}
	for name, end := range map[string]uint64{"area": whole["volume"].Addr, "volume": whole["hidden"].Addr, "main": text.Addr + text.Size} {
		if s := left[name]; s.Addr+s.Size != end {
			t.Errorf("%+v should end at %#x", s, end)
		}
	}
	if left["volume"].Binding != object.Weak || left["area"].Binding != object.Global {
		t.Errorf("bindings: %+v", left)
	}
}

func TestChoiceOfSlice(t *testing.T) {
	ids := shapesUUIDs(t)
	choices := map[object.Options]string{
		{Arch: "aarch64"}: "arm64", {Arch: "amd64"}: "x86_64", {Arch: "arm64e"}: "arm64",
		{BuildID: ids["arm64"], Arch: "x86_64"}: "arm64", {BuildID: "1234", Arch: "x86_64"}: "x86_64",
	}
	if own, ok := map[string]string{"amd64": "x86_64", "arm64": "arm64"}[runtime.GOARCH]; ok {
		choices[object.Options{}] = own
	}
	for options, want := range choices {
		if got := openMachO(t, "shapes", options).BuildID; got != ids[want] {
			t.Errorf("%+v chose %s, want the slice for %s", options, got, want)
		}
	}
	if _, err := object.Open(testenv.Path("macho/shapes"), object.Options{Arch: "i386"}); err == nil || !strings.Contains(err.Error(), "x86_64, arm64") {
		t.Errorf("error = %v", err)
	}
	if got := object.Identify(testenv.Path("macho/shapes"), make([]byte, object.HeadSize)); !slices.Equal(got, []symbol.BuildID{ids["x86_64"], ids["arm64"]}) {
		t.Errorf("Identify = %v", got)
	}
}

func TestUniversalFileWith64BitOffsets(t *testing.T) {
	thin := testenv.Read(t, "macho/shapes-32")
	header, _ := binary.Append(nil, binary.BigEndian, []uint32{0xcafebabf, 1, 0x0200000c, 1, 0, 40, 0, uint32(len(thin)), 3, 0})
	file, err := object.Parse("fat64", append(header, thin...), object.Options{})
	if err != nil || file.BuildID != shapesUUIDs(t)["arm64_32"] {
		t.Errorf("Parse = %v, %v", file, err)
	}
}

func TestDamagedMachO(t *testing.T) {
	thin := testenv.Read(t, "macho/shapes-stripped")
	for want, data := range map[string][]byte{
		"not an ELF, Mach-O or PE file": []byte("\xca\xfe\xba\xbe\x00\x00\x00\x34 a Java class"),
		"slice 1 lies outside":          testenv.Read(t, "macho/shapes")[:40000],
		"load commands":                 thin[:200],
		`section "__unwind_info"`:       thin[:2000],
		"symbol table":                  thin[:len(thin)-8],
	} {
		if _, err := object.Parse("damaged", data, object.Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error = %v, want %q", err, want)
		}
	}
}

func FuzzMachO(f *testing.F) {
	f.Add(testenv.Read(f, "macho/shapes-stripped"))
	f.Add(testenv.Read(f, "macho/"+shapesDSYM))
	f.Fuzz(func(t *testing.T, data []byte) {
		file, err := object.Parse("fuzz", data, object.Options{Arch: "x86_64", MaxDecompressed: 1 << 20})
		if err != nil {
			return
		}
		defer file.Close()
		for _, section := range file.Sections {
			_, _ = section.Data() // it may fail, but not panic
		}
		for s := range file.Symbols() {
			file.Loaded(s.Addr)
			file.LinkAddress(&symbol.Mapping{}, s.Addr)
			if file.MachO && s.Size > s.SectionEnd-s.Addr {
				t.Errorf("%+v leaves its section", s)
			}
		}
	})
}
