package symtab

import (
	"strconv"
	"strings"

	"github.com/profsym/profsym/internal/object"
	"github.com/profsym/profsym/internal/source"
)

// mayBeFolded reports whether a symbol and the one chosen for its address may be two functions with
// the same code, which the compiler (gcc's -fipa-icf) or the linker (--icf) made one.
func mayBeFolded(chosen, s *object.Symbol) bool {
	return s.Size == chosen.Size && s.Name != chosen.Name && !isExportedAlias(chosen, s.Name)
}

// isExportedAlias reports whether a symbol is the public name that a C library gives to its own function,
// as malloc is for __libc_malloc and je_malloc. Nothing in a file marks an alias, so the names decide.
func isExportedAlias(public *object.Symbol, own string) bool {
	name := strings.TrimSuffix(plain(public.Name), "_np") // glibc's mark for "not portable"
	if public.Binding == object.Local || isMangled(name) {
		return own == "__"+name
	}
	lastWord := name[strings.LastIndexByte(name, '_')+1:]
	return strings.HasSuffix(own, "_"+name) || strings.HasPrefix(own, "_") && strings.Contains(own, lastWord)
}

func isMangled(name string) bool {
	return strings.HasPrefix(name, "_Z") || strings.HasPrefix(name, "_R")
}

// twin returns, of s and the functions that may have been folded with it, the one that debug info
// describes by these names. It returns s if none is.
func (t *Table) twin(s *Symbol, linkageName, name string) *Symbol {
	best, bestMatch := s, matchOf(s.Name, linkageName, name)
	for _, twin := range t.twins.From(s.Addr) {
		if twin.Low != s.Addr {
			break
		}
		if m := matchOf(plain(t.symbols[twin.Value].Name), linkageName, name); m > bestMatch {
			best, bestMatch = t.symbol(twin.Value), m
		}
	}
	return best
}

// A match is how surely a symbol is that of a function, the surest last.
type match int

const (
	noMatch match = iota
	holdsName
	isClone
	isEqual
)

func matchOf(symbol, linkageName, name string) match {
	wanted := name // not a C function's linkage name, which is an internal label such as glibc's __GI_puts
	if isMangled(linkageName) {
		wanted = linkageName
	}
	switch {
	case wanted == "":
		return noMatch
	case symbol == wanted:
		return isEqual
	case strings.HasPrefix(symbol, wanted+"."): // .isra.0, .constprop.0, .cold
		return isClone
	case linkageName == "" && isMangled(symbol) && strings.Contains(symbol, strconv.Itoa(len(name))+name):
		return holdsName // gcc gives a static C++ function no linkage name
	}
	return noMatch
}

// MatchFunctions corrects what [Table.FindAll] found by the functions that debug info has at the same
// addresses. Code that several functions share gets the symbol of the one whose lines it has. A function
// without a symbol gets the one at its start, whose size a stripped table or a dSYM may not give.
func (t *Table) MatchFunctions(rows []source.Row, symbols []*Symbol) {
	var lastFound, matched *Symbol
	var lastFunction *source.Scope
	for i, found := range symbols {
		function := rows[i].Scope
		if function == nil || found != nil && !found.HasTwins {
			continue
		}
		for function.Caller != nil {
			function = function.Caller
		}
		if found != lastFound || function != lastFunction {
			lastFound, lastFunction = found, function
			matched = t.symbolOf(function, found)
		}
		symbols[i] = matched
	}
}

func (t *Table) symbolOf(function *source.Scope, found *Symbol) *Symbol {
	if found == nil {
		atStart, ok := t.Find(function.Start)
		if !ok || atStart.Addr != function.Start || atStart.Size != 0 {
			return nil
		}
		found = &atStart
	}
	return t.twin(found, function.Function.LinkageName, function.Function.Name)
}
