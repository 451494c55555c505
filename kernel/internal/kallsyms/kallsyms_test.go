package kallsyms

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf16"
)

const sample = `0000000000000000 A fixed_percpu_data
ffffffff81000000 T _stext
ffffffff81000000 T _text
ffffffff81000000 t startup
ffffffff81000100 t __do_sys_getpid
ffffffff81000100 T __ia32_sys_getpid
ffffffff81000100 T __x64_sys_getpid
ffffffff81000180 t $x
ffffffff81000200 t a_local
ffffffff81000200 W a_weak_one
ffffffff81000300 T __memset
ffffffff81000300 T memset_fast
ffffffff81000400 T __sched_text_end
ffffffff81000500 T __thunk_start
ffffffff81000500 t __x86_thunk_rax
ffffffff81000600 T __lock_end
ffffffff81002000 T _etext
ffffffff81002000 T __thunk_end
ffffffff82000000 D jiffies
ffffffff83000000 B __init_begin
ffffffff83000000 T _sinittext
ffffffff83000000 t start_kernel
ffffffff83000100 T _einittext
ffffffff83001000 t exit_driver
ffffffffc0002100 t cleanup_module	[xfs]
ffffffffc0002100 t xfs_exit_filesystem	[xfs]
ffffffffc0000000 t xfs_read	[xfs]
ffffffffc0004000 r xfs_table	[xfs]
ffffffffc0008000 T fat_read	[fat]
ffffffffc0009040 t bpf_prog_1_main	[bpf]
ffffffffc000f000 t bpf_prog_2_main	[bpf]
`

func parse(t testing.TB, list string) *Table {
	t.Helper()
	table, err := Parse(strings.NewReader(list))
	if err != nil {
		t.Fatal(err)
	}
	return table
}

func nameAt(table *Table, address uint64) string {
	if s, ok := table.Core(address); ok {
		return s.Name
	}
	s, sure := table.Loaded(address)
	switch {
	case sure:
		return s.Module + ":" + s.Name
	case s.Name != "":
		return s.Name + "?"
	}
	return ""
}

func checkSample(t *testing.T, table *Table) {
	t.Helper()
	for address, want := range map[uint64]string{
		0:                  "",
		0xffffffff80ffffff: "",
		0xffffffff81000000: "startup",
		0xffffffff810000ff: "startup",
		0xffffffff81000190: "__x64_sys_getpid",
		0xffffffff81000200: "a_weak_one",
		0xffffffff81000300: "memset_fast",
		0xffffffff81000400: "",
		0xffffffff81000500: "__x86_thunk_rax",
		0xffffffff81001fff: "__lock_end",
		0xffffffff81002000: "",
		0xffffffff82000000: "",
		0xffffffff830000ff: "start_kernel",
		0xffffffff83000100: "",
		0xffffffff83001fff: "exit_driver",
		0xffffffff83002000: "",
		0xffffffffc00020ff: "xfs:xfs_read",
		0xffffffffc0002fff: "xfs:xfs_exit_filesystem",
		0xffffffffc0003000: "xfs_exit_filesystem?",
		0xffffffffc0004000: "",
		0xffffffffc0009000: "fat_read?",
		0xffffffffc0009040: "bpf:bpf_prog_1_main",
		0xffffffffc000a000: "bpf_prog_1_main?",
		0xffffffffd0000000: "",
	} {
		if got := nameAt(table, address); got != want {
			t.Errorf("%#x: got %q, want %q", address, got, want)
		}
	}
	if table.Modules["xfs"] != 0xffffffffc0000000 || table.Landmarks["_etext"] != 0xffffffff81002000 {
		t.Errorf("outline: %x", table.Outline)
	}
}

func TestAsPeopleSaveIt(t *testing.T) {
	eachLine := func(edit func(string) string) (list string) {
		for line := range strings.Lines(sample) {
			list += edit(line)
		}
		return list
	}
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(sample)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for name, list := range map[string]string{
		"clean":           sample,
		"CRLF":            strings.ReplaceAll(sample, "\n", "\r\n"),
		"through adb":     strings.ReplaceAll(sample, "\n", "\r\r\n"),
		"BOM":             "\ufeff" + sample,
		"UTF-16":          string(wide),
		"blank lines":     strings.ReplaceAll(sample, "\n", "\n \n"),
		"spaces for tabs": strings.ReplaceAll(sample, "\t", "    "),
		"tabs for spaces": strings.ReplaceAll(sample, " ", "\t"),
		"no last newline": strings.TrimSpace(sample),
		"a terminal":      "$ sudo cat /proc/kallsyms\n[sudo] password:\n" + sample + "$ exit\n",
		"upper-case hex":  eachLine(func(l string) string { return strings.ToUpper(l[:16]) + l[16:] }),
		"0x and indented": eachLine(func(l string) string { return "  0x" + l }),
		"from nm":         eachLine(func(l string) string { return l + "                 U missing\n# a comment\n" }),
	} {
		t.Run(name, func(t *testing.T) { checkSample(t, parse(t, list)) })
	}
}

