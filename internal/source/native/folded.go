package native

import (
	"cmp"

	"github.com/profsym/profsym/internal/source"
	"github.com/profsym/profsym/internal/source/symtab"
)

// matchFolded gives code that several functions share the symbol of the one whose lines it has.
func (im *Image) matchFolded(rows []source.Row, symbols []*symtab.Symbol) {
	var chosen, matched *symtab.Symbol
	var function *source.Scope
	for i, s := range symbols {
		scope := rows[i].Scope
		if s == nil || !s.HasTwins || scope == nil {
			continue
		}
		for scope.Caller != nil {
			scope = scope.Caller
		}
		if s != chosen || scope != function {
			chosen, function = s, scope
			matched = im.code().Twin(s, cmp.Or(scope.Function.LinkageName, scope.Function.Name))
		}
		symbols[i] = matched
	}
}
