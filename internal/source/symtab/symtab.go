// Package symtab chooses, from the symbols of a binary, one name for each address.
package symtab

import (
	"cmp"
	"slices"
	"strings"

	"github.com/profsym/profsym/internal/base/spans"
	"github.com/profsym/profsym/internal/object"
)

// A Symbol is the chosen name of a range of addresses. Its strings may be views of a mapped file.
type Symbol struct {
	Name       string
	Source     string // as in object.Symbol
	Addr, Size uint64 // Size is 0 where the end had to be guessed
	HasTwins   bool   // other functions may have been folded with it; see [Table.MatchFunctions]
}

// A Table finds the symbol at an address. It is safe for concurrent use.
type Table struct {
	symbols []object.Symbol
	spans   spans.Table
	twins   spans.Table // the first byte of each symbol that may be folded with the chosen one
}

// Code returns the table of the functions and labels in these files.
func Code(files ...*object.File) *Table {
	return build(collect(files, func(kind object.SymbolKind) bool { return kind != object.Data }))
}

// Data returns the table of the variables in these files.
func Data(files ...*object.File) *Table {
	return build(collect(files, func(kind object.SymbolKind) bool { return kind == object.Data }))
}

// Stubs returns the table of a binary's PLT stubs, named name@plt. The other files may name its ifuncs.
func Stubs(binary *object.File, files ...*object.File) *Table {
	resolvers := build(collect(files, func(kind object.SymbolKind) bool { return kind == object.Resolver }))
	var symbols []object.Symbol
	for _, stub := range binary.Stubs() {
		if resolver, ok := resolvers.Find(stub.Resolver); ok && stub.Name == "" && resolver.Addr == stub.Resolver {
			stub.Name = resolver.Name
		}
		if stub.Name != "" {
			symbols = append(symbols, object.Symbol{Name: stub.Name, Addr: stub.Addr, Size: stub.Size, SectionEnd: stub.Addr + stub.Size})
		}
	}
	table := build(symbols)
	for i := range table.symbols {
		table.symbols[i].Name = plain(table.symbols[i].Name) + "@plt"
	}
	return table
}

func collect(files []*object.File, wanted func(object.SymbolKind) bool) []object.Symbol {
	count := 0
	for _, file := range files {
		count += file.SymbolCount()
	}
	symbols := make([]object.Symbol, 0, count)
	for _, file := range files {
		for s := range file.Symbols() {
			if s.Descriptor {
				s = entryPoint(s, files)
			}
			if wanted(s.Kind) {
				symbols = append(symbols, s)
			}
		}
	}
	return symbols
}

// entryPoint moves the symbol of a function descriptor to the function's code. A separate debug file
// has the symbol but not the descriptor, so any of the files may give it.
func entryPoint(s object.Symbol, files []*object.File) object.Symbol {
	for _, file := range files {
		if address, section := file.EntryPoint(s.Addr); section != nil {
			s.Kind = object.Function
			s.Addr = address
			s.SectionEnd = section.Addr + section.Size
			break
		}
	}
	return s
}

// build chooses one symbol at each address, and gives an end to those that have no size.
func build(symbols []object.Symbol) *Table {
	list := make([]spans.Span, len(symbols))
	for i := range symbols {
		list[i] = spans.Span{Low: symbols[i].Addr, Value: uint64(i)}
	}
	spans.SortBy(list, func(s *spans.Span) uint64 { return s.Low })
	chosen := list[:0]
	var twins []spans.Span
	var enclosingEnd uint64
	for i := 0; i < len(list); {
		first := i
		best := list[first]
		for i++; i < len(list) && list[i].Low == best.Low; i++ {
			if compareAliases(&symbols[list[i].Value], &symbols[best.Value]) < 0 {
				best = list[i]
			}
		}
		s := &symbols[best.Value]
		for _, other := range list[first:i] {
			if other != best && mayBeFolded(s, &symbols[other.Value]) {
				twins = append(twins, spans.Span{Low: s.Addr, High: s.Addr + 1, Value: other.Value})
			}
		}
		best.High = s.SectionEnd
		switch {
		case s.Size > 0:
			best.High = min(best.High, s.Addr+s.Size)
			enclosingEnd = max(enclosingEnd, best.High)
		case s.Exported || s.Kind == object.Data: // what follows may be something without a symbol
			best.High = min(best.High, s.Addr+1)
		default:
			if i < len(list) {
				best.High = min(best.High, list[i].Low)
			}
			if enclosingEnd > s.Addr {
				best.High = min(best.High, enclosingEnd)
			}
		}
		chosen = append(chosen, best)
	}
	return &Table{symbols, spans.Flatten(chosen), twins}
}

