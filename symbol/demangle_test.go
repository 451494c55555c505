package symbol

import "testing"

// The readable names are llvm-cxxfilt 22's.
func TestDemangleAsLLVM(t *testing.T) {
	for mangled, want := range map[string]string{
		"_ZN9TextTablelsI4pg_tEERS_RKT_": "TextTable& TextTable::operator<<<pg_t>(pg_t const&)",
		"_ZN1AltIiEEbT_":                 "bool A::operator<<int>(int)",
		"_Z1fi.cold":                     "f(int) (.cold)",
		"_Z1fIiEvRT_.isra.0.cold":        "void f<int>(int&) (.isra.0.cold)",
		"_ZN1a3b.c1dEv.llvm.12":          "a::b.c::d() (.llvm.12)",
		"_Z1fI1AIiEEvv":                  "void f<A<int>>()",
		"_Z.cold":                        "_Z.cold",
	} {
		if got := Demangle(mangled, DemangleLLVM); got != want {
			t.Errorf("%s is %q, want %q", mangled, got, want)
		}
	}
}

// The readable names are GNU c++filt's, without the hash.
func TestRustNamesKeepTheirUnderscores(t *testing.T) {
	for mangled, want := range map[string]string{
		"_ZN3std2io5stdio6_print17h0123456789abcdefE":                  "std::io::stdio::_print",
		"_ZN3std12__rust_begin17h0123456789abcdefE.llvm.12":            "std::__rust_begin",
		"_ZN1r4main28_$u7b$$u7b$closure$u7d$$u7d$17h0123456789abcdefE": "r::main::{{closure}}",
		"_ZN2_a17has_seventeen_lenEv":                                  "_a::has_seventeen_len",
	} {
		if got := Demangle(mangled, DemangleShort); got != want {
			t.Errorf("%s is %q, want %q", mangled, got, want)
		}
	}
}
