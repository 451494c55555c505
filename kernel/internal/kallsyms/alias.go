package kallsyms

import (
	"cmp"
	"strings"
)

// binding is what a symbol's type letter says, the better name for code last.
type binding uint8

const (
	data binding = iota
	local
	weak
	global
)

func bindingOf(kind byte) binding {
	switch kind {
	case 'T':
		return global
	case 'W', 'w':
		return weak
	case 't':
		return local
	}
	return data
}

// standing is what a name says of its symbol, the one that decides among aliases last.
type standing int

const (
	nameless standing = iota
	doubtful          // spelled like a marker, or an alias that every module has; yet it may be all that a function is called
	boundary          // the linker's mark at the edge of a section, which names no code
	function
)

func standingOf(name string) standing {
	switch name {
	case "":
		return nameless
	case "_text", "_stext", "_etext", "_sinittext", "_einittext", "__pi__text", "__init_begin", "__init_end":
		return boundary
	case "init_module", "cleanup_module":
		return doubtful
	}
	if !strings.HasPrefix(name, "__") {
		return function
	}
	for _, edge := range [...]string{"_start", "_begin", "_end"} {
		if section, ok := strings.CutSuffix(name, edge); ok {
			if strings.HasSuffix(section, "_text") || section == "__inittext" || section == "__exittext" {
				return boundary
			}
			return doubtful
		}
	}
	return function
}

// compareAliases is positive if a is the better of two names for one address: a function before a
// marker, then the stronger binding, fewer leading underscores, the shorter name, the first in the alphabet.
func (t *Table) compareAliases(a, b entry) int {
	x, y := t.name(a), t.name(b)
	underscores := func(name string) int { return len(name) - len(strings.TrimLeft(name, "_")) }
	return cmp.Or(
		cmp.Compare(standingOf(x), standingOf(y)),
		cmp.Compare(a.binding, b.binding),
		cmp.Compare(underscores(y), underscores(x)),
		cmp.Compare(len(y), len(x)),
		strings.Compare(y, x),
	)
}