func TestOrderOfLinesDoesNotMatter(t *testing.T) {
	lines, random := strings.SplitAfter(sample, "\n"), rand.New(rand.NewPCG(1, 2))
	for range 50 {
		random.Shuffle(len(lines), func(i, j int) { lines[i], lines[j] = lines[j], lines[i] })
		checkSample(t, parse(t, strings.Join(lines, "")))
	}
}

func TestCutShort(t *testing.T) {
	list, _, _ := strings.Cut(sample, "ffffffff81000400")
	table := parse(t, list)
	if !table.CutShort() || nameAt(table, 0xffffffff81000200) == "" || nameAt(table, 0xffffffff81000500) != "" {
		t.Errorf("cut short: %v; past the cut: %q", table.CutShort(), nameAt(table, 0xffffffff81000500))
	}
}

func TestRefusals(t *testing.T) {
	for list, want := range map[string]string{
		"":                              "no line",
		"\x7fELF\x02\x01":               ErrELF.Error(),
		"\x00\x02\x01":                  "no line",
		"10 D jiffies\n":                "no code",
		"0000 T _text\n0000 t a\t[x]\n": ErrZeroed.Error(),
		"  (null) T _text\n":            ErrZeroed.Error(),
		"ffffffffffffffff B The real System.map is elsewhere\n": ErrPlaceholder.Error(),
		"10 T a\n2x T b\n30 T c\n":                              "line 2",
		"10 T a\n20 T b 28 T c\n30 T d\n":                       "line 2",
		"10 T a\n11111111111111111 T b\n30 T c\n":               "line 2",
		"10 T a\n20 T " + strings.Repeat("b", 2<<20):            "line 2",
	} {
		if _, err := Parse(strings.NewReader(list)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %q", list, err, want)
		}
	}
}

func TestFunctions(t *testing.T) {
	got := parse(t, sample+"ffffffffc0001000 t xfs_read\t[xfs]\n").Functions("xfs")
	if len(got) != 3 || got["xfs_read"] != 0 || got["cleanup_module"] != 0xffffffffc0002100 {
		t.Errorf("%x", got)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(sample, uint64(0xffffffff81000190))
	f.Add("0x10 t a [b]\r\n(null) T\n", uint64(0x11))
	f.Fuzz(func(t *testing.T, list string, address uint64) {
		table, err := Parse(strings.NewReader(list))
		if err != nil {
			return
		}
		core, _ := table.Core(address)
		loaded, _ := table.Loaded(address)
		for _, s := range []Symbol{core, loaded} {
			if s.Name != "" && (s.Address > address || address-s.Address >= maxFunction) {
				t.Errorf("%#x is in %+v", address, s)
			}
		}
		if _, listed := table.Functions(loaded.Module)[loaded.Name]; loaded.Name != "" && !listed {
			t.Errorf("%+v is not among its module's functions", loaded)
		}
	})
}

func BenchmarkParse(b *testing.B) {
	var list []byte
	random := rand.New(rand.NewPCG(1, 2))
	for i := range 200_000 {
		if i < 170_000 {
			list = fmt.Appendf(list, "%x %c a_function_of_the_kernel_%d\n", uint64(0xffffffff81000000)+uint64(i)*64, "tTtd"[i%4], i)
		} else {
			list = fmt.Appendf(list, "%x t a_function_%d\t[module_%d]\n", uint64(0xffffffffc0000000)+uint64(i/500)<<16+random.Uint64N(1<<16), i, i/500)
		}
	}
	b.SetBytes(int64(len(list)))
	b.ReportAllocs()
	for b.Loop() {
		if _, err := Parse(bytes.NewReader(list)); err != nil {
			b.Fatal(err)
		}
	}
}
