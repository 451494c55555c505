package object_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/profsym/profsym/internal/base/testenv"
	"github.com/profsym/profsym/internal/object"
	"github.com/profsym/profsym/symbol"
)

func parsePE(t *testing.T, name string) *object.File {
	t.Helper()
	file, err := object.Parse(name, testenv.Read(t, "windows/"+name), object.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func TestPEHeaders(t *testing.T) {
	for arch, base := range map[string]uint64{"x86_64": 0x180000000, "aarch64": 0x180000000, "i386": 0x10000000} {
		file := parsePE(t, arch+"/ledger.dll")
		if file.Arch != arch || file.Base() != base || file.PDBPath != `C:\demo\out\ledger.pdb` || file.HasDWARF() || file.HasSymtab {
			t.Errorf("%s: it is for %s at %#x, with the PDB %s", arch, file.Arch, file.Base(), file.PDBPath)
		}
	}
	guid := strings.Trim(string(testenv.Read(t, "windows/x86_64/guid.txt")), "{}\r\n")
	if id := parsePE(t, "x86_64/ledger.dll").BuildID; id != symbol.ParseBuildID(guid+"00000001") {
		t.Errorf("the ID is %s, and the GUID %s", id, guid)
	}
}

// The linker's map has the same symbols, but the C names of i386 with their decoration.
func TestPESymbols(t *testing.T) {
	plain := strings.NewReplacer("_post@8", "post", "@refund@4", "refund", "_settle", "settle")
	for name, count := range map[string]int{"x86_64/dwarf.dll": 6, "x86_64/ledger.dll": 1, "i386/ledger.dll": 1, "aarch64/ledger.dll": 1} {
		folder, _, _ := strings.Cut(name, "/")
		linked := plain.Replace(string(testenv.Read(t, "windows/"+folder+"/symbols.txt")))
		for s := range parsePE(t, name).Symbols() {
			if s.Kind == object.Function && strings.Contains(linked, fmt.Sprintf("%016x %s", s.Addr, s.Name)) {
				count--
			} else if s.Kind != object.Data {
				t.Errorf("%s has %+v", name, s)
			}
		}
		if count != 0 {
			t.Errorf("%s lacks %d functions", name, count)
		}
	}
}

func TestCutOffPE(t *testing.T) {
	whole := testenv.Read(t, "windows/x86_64/ledger.dll")
	for size, want := range map[int]string{0x40: "not an ELF, Mach-O or PE file", 0xa0: "optional header", 0x190: "section table", 0x410: `section ".text"`} {
		if _, err := object.Parse("", whole[:size], object.Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%#x bytes give the error %v, want %q", size, err, want)
		}
	}
}

func FuzzPE(f *testing.F) {
	for _, name := range []string{"x86_64/dwarf.dll", "x86_64/ledger.dll", "i386/ledger.dll", "aarch64/ledger.dll", "x86_64/leaves.dll", "i386/leaves.dll", "aarch64/leaves.dll"} {
		f.Add(testenv.Read(f, "windows/"+name))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		file, err := object.Parse("fuzz", data, object.Options{MaxDecompressed: 1 << 20})
		if err != nil {
			return
		}
		defer file.Close()
		for _, section := range file.Sections {
			_, _ = section.Data() // it may fail, but not panic
			file.RuntimeFunction(section.Addr + 1)
		}
		for s := range file.Symbols() {
			file.Loaded(s.Addr)
			file.LinkAddress(&symbol.Mapping{Start: 1}, s.Addr)
			if file.IsPE() && s.Size > s.SectionEnd-s.Addr {
				t.Errorf("%+v leaves its section", s)
			}
		}
	})
}
