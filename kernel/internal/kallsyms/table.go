package kallsyms

import (
	"slices"
	"sort"

	"github.com/profsym/profsym/internal/base/spans"
)

const (
	pageSize = 4096
	// maxFunction is more than any function takes. A longer gap lies between two regions.
	maxFunction = 1 << 20
)

// A Table is a parsed list. It does not change, and is safe for concurrent use.
type Table struct {
	Outline
	core, loaded []entry // by address; of those at one address, the best name is last
	names        string
	modules      []string // by number; 0 is the core kernel
}

// An Outline is the little that tells which kernel and boot a table is of.
type Outline struct {
	Landmarks Landmarks
	// Modules has the lowest code address of each module. Generated code goes by names like "bpf".
	Modules map[string]uint64
}

// CutShort reports whether the list stops in the middle of the kernel's code.
func (o Outline) CutShort() bool { return o.Landmarks["_stext"] != 0 && o.Landmarks["_etext"] == 0 }

// Landmarks are the addresses of the symbols that bound the parts of a kernel. One that is missing is 0.
type Landmarks map[string]uint64

// Note records a symbol if it is a landmark.
func (l Landmarks) Note(name string, address uint64) {
	if len(name) < len("_end") || name[0] != '_' {
		return
	}
	for _, landmark := range [...]string{"_text", "_stext", "_etext", "_edata", "_sinittext", "_einittext", "_end"} {
		if name == landmark {
			l[landmark] = address
		}
	}
}

// An entry names code, or is a data symbol that only ends the code before it.
type entry struct {
	address            uint64
	nameStart, nameEnd uint32
	module             uint32
	binding            binding
}

// A Symbol is a function, or a label in assembly code.
type Symbol struct {
	Name    string
	Module  string // empty in the core kernel
	Address uint64
}

func (t *Table) name(e entry) string { return t.names[e.nameStart:e.nameEnd] }

func (t *Table) settle() {
	for _, entries := range [][]entry{t.core, t.loaded} {
		spans.SortBy(entries, func(e *entry) uint64 { return e.address })
		for i := 1; i < len(entries); i++ {
			if a, b := entries[i-1], entries[i]; a.address == b.address && t.compareAliases(a, b) > 0 {
				entries[i-1], entries[i] = b, a
			}
		}
	}
	t.Modules = make(map[string]uint64, len(t.modules)-1)
	seen := make([]bool, len(t.modules))
	for _, e := range t.loaded {
		if e.binding != data && !seen[e.module] {
			seen[e.module], t.Modules[t.modules[e.module]] = true, e.address
		}
	}
}

// Core returns the function of the core kernel at an address.
func (t *Table) Core(address uint64) (Symbol, bool) {
	s, sure := t.find(t.core, address)
	if !sure || t.CutShort() && s.Address == t.core[len(t.core)-1].address {
		return Symbol{}, false
	}
	return s, true
}

// Loaded returns the nearest function of a module or of generated code, if no other symbol lies between.
// The list has no sizes, and freed code leaves no trace in it. So the last function of a region is
// sure only to the end of its page, and beyond that the caller needs evidence of its own.
func (t *Table) Loaded(address uint64) (s Symbol, sure bool) { return t.find(t.loaded, address) }

func (t *Table) find(entries []entry, address uint64) (s Symbol, sure bool) {
	next := sort.Search(len(entries), func(i int) bool { return entries[i].address > address })
	if next == 0 {
		return Symbol{}, false
	}
	e := entries[next-1]
	s = Symbol{Name: t.name(e), Module: t.modules[e.module], Address: e.address}
	if s.Name == "" || standingOf(s.Name) == boundary || address-e.address >= maxFunction {
		return Symbol{}, false
	}
	if next < len(entries) {
		after := entries[next]
		inOneBlock := e.module == 0 || after.binding != data && !IsGenerated(s.Module)
		if after.module == e.module && inOneBlock && after.address-e.address < maxFunction {
			return s, true
		}
	}
	return s, address/pageSize == e.address/pageSize
}

// Functions returns the addresses of a module's functions, aliases included. A name that two have maps to 0.
func (t *Table) Functions(module string) map[string]uint64 {
	number := slices.Index(t.modules, module)
	functions := map[string]uint64{}
	for _, e := range t.loaded {
		if int(e.module) != number || e.binding == data {
			continue
		}
		if _, twice := functions[t.name(e)]; twice {
			e.address = 0
		}
		functions[t.name(e)] = e.address
	}
	return functions
}

// IsGenerated reports whether a module's name stands for code that the kernel generated, and so for no file.
func IsGenerated(module string) bool {
	return module == "bpf" || module == "__builtin__ftrace" || module == "__builtin__kprobes"
}
