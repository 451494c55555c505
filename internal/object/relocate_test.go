package object

import (
	"bytes"
	"debug/dwarf"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/profsym/profsym/internal/base/testenv"
)

// The standard library relocates too, with every section at 0.
func TestRelocateAgreesWithTheStandardLibrary(t *testing.T) {
	for _, name := range []string{"x86_64.ko", "x86_64.ko.debug", "arm64.ko", "i386.ko", "arm.ko"} {
		content := testenv.Read(t, "kernel/"+name)
		standard, err := elf.NewFile(bytes.NewReader(content))
		if err != nil {
			t.Fatal(err)
		}
		want, err := standard.DWARF()
		if err != nil {
			t.Fatal(err)
		}
		file := parseModule(t, content)
		if err := file.Relocate(t.Context()); err != nil {
			t.Fatal(name, err)
		}
		section := func(name string) []byte {
			data, _ := file.Section(".debug_" + name).Data()
			return data
		}
		got, err := dwarf.New(section("abbrev"), nil, nil, section("info"), section("line"), nil, section("ranges"), section("str"))
		if err != nil {
			t.Fatal(name, err)
		}
		for _, name := range []string{"addr", "line_str", "str_offsets", "rnglists"} {
			if err := got.AddSection(".debug_"+name, section(name)); err != nil {
				t.Fatal(err)
			}
		}
		if diff := cmp.Diff(namesAndRanges(t, want), namesAndRanges(t, got)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func namesAndRanges(t *testing.T, data *dwarf.Data) []string {
	var all []string
	for r := data.Reader(); ; {
		entry, err := r.Next()
		if err != nil {
			t.Fatal(err)
		}
		if entry == nil {
			return all
		}
		ranges, _ := data.Ranges(entry)
		all = append(all, fmt.Sprint(entry.Val(dwarf.AttrName), entry.Val(dwarf.AttrStmtList), ranges))
	}
}

func parseModule(t *testing.T, content []byte) *File {
	file, err := Parse("module", content, Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { file.Close() })
	return file
}

func TestBadRelocationsLeaveNoDebugInfo(t *testing.T) {
	const offset, kind, symbol = 0, 8, 12 // in Elf64_Rela
	for want, field := range map[string]int{"lies outside": offset, "not supported": kind, "refers to symbol": symbol} {
		file := parseModule(t, testenv.Read(t, "kernel/x86_64.ko"))
		binary.LittleEndian.PutUint32(file.Section(".rela.debug_line").raw[field:], 0xffffff)
		if err := file.Relocate(t.Context()); err == nil || !strings.Contains(err.Error(), want) || file.HasDWARF() {
			t.Errorf("got %v, want %q; debug info is left: %v", err, want, file.HasDWARF())
		}
	}
}

func TestLinkedFileIsNotRelocatedAgain(t *testing.T) {
	file := parseModule(t, testenv.Read(t, "kernel/vmlinux"))
	before, _ := file.Section(".debug_info").Data()
	err := file.Relocate(t.Context())
	if after, _ := file.Section(".debug_info").Data(); err != nil || file.Section(".rela.debug_info") == nil || !bytes.Equal(before, after) {
		t.Errorf("error %v, or the fixture has no relocations, or they were applied", err)
	}
}
