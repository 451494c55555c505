package demangle

import (
	"bytes"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/profsym/profsym/internal/base/testenv"
)

func fixtureNames(t testing.TB) []string { return lines(testenv.Read(t, "demangle/cxx.txt")) }

// compareFastPath checks a name against the library if the fast path prints it, and reports whether it does.
func compareFastPath(t *testing.T, w *workspace, mangled string, style Style) bool {
	tree, suffix := w.parser.parse(mangled, style)
	if tree == nil || w.parser.work > maxWork {
		return false
	}
	got, ok := w.print(tree, suffix, style)
	if !ok {
		return false
	}
	want, _ := byLibrary(w.parser.forLibrary(), suffix, style)
	if got != want {
		t.Errorf("%q in style %d is\n%s, want\n%s", mangled, style, got, want)
	}
	return true
}

// compareAll checks that every name comes out as from the library, and most by the fast path.
func compareAll(t *testing.T, names []string, styles ...Style) {
	var w workspace
	for _, style := range styles {
		fast := 0
		for _, mangled := range names {
			if compareFastPath(t, &w, mangled, style) {
				fast++
				continue
			}
			_, suffix := w.parser.parse(mangled, style)
			want, wantOK := byLibrary(w.parser.forLibrary(), suffix, style)
			got, ok := itanium(mangled, style)
			if ok != wantOK || ok && got != want {
				t.Errorf("%q in style %d is\n%s, want\n%s", mangled, style, got, want)
			}
		}
		if fast <= len(names)*8/10 {
			t.Errorf("in style %d the fast path serves only %d of %d names", style, fast, len(names))
		}
	}
}

func TestFixtureEqualsLibrary(t *testing.T) { compareAll(t, fixtureNames(t), styles...) }

func TestInstalledLibrariesEqualLibrary(t *testing.T) { compareAll(t, installedNames(t), Short, LLVM) }

func installedNames(t *testing.T) []string {
	// LLVM's own programs link to libLLVM and libstdc++.
	program, err := filepath.EvalSymlinks(testenv.Tool(t, "llvm-nm-22", "llvm-nm"))
	if err != nil {
		t.Fatal(err)
	}
	loaded, err := exec.Command(testenv.Tool(t, "ldd"), program).Output()
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for path := range strings.FieldsSeq(string(loaded)) {
		if !strings.Contains(path, "/libLLVM") && !strings.Contains(path, "/libstdc++") {
			continue
		}
		symbols, err := exec.Command(program, "--dynamic", "--just-symbol-name", "--no-sort", path).Output()
		if err != nil {
			t.Fatal(err)
		}
		for name := range bytes.FieldsSeq(symbols) {
			mangled, _, _ := strings.Cut(string(name), "@")
			if strings.HasPrefix(mangled, "_Z") {
				names = append(names, mangled)
			}
		}
	}
	if len(names) == 0 {
		testenv.Missing(t, program+" is linked statically")
	}
	return names
}

// The library cannot be the judge of these: see respell.go.
func TestUnresolvedNamesEqualLLVM(t *testing.T) {
	hasScope := regexp.MustCompile(`sr(N|[1-9])`)
	names := slices.DeleteFunc(slices.Concat(fixtureNames(t), installedNames(t)), func(name string) bool { return !hasScope.MatchString(name) })
	filter := exec.Command(testenv.Tool(t, "llvm-cxxfilt-22"))
	filter.Stdin = strings.NewReader(strings.Join(names, "\n"))
	out, err := filter.Output()
	if err != nil {
		t.Fatal(err)
	}
	withoutParentheses := strings.NewReplacer("(", "", ")", "").Replace // the library puts fewer around operands
	compared := 0
	for i, want := range lines(out) {
		if want == names[i] { // LLVM fails on most of GCC's
			continue
		}
		compared++
		if got := Name(names[i], LLVM); withoutParentheses(got) != withoutParentheses(want) {
			t.Errorf("%q is\n%s, want\n%s", names[i], got, want)
		}
	}
	if compared == 0 {
		t.Error("no name has an unresolved scope")
	}
}