// compareAliases is the one rule for symbols of the same address. The better is: the one that is
// inside its section, the larger, a function before a label, a current version before an old one, the
// stronger binding, the one with fewer leading underscores, the shorter, the first in byte order.
func compareAliases(a, b *object.Symbol) int {
	if order := cmp.Or(
		compareBool(a.Addr < a.SectionEnd, b.Addr < b.SectionEnd),
		cmp.Compare(b.Size, a.Size),
		cmp.Compare(b.Kind, a.Kind),
	); order != 0 {
		return order
	}
	if a.Name == b.Name {
		return compareBool(!a.Exported, !b.Exported)
	}
	aName, bName := plain(a.Name), plain(b.Name)
	underscores := func(name string) int { return len(name) - len(strings.TrimLeft(name, "_")) }
	current := func(full, name string) bool { return full == name || strings.HasPrefix(full[len(name):], "@@") }
	return cmp.Or(
		compareBool(current(a.Name, aName), current(b.Name, bName)),
		cmp.Compare(b.Binding, a.Binding),
		cmp.Compare(underscores(aName), underscores(bName)),
		cmp.Compare(len(aName), len(bName)),
		strings.Compare(aName, bName),
		compareBool(!a.Exported, !b.Exported),
	)
}

// compareBool puts true first.
func compareBool(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// plain drops what only the linker needs: a symbol version, or the mark on Go's assembler functions.
func plain(name string) string {
	if strings.HasPrefix(name, "?") { // in Microsoft's names, @ ends an identifier
		return name
	}
	if at := strings.IndexByte(name, '@'); at > 0 && name[at:] != "@plt" && !strings.ContainsAny(name[at:], `/ "[]()`) {
		return name[:at]
	}
	return strings.TrimSuffix(name, ".abi0")
}

// Find returns the symbol that covers an address.
func (t *Table) Find(address uint64) (Symbol, bool) {
	index, ok := t.spans.Find(address)
	if !ok {
		return Symbol{}, false
	}
	return *t.symbol(index), true
}

func (t *Table) symbol(index uint64) *Symbol {
	s := &t.symbols[index]
	return &Symbol{Name: plain(s.Name), Source: s.Source, Addr: s.Addr, Size: s.Size}
}

// FindAll returns the symbol of each of the sorted addresses, or nil. Neighbours share theirs.
func (t *Table) FindAll(sorted []uint64) []*Symbol {
	found := make([]*Symbol, len(sorted))
	rest := t.spans
	for i := 0; i < len(sorted); {
		rest = rest.From(sorted[i])
		if len(rest) == 0 {
			break
		}
		if sorted[i] < rest[0].Low {
			i++
			continue
		}
		shared := t.symbol(rest[0].Value)
		_, shared.HasTwins = t.twins.Find(shared.Addr)
		for ; i < len(sorted) && sorted[i] < rest[0].High; i++ {
			found[i] = shared
		}
	}
	return found
}

// AppendBounds appends every address at which the answer of Find changes.
func (t *Table) AppendBounds(bounds []uint64) []uint64 {
	bounds = slices.Grow(bounds, 2*len(t.spans))
	for _, span := range t.spans {
		bounds = append(bounds, span.Low, span.High)
	}
	return bounds
}
