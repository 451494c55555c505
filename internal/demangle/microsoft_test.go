package demangle

import (
	"strings"
	"testing"

	"github.com/profsym/profsym/internal/base/testenv"
)

func TestMicrosoftAgreesWithLLVM(t *testing.T) {
	for _, line := range lines(testenv.Read(t, "demangle/microsoft.tsv")) {
		fields := strings.Split(line, "\t")
		decorated, want, full := fields[0], fields[1], fields[2]
		got := Name(decorated, LLVM)
		switch {
		case strings.Contains(want, "0x"): // LLVM misreads clang's anonymous namespaces; see TestMicrosoftStyles
		case len(got) > len(want) && strings.HasSuffix(full, got): // LLVM also drops the return types within a name
		case got != want:
			t.Errorf("%s is %q, want %q", decorated, got, want)
		}
	}
}

func TestMicrosoftStyles(t *testing.T) {
	for decorated, want := range map[string][3]string{
		"??0?$Row@UItem@shop@@$02@shop@@QEAA@XZ": {
			"shop::Row::Row", "shop::Row<shop::Item, 3>::Row<shop::Item, 3>", "shop::Row<struct shop::Item, 3>::Row<struct shop::Item, 3>(void)",
		},
		"?get@Inner@?1??local@shop@@YAHH@Z@SAHXZ": {
			"`shop::local'::`2'::Inner::get", "`shop::local'::`2'::Inner::get", "`int __cdecl shop::local(int)'::`2'::Inner::get(void)",
		},
		"?f@?A0x1C4E8161@shop@@YAXUItem@1@@Z": {"shop::`anonymous namespace'::f", "shop::`anonymous namespace'::f", "shop::`anonymous namespace'::f(struct shop::Item)"},
		"?f@?A0x1c4e8161@shop@@YAXUItem@2@@Z": {"shop::`anonymous namespace'::f", "shop::`anonymous namespace'::f", "shop::`anonymous namespace'::f(struct shop::Item)"},
		"?total@shop@@3HA":                    {"shop::total", "shop::total", "int shop::total"},
		"?f@shop@@YAXH@Z.cold":                {"shop::f", "shop::f", "shop::f(int)"},
		"?f@shop@@$$hYAXH@Z":                  {"shop::f", "shop::f", "shop::f(int)"},
		"?f@shop@@YAX$$_unheard_of":           {"shop::f", "shop::f", "shop::f"},
	} {
		for i, style := range []Style{Short, Templates, Full} {
			expectNames(t, style, map[string]string{decorated: want[i]})
		}
	}
	for _, name := range []string{"?", "??", "?f", "?f@", "?0@YAXXZ", "??0@QEAA@XZ", "??@0123456789abcdef0123456789abcdef@", "??_C@_00CNPNBAHC@@"} {
		expectNames(t, Full, map[string]string{name: name})
	}
}

func TestMicrosoftBombsAreBounded(t *testing.T) {
	doubling := "H"
	for range 60 { // each level has its argument twice, once by a back reference
		doubling = "U?$a@" + doubling + "U1@@@"
	}
	for _, parameter := range []string{strings.Replace(doubling, "HU1@", "H", 1), strings.Repeat("PEA", 5000) + "H"} {
		expectNames(t, Full, map[string]string{"?f@@YAX" + parameter + "@Z": "f"})
	}
}

func TestUndecorate(t *testing.T) {
	for name, want := range map[string][2]string{
		"_main": {"_main", "main"}, "__Z1fv": {"__Z1fv", "_Z1fv"}, "_post@8": {"post", "post"}, "@refund@4": {"refund", "refund"},
		"vector@@16": {"vector", "vector"}, "_Z1fi@4": {"_Z1fi", "_Z1fi"}, "crc32": {"crc32", "crc32"}, "?x@@3HA": {"?x@@3HA", "?x@@3HA"}, "_": {"_", "_"},
	} {
		if got := [2]string{Undecorate(name, false), Undecorate(name, true)}; got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
}

func FuzzMicrosoft(f *testing.F) {
	for _, line := range lines(testenv.Read(f, "demangle/microsoft.tsv")) {
		decorated, _, _ := strings.Cut(line, "\t")
		f.Add(decorated[1:])
	}
	f.Fuzz(func(t *testing.T, rest string) {
		Undecorate(rest, true)
		for _, style := range styles {
			if got := Name("?"+rest, style); got == "" || len(got) > max(maxOutput, len(rest)+1) {
				t.Errorf("the result has %d bytes", len(got))
			}
		}
	})
}
