package dwarf

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/profsym/profsym/internal/base/binread"
)

const (
	// maxQualifiers bounds the scopes around a declaration.
	maxQualifiers = 64
	// maxQualifiedName bounds a qualified name, in bytes. Template arguments make some very long.
	maxQualifiedName = 16 << 10
)

// A parent is an entry that has children, by its offsets in .debug_info.
type parent struct {
	entry         uint64
	children, end uint64
}

// hasScopes reports whether the unit is of a language that joins scopes with "::".
// The partial units of dwz name no language, and have that of the unit that refers to them.
func (u *unit) hasScopes(referrer *unit) bool {
	switch cmp.Or(u.root.number(atLanguage), referrer.root.number(atLanguage)) {
	case langCPlusPlus, langCPlusPlus03, langCPlusPlus11, langCPlusPlus14, langCPlusPlus17, langCPlusPlus20, langObjCPlusPlus, langRust:
		return true
	}
	return false
}

// qualify returns the name of a declaration with the namespaces, types and functions around it.
// It returns "" if there are none, or if one of them cannot be named.
func (w *worker) qualify(d declaration) string {
	names := []string{d.name}
	size := len(d.name)
	for range maxQualifiers {
		scope, ok := d.unit.scopeAround(d.offset)
		if !ok {
			if len(names) == 1 || d.unit.err != nil {
				return ""
			}
			slices.Reverse(names)
			return strings.Join(names, "::")
		}
		var e entry
		c := d.unit.entries.From(scope)
		a := d.unit.next(&c)
		d.unit.read(&c, a, &e)
		// A scope that is defined outside its own scope leads to its declaration, as a function does.
		var err error
		d, err = w.declarationOf(d.unit, &e, nil)
		name := cmp.Or(d.name, unnamedScope(a.role, &e, names[len(names)-1]))
		size += len(name)
		if err != nil || name == "" || size > maxQualifiedName {
			return ""
		}
		names = append(names, name)
	}
	return ""
}

// unnamedScope returns what stands for a scope without DW_AT_name, given the name of its member.
// It returns "" if the scope has a name that is out of reach, in a type unit or a missing file.
func unnamedScope(r role, e *entry, member string) string {
	switch {
	case e.has(atName), e.has(atSignature), e.has(atSpecification):
		return ""
	case r == roleNamespace:
		return "(anonymous namespace)"
	case r != roleType:
		return ""
	}
	kind := "unnamed type"
	if strings.HasPrefix(member, "operator()") || strings.Contains(member, "<lambda>") || member == "_FUN" {
		kind = "lambda"
	}
	// gcc gives a lambda's operator() no declaration, so only this position tells two of them apart.
	switch {
	case e.has(atDeclColumn):
		return fmt.Sprintf("{%s at %d:%d}", kind, e.number(atDeclLine), e.number(atDeclColumn))
	case e.has(atDeclLine):
		return fmt.Sprintf("{%s at %d}", kind, e.number(atDeclLine))
	}
	return "{" + kind + "}"
}

// scopeAround returns the offset of the innermost namespace, type or function whose children hold
// an offset. Entries have no link to their parent, so the search descends from the unit's root.
func (u *unit) scopeAround(offset uint64) (scope uint64, found bool) {
	level := parent{children: u.entries.Pos(), end: u.end()}
	for range maxQualifiers {
		list := u.parentsIn(level)
		i, _ := slices.BinarySearchFunc(list, offset+1, func(p parent, target uint64) int { return cmp.Compare(p.end, target) })
		if i == len(list) || list[i].children > offset {
			return scope, found
		}
		level = list[i]
		c := u.entries.From(level.entry)
		if u.next(&c).role != roleBlock {
			scope, found = level.entry, true
		}
	}
	return 0, false
}

// parentsIn lists, once, the children of an entry that can hold a function's declaration.
func (u *unit) parentsIn(level parent) []parent {
	list, known := u.parents[level.children]
	if known {
		return list
	}
	c := u.entries.From(level.children)
	for c.Pos() < level.end {
		start := c.Pos()
		a := u.next(&c)
		if a == nil {
			break
		}
		if !a.hasChildren || a.role == roleOther {
			u.skipTree(&c, a)
			continue
		}
		children := u.childrenOf(c, a)
		u.skipTree(&c, a)
		list = append(list, parent{entry: start, children: children, end: c.Pos()})
	}
	if u.check(&c) != nil {
		list = nil
	}
	if u.parents == nil {
		u.parents = map[uint64][]parent{}
	}
	u.parents[level.children] = list
	return list
}

// childrenOf returns the offset just past the attributes that a cursor is at.
func (u *unit) childrenOf(c binread.Cursor, a *abbreviation) uint64 {
	u.skip(&c, a)
	return c.Pos()
}
