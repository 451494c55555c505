package demangle

import (
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"testing"

	library "github.com/ianlancetaylor/demangle"
)

func substitutionOf(id int) string {
	if id == 0 {
		return "S_"
	}
	return "S" + strings.ToUpper(strconv.FormatInt(int64(id-1), 36)) + "_"
}

// chain repeats a pattern in which each % is the substitution that the round before added last.
func chain(start, pattern string, first, added, rounds int) string {
	for i := range rounds {
		start += strings.ReplaceAll(pattern, "%", substitutionOf(first+i*added))
	}
	return start
}

// nest puts a pattern into its own %, again and again.
func nest(pattern, core string, rounds int) string {
	before, after, _ := strings.Cut(pattern, "%")
	return strings.Repeat(before, rounds) + core + strings.Repeat(after, rounds)
}

// cxxBombs make the library's work grow exponentially with the rounds, each in another way.
var cxxBombs = map[string]func(rounds int) string{
	"template parameters": func(n int) string { return chain("_Z1fIiEv1AIT_T_E", "S0_I%%E", 4, 1, n) },
	"member pointers":     func(n int) string { return chain("_Z1fIiEvT_", "M%%", 1, 1, n) },
	"lambdas":             func(n int) string { return chain("_Z1fDv1_i", "NUl%%E_E", 0, 1, n) },
	"expressions":         func(n int) string { return chain("_Z1fIiEvT_", "DTplst%st%E", 1, 1, n) },
	"arguments":           func(n int) string { return "_Z1gDv1_" + nest("Z1fI%EvT_T_E1x", "i", n) },
	"pack expansions":     func(n int) string { return "_Z1fIJiiEEv" + nest("DpFT_%E", "i", n) },
	"conversions":         func(n int) string { return "_Z" + nest("N1AcvT_I%EE", "i", n) + "v" },
}

func TestBombsStayMangled(t *testing.T) {
	for name, bomb := range cxxBombs {
		if small := bomb(1); Name(small, Full) == small {
			t.Errorf("%s: %s is not a valid name", name, small)
		}
		if large := bomb(60); Name(large, Full) != large {
			t.Errorf("%s: %s was demangled", name, large)
		}
	}
}

var tableSize = regexp.MustCompile(`^substitution index out of range \(1679616 >= (\d+)\)`)

// checkCost checks what the bound rests on, for a name that the parser admits.
func checkCost(t *testing.T, mangled string) {
	var p parser
	tree, suffix := p.parse(mangled, Full)
	if tree == nil || suffix != "" || p.work > maxWork/16 {
		return
	}
	// The library allocates at each step of its walks.
	allocations := testing.AllocsPerRun(1, func() { byLibrary(p.forLibrary(), "", LLVM) })
	if int64(allocations) > 5*(p.work+int64(len(mangled))) {
		t.Errorf("%q takes %.0f allocations for a work of %d", mangled, allocations, p.work)
	}
	// Its complaint about one more parameter gives away the size of its table of substitutions.
	want := strconv.Itoa(len(p.substitutions) + len(p.extras))
	_, err := library.ToAST(p.forLibrary() + "SZZZZ_")
	match := tableSize.FindStringSubmatch(fmt.Sprint(err))
	if tree.kind == kindEncoding && match != nil && match[1] != want {
		t.Errorf("%q has %s substitutions in the library and %s here", mangled, match[1], want)
	}
}

func FuzzCost(f *testing.F) {
	for _, name := range rareNames {
		f.Add(name[2:])
	}
	for _, bomb := range cxxBombs {
		for _, rounds := range []int{2, 6, 10} {
			f.Add(bomb(rounds)[2:])
		}
	}
	f.Fuzz(func(t *testing.T, encoding string) {
		if len(encoding) < maxInput {
			checkCost(t, "_Z"+encoding)
		}
	})
}

func TestCostOfFixture(t *testing.T) {
	for _, mangled := range fixtureNames(t) {
		checkCost(t, mangled)
	}
}

func rustBackref(offset int) string { return "B" + big.NewInt(int64(offset-1)).Text(62) + "_" }

// rustDoubling adds tuples that each refer twice to the type before.
func rustDoubling(firstType string) string {
	name := "INvC1a1b"
	previous := len(name)
	name += firstType
	for range 60 {
		reference := rustBackref(previous)
		previous = len(name)
		name += "T" + reference + reference + "E"
	}
	return "_R" + name + "E"
}

func TestLongResultsAreCut(t *testing.T) {
	for _, mangled := range []string{chain("_Z1fIiEv1AIiiE", "S0_I%%E", 2, 1, 60), rustDoubling("ThhE")} {
		if got := Name(mangled, Full); len(got) != maxOutput {
			t.Errorf("%s gives %d bytes", mangled, len(got))
		}
	}
}

func TestEndlessNamesStayMangled(t *testing.T) {
	for name, mangled := range map[string]string{
		"a cycle":         "_RINvC1a1bRB7_E",
		"a constant's":    "_RINvC1a1bKRB8_E",
		"deep Rust":       "_RINvC1a1b" + strings.Repeat("R", 1000) + "hE",
		"hidden paths":    rustDoubling(fmt.Sprintf("MINvC1a1b%sEh", strings.Repeat("h", 10000))),
		"many lifetimes":  "_RINvC1a1bFGzzzzzzzz_EuE",
		"a shared name":   "_Z1fKFvvEZS_S_E1x",
		"merged throws":   "_Z1fIDwiEFvvEEvKT_",
		"deep C++":        "_Z1fDv1_" + strings.Repeat("P", 10000) + "i",
		"too long a name": "_Z1f" + strings.Repeat("i", maxInput),
	} {
		if got := Name(mangled, Full); got != mangled {
			t.Errorf("%s gives %.100s", name, got)
		}
	}
}
