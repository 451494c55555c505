package dwarf

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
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
	isBlock       bool // it is no part of a name
}

// siblings is what has been read of one list of children.
type siblings struct {
	parents []parent
	next    uint64 // the offset of the first that has not been read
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
	children := u.entries.Pos()
	for range maxQualifiers {
		list := u.parentsUpTo(children, offset)
		i, _ := slices.BinarySearchFunc(list, offset+1, func(p parent, target uint64) int { return cmp.Compare(p.end, target) })
		if i == len(list) || list[i].children > offset {
			return scope, found
		}
		children = list[i].children
		if !list[i].isBlock {
			scope, found = list[i].entry, true
		}
	}
	return 0, false
}

// parentsUpTo lists the siblings from first on that can hold a function's declaration, at least as far
// as an offset. The list is kept, and a later call goes on where this one stopped.
func (u *unit) parentsUpTo(first, offset uint64) []parent {
	if u.siblings == nil {
		u.siblings = map[uint64]siblings{}
	}
	known := u.siblings[first]
	c := u.entries.From(max(first, known.next))
	for c.Pos() <= offset {
		start := c.Pos()
		a := u.next(&c)
		if a == nil {
			c.Seek(u.end())
			break
		}
		attributes := c
		u.skipTree(&c, a)
		if a.hasChildren && a.role != roleOther {
			u.skip(&attributes, a)
			known.parents = append(known.parents, parent{entry: start, children: attributes.Pos(), end: c.Pos(), isBlock: a.role == roleBlock})
		}
	}
	if u.check(&c) != nil {
		return nil
	}
	known.next = c.Pos()
	u.siblings[first] = known
	return known.parents
}
