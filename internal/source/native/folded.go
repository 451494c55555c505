package native

import (
	"github.com/profsym/profsym/internal/source"
	"github.com/profsym/profsym/internal/source/symtab"
)

// matchFolded corrects the symbol of each address by the function that debug info has there.
func (im *Image) matchFolded(rows []source.Row, symbols []*symtab.Symbol) {
	im.code().MatchFunctions(rows, symbols)
}
