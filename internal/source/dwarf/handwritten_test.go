package dwarf

import (
	"encoding/binary"
	"slices"
	"strings"
	"testing"

	"github.com/profsym/profsym/internal/base/testenv"
	"github.com/profsym/profsym/internal/object"
)

// code is an address in the code of the file that handWritten uses.
const code = 0x700

func u32(n int) string    { return string(binary.LittleEndian.AppendUint32(nil, uint32(n))) }
func u64(n uint64) string { return string(binary.LittleEndian.AppendUint64(nil, n)) }

func withLength(content string) string { return u32(len(content)) + content }

// handWritten returns DWARF 4 of one unit, whose first entry is at offset 11.
func handWritten(t *testing.T, abbrev, entries, line string) *Data {
	t.Helper()
	image := testenv.Read(t, "dwarf/forms/gcc-4/orchard")
	for name, content := range map[string]string{
		".debug_info":    withLength("\x04\x00" + u32(0) + "\x08" + entries),
		".debug_abbrev":  abbrev + "\x00",
		".debug_line":    line,
		".debug_aranges": "",
	} {
		image = testenv.WithSection(t, image, name, []byte(content))
	}
	file, err := object.Parse("hand-written", image, object.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return New(file, Links{Qualify: true})
}

// This is what `perf inject --jit` writes.
func TestUnitWithOnlyALineTable(t *testing.T) {
	const (
		abbrev = "\x01\x11\x01" + "\x10\x17" + "\x00\x00" // DW_TAG_compile_unit with DW_AT_stmt_list
		// Instructions of 1 byte, default_is_stmt, line_base -5, line_range 14, opcode_base 10, no directories or files.
		header = "\x01\x01\xfb\x0e\x0a" + "\x00\x01\x01\x01\x01\x00\x00\x00\x01" + "\x00\x00"
	)
	program := "\x00\x09\x02" + u64(code) + // DW_LNE_set_address
		"\x00\x09\x03a.js\x00\x00\x00\x00" + // DW_LNE_define_file
		"\x03\x06\x01\x02\x04" + // line 7, a row, 4 bytes on
		"\x00\x09\x03b.js\x00\x00\x00\x00" +
		"\x04\x02\x03\x7e\x01\x02\x04" + // file 2, line 5, a row, 4 bytes on
		"\x00\x01\x01" // DW_LNE_end_sequence
	d := handWritten(t, abbrev, "\x01"+u32(0)+"\x00", withLength("\x02\x00"+withLength(header)+program))
	var got []string
	for _, row := range lookup(t, d, []uint64{code - 1, code, code + 3, code + 4, code + 8}) {
		got = append(got, describe(row))
	}
	want := []string{" - 0 0 0 0", " a.js 7 0 0 0", " a.js 7 0 0 0", " b.js 5 0 0 0", " - 0 0 0 0"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

const (
	pcAttributes = "\x11\x01\x12\x0b" // DW_AT_low_pc as an address, DW_AT_high_pc as one byte
	// The codes are not consecutive, which compilers avoid and the standard allows.
	functionAbbrev = "\x01\x11\x01" + "\x13\x0b" + pcAttributes + "\x00\x00" + // 1: DW_TAG_compile_unit with DW_AT_language
		"\x09\x2e\x00" + "\x03\x16" + pcAttributes + "\x00\x00" + // 9: DW_TAG_subprogram, its name in DW_FORM_indirect
		"\x05\x2e\x00" + "\x31\x13" + pcAttributes + "\x00\x00" + // 5: the same with DW_AT_abstract_origin
		"\x06\x39\x01" + "\x03\x08" + "\x00\x00" + // 6: DW_TAG_namespace with a name
		"\x07\x13\x01" + "\x69\x20" + "\x00\x00" // 7: DW_TAG_structure_type with only DW_AT_signature
	firstChild = 22 // the offset just past the root entry
)

func TestOddEntries(t *testing.T) {
	const cPlusPlus, fortran = "\x04", "\x0e"
	pc := u64(code) + "\x10"
	function := "\x09\x08f\x00" + pc
	for name, c := range map[string]struct{ language, entries, qualified, problem string }{
		"a namespace":             {cPlusPlus, "\x06n\x00" + function + "\x00", "n::f", ""},
		"after a namespace":       {cPlusPlus, "\x06n\x00\x00" + function, "", ""},
		"another language":        {fortran, "\x06n\x00" + function + "\x00", "", ""},
		"a name in a type unit":   {cPlusPlus, "\x06n\x00\x07" + u64(1) + function + "\x00\x00", "", ""},
		"too many namespaces":     {cPlusPlus, strings.Repeat("\x06n\x00", 1000) + function, "", ""},
		"its own origin":          {cPlusPlus, "\x05" + u32(firstChild) + pc, "", "circle"},
		"an origin past the end":  {cPlusPlus, "\x05" + u32(1000) + pc, "", "past the end"},
		"an unknown abbreviation": {cPlusPlus, "\x33", "", "unknown abbreviation 51"},
		"an unknown form":         {cPlusPlus, "\x09\x7f" + pc, "", "unknown form"},
	} {
		d := handWritten(t, functionAbbrev, "\x01"+c.language+pc+c.entries+"\x00", "")
		rows, err := d.Lookup(t.Context(), []uint64{code})
		if err != nil {
			t.Fatal(err)
		}
		scope := rows[0].Scope
		switch {
		case c.problem != "":
			if scope != nil || d.Problem() == nil || !strings.Contains(d.Problem().Error(), c.problem) {
				t.Errorf("%s: scope %v and problem %v, want only %q", name, scope, d.Problem(), c.problem)
			}
		case scope == nil:
			t.Errorf("%s: no function; problem %v", name, d.Problem())
		case scope.Function.Name != "f" || scope.Function.Qualified != c.qualified:
			t.Errorf("%s: %+v, want f as %q", name, *scope.Function, c.qualified)
		}
	}
}
