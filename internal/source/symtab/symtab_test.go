package symtab

import (
	"testing"

	"github.com/profsym/profsym/internal/object"
)

// In each case the loser is the better by the later parts of the rule.
func TestAliases(t *testing.T) {
	function := func(name string, binding object.Binding) object.Symbol {
		return object.Symbol{Name: name, Addr: 0x100, Size: 0x10, SectionEnd: 0x200, Kind: object.Function, Binding: binding}
	}
	atSectionEnd, longer, label := function("a", object.Global), function("whole", object.Local), function("a", object.Global)
	atSectionEnd.SectionEnd, atSectionEnd.Size, longer.Size, longer.Kind, label.Kind = 0x100, 0x20, 0x20, object.Label, object.Label
	for rule, c := range map[string]struct {
		winner, loser object.Symbol
		want          string
	}{
		"inside its section": {function("inside", object.Local), atSectionEnd, "inside"},
		"larger":             {longer, function("a", object.Global), "whole"},
		"function":           {function("function", object.Local), label, "function"},
		"current version":    {function("free@@V2", object.Weak), function("cf@V1", object.Global), "free"},
		"global":             {function("__global", object.Global), function("a", object.Weak), "__global"},
		"weak":               {function("__weak", object.Weak), function("a", object.Local), "__weak"},
		"fewer underscores":  {function("_malloc", object.Global), function("__m", object.Global), "_malloc"},
		"shorter":            {function("z@@VERSION", object.Global), function("ab", object.Global), "z"},
		"byte order":         {function("ab", object.Global), function("ac", object.Global), "ab"},
	} {
		for _, symbols := range [][]object.Symbol{{c.winner, c.loser}, {c.loser, c.winner}} {
			if got, _ := build(symbols).Find(0x100); got.Name != c.want {
				t.Errorf("%s: %q is chosen from %+v, want %q", rule, got.Name, symbols, c.want)
			}
		}
	}
}