// These are the names that GCC 12 and Clang 22 give functions with the parameters (T, A*, A*, B*, B*), for T = B.
func TestSubstitutionsAfterUnresolvedNames(t *testing.T) {
	for signature, names := range map[string][]string{
		"If<Is<B>::value && n::Is<B>::value>::type both<B>": {
			"_Z4bothI1BEN2IfIXaasr2IsIT_E5valuesrN1n2IsIS3_EE5valueEE4typeES3_P1ASB_PS0_SC_",
			"_Z4bothI1BEN2IfIXaasr2IsIT_EE5valuesr1n2IsIS2_EE5valueEE4typeES2_P1AS6_PS0_S7_",
		},
		"If<B::In::value>::type param<B>": {
			"_Z5paramI1BEN2IfIXsrNT_2InE5valueEE4typeES2_P1AS7_PS0_S8_",
			"_Z5paramI1BEN2IfIXsrNT_2InE5valueEE4typeES2_P1AS6_PS0_S7_",
		},
		"If<Is<B>::value>::type global<B>": {
			"_Z6globalI1BEN2IfIXsr2IsIT_E5valueEE4typeES3_P1AS8_PS0_S9_",
			"_Z6globalI1BEN2IfIXsr2IsIT_EE5valueEE4typeES2_P1AS6_PS0_S7_",
		},
		"If<Is<B>::In::value>::type nested<B>": {
			"_Z6nestedI1BEN2IfIXsrN2IsIT_E2InE5valueEE4typeES3_P1AS9_PS0_SA_",
			"_Z6nestedI1BEN2IfIXsr2IsIT_E2InE5valueEE4typeES2_P1AS6_PS0_S7_",
		},
		"If<n::Is<B>::value>::type spaced<B>": {
			"_Z6spacedI1BEN2IfIXsrN1n2IsIT_EE5valueEE4typeES4_P1AS9_PS0_SA_",
			"_Z6spacedI1BEN2IfIXsr1n2IsIT_EE5valueEE4typeES2_P1AS6_PS0_S7_",
		},
		"If<n::Is<B>::value>::type n::inside<B>": {
			"_ZN1n6insideI1BEEN2IfIXsrNS_2IsIT_EE5valueEE4typeES4_P1AS9_PS1_SA_",
			"_ZN1n6insideI1BEEN2IfIXsr1n2IsIT_EE5valueEE4typeES3_P1AS7_PS1_S8_",
		},
	} {
		for _, mangled := range names {
			if got, want := Name(mangled, LLVM), signature+"(B, A*, A*, B*, B*)"; got != want {
				t.Errorf("%s is %q, want %q", mangled, got, want)
			}
		}
	}
}

// rareNames have productions that the fixture lacks.
var rareNames = []string{
	"_ZNW1m1A1fES0_", "_ZNW1mWP1p1A1fENS0_1BES2_", "_ZGIW1m", "_ZGR1x_", "_ZGTt1fv", "_ZTC1A0_1B", "_ZTAXtl1ALi1EEE",
	"_ZDC1a1bE", "_ZN1AF1fEv", "_ZNH1A1fES_", "_ZZ1fvEd_1x", "_ZZ1fvEs_0", "_ZN1AUb_E", "_ZN1A1xMUlvE_clEv", "_ZN1Av11xEv",
	"_Z1fUa9enable_ifIXLi1EEEv", "_Z1fDv4_fDv_Li2E_iCdGfDF16_DB7_U2asiu3fooTs1AS4_", "_Z1fIiEvu7__decayIT_ES1_",
	"_Z1fPDOLb1EEFvvEPDwiEFvvEPDxFvvES0_", "_Z1fILi1EEvPAT__i", "_Z1fITnDaLi1EEvv", "_Z1fITk1CiEvDk1D",
	"_ZZ1fvENKUlTyTnT_TpTyTtTyET_E_clIiLi1EJE1AEEDaS_", "_ZN1AcvT_IiEEv", "_ZN1AcvT_I1BI1CS3_EEEv", "_ZNSsC1Ev", "_ZNSoD0Ev",
	"_Z1fIiEDTcldtfp_1gfL0p_EET_", "_Z1fIiEDTnw_T_piLi1EEES0_", "_Z1fIiEDTcvT__EES0_", "_Z1fIJiEEDTflplfp_EDpT_",
	"_Z1fIJiEEDTsZT_EDTcl1gspfp_EE", "_Z1fIiEDTplsr1AIT_E1xLi1EES1_", "_Z1fIiEDTsrNT_1BE1xES0_", "_Z1fIiEDTptfp_dnT_Ev",
	"_Z1fIiEDTu1gT_EEv", "_Z1fIXadL_Z1gvEEEvv", "_Z1fIiEvvQrQT__Xfp_NR1CTT_QLb1EE", "_Z1fIiEDTqufp_ppfp_pp_fp_Ev",
}

func TestRareNamesReachLibrary(t *testing.T) {
	for _, mangled := range rareNames {
		var p parser
		p.parse(mangled, Full)
		want, ok := byLibrary(p.forLibrary(), "", Full)
		if got := Name(mangled, Full); got != want || !ok {
			t.Errorf("%s is %q, want %q", mangled, got, want)
		}
	}
}

func FuzzFastPath(f *testing.F) {
	for i, name := range fixtureNames(f) {
		if len(name) < 80 && i%4 == 0 {
			f.Add(name[2:])
		}
	}
	for _, name := range rareNames {
		f.Add(name[2:])
	}
	for _, name := range []string{ // where the library has a reading of its own
		"N1AcvicviEv", "N1AcvZ1fIJivEEiT_iE1xEv", "Z1fvENKUlMiT_E_clEv", "1fIiEZTVA2_T_E1xv", "1f1AINcmEE",
	} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, encoding string) {
		if len(encoding) > maxInput || strings.Contains(encoding, "<") { // byLibrary would take it for an operator's
			return
		}
		var w workspace
		for _, style := range styles {
			compareFastPath(t, &w, "_Z"+encoding, style)
		}
	})
}

func BenchmarkItanium(b *testing.B) {
	names := fixtureNames(b)
	for name, style := range map[string]Style{"short": Short, "llvm": LLVM} {
		b.Run(name+"/ours", func(b *testing.B) {
			for i := 0; b.Loop(); i++ {
				Name(names[i%len(names)], style)
			}
		})
		b.Run(name+"/library", func(b *testing.B) {
			for i := 0; b.Loop(); i++ {
				byLibrary(names[i%len(names)], "", style)
			}
		})
	}
}
