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
