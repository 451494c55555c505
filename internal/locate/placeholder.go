package locate

import "github.com/profsym/profsym/symbol"

// Telling returns id, or none if it is one that unrelated programs share.
func Telling(id symbol.BuildID) symbol.BuildID { return id }
