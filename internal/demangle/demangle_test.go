package demangle

import (
	"strings"
	"testing"

	"github.com/profsym/profsym/internal/base/testenv"
)

var styles = []Style{Full, Short, Templates, LLVM}

func lines(text []byte) []string { return strings.Split(strings.TrimSpace(string(text)), "\n") }

func expectNames(t *testing.T, style Style, names map[string]string) {
	t.Helper()
	for mangled, want := range names {
		if got := Name(mangled, style); got != want {
			t.Errorf("%s in style %d is %q, want %q", mangled, style, got, want)
		}
	}
}

func TestAndroidLinker(t *testing.T) {
	const mangled = "__dl__ZN6soinfo4linkEi"
	expectNames(t, Full, map[string]string{mangled: "soinfo::link(int)", "__dl_malloc": "__dl_malloc", "__dl__Z": "__dl__Z"})
	expectNames(t, Short, map[string]string{mangled: "soinfo::link"})
	expectNames(t, LLVM, map[string]string{mangled: mangled})
}

func TestRustFixture(t *testing.T) {
	for _, line := range lines(testenv.Read(t, "demangle/rust.tsv")) {
		mangled, want, _ := strings.Cut(line, "\t")
		for _, style := range styles {
			expectNames(t, style, map[string]string{mangled: want})
		}
	}
}

// The readable names are llvm-cxxfilt 22's.
func TestRustAsLLVM(t *testing.T) {
	expectNames(t, LLVM, map[string]string{
		"_RNvC1a1b.llvm.12":                            "a::b (.llvm.12)",
		"_RNvC1a1b$tlv$init":                           "_RNvC1a1b$tlv$init",
		"_RNXNvC1a1bs_1x":                              "a::b::{X:x#1}",
		"_RNCNCNvC1a1b00":                              "a::b::{closure#0}::{closure#0}",
		"_RINvC1a1bKc22_Kc5c_KpE":                      `a::b::<'"', '\\', _>`,
		"_RINvC1a1bDG_INtC1a1TRL0_hEp1xhNtC1a1SEL_L_E": "a::b::<dyn for<'a> a::T<&'a u8, x = u8> + a::S, '_>",
		"_RINvC1a1bKRe61_E":                            "_RINvC1a1bKRe61_E",
	})
}

// LLVM reads none of these. Constants are as in Rust's own backtraces, and pattern types as in the source.
func TestRustBeyondLLVM(t *testing.T) {
	expectNames(t, Short, map[string]string{
		"_RNvC1a1b.llvm.12":                   "a::b",
		"_RNvC1a1b$tlv$init":                  "a::b",
		"_RNvC1a1b@plt":                       "a::b@plt",
		"_RINvC1a1bWPhuE":                     "a::b::<*const u8 is !null>",
		"_RINvC1a1bKRe610a01c3a9_E":           `a::b::<"a\n\u{1}é">`,
		"_RINvC1a1bKRAh1_h2_EKTb1_EE":         "a::b::<{&[1, 2]}, {(true,)}>",
		"_RINvC1a1bKVNtC1a1PS1xh1_1yh2_EE":    "a::b::<{a::P { x: 1, y: 2 }}>",
		"_RINvC1a1bKVNtC1a1PTh1_EKVNtC1a1QUE": "a::b::<{a::P(1)}, {a::Q}>",
		"_RINvC1a1bWhORh1_h2_Rh5_h9_EE":       "a::b::<u8 is 1..=2 | 5..=9>",
		"_RINvC1a1bDNtC1a1Tp1NKj1_EL_E":       "a::b::<dyn a::T<N = 1>>",
	})
}

// The readable names are GNU c++filt's, without the hash.
func TestRustLegacyEscapes(t *testing.T) {
	expectNames(t, Short, map[string]string{
		"_ZN40_$LT$$RF$a..B$LP$$C$$RP$$u20$as$u20$$GT$1f17h0123456789abcdefE": "<&a::B(,) as >::f",
		"_ZN1a5b$XY$17h0123456789abcdefE":                                     "a::b$XY$",
	})
}

// The readable names follow perf's demangle-java.c and demangle-ocaml.c, except where it says otherwise.
func TestJavaAndOCaml(t *testing.T) {
	names := map[string]string{
		"Lshop/Cart;total(ILjava/lang/String;)J": "shop.Cart.total(int, java.lang.String)",
		"Lshop/Cart$Line;price([[DZ)[I":          "shop.Cart$Line.price(double[][], boolean)",
		"LCart;<init>(BCFJS)V":                   "Cart<init>(byte, char, float, long, short)",
		"LCart;main([Ljava/lang/String;I)V":      "Cart.main(java.lang.String[], int)", // perf: "(java.lang.String, int[])"
		"camlShop__$2b$21_84":                    "Shop.+!_84",
		"camlStdlib__List__map_12":               "Stdlib.List.map_12",
		"camlShop.gr$c3$b6$c3$9fe_7":             "Shop.größe_7",
		"camlShop$add_12":                        "Shop$add_12", // perf: the byte 0xad
	}
	for _, style := range []Style{Full, Short, Templates} {
		expectNames(t, style, names)
	}
	for mangled := range names {
		expectNames(t, LLVM, map[string]string{mangled: mangled})
	}
}

func TestOtherNamesStay(t *testing.T) {
	for _, name := range []string{
		"", "main", "caml", "caml_alloc", "camlidl__free", "LZ4_compress", "Load(int)", "LazyCompile:*f a.js;(x)",
		"Lshop/Cart;total", "Lshop/Cart;total(I)", "Lshop/Cart;total(X)V", "Lshop/Cart;total(I)Vx", "L;f()V",
		"_R", "_Reset", "_RNvC1a", "_RNvC1a1bxx", "_R0NvC1a1b", "_RNvC1au3a_A", "_RINvC1a1bRL0_hE", "_RINvC1a1bKb2_E",
		"_Z", "_ZN", "_Z3a", "_ZN1aS9_E", "_ZN1aIT_EE",
	} {
		for _, style := range styles {
			expectNames(t, style, map[string]string{name: name})
		}
	}
}
