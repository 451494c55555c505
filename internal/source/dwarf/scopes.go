package dwarf

import (
	"fmt"
	"slices"

	"github.com/profsym/profsym/internal/base/binread"
	"github.com/profsym/profsym/internal/base/limit"
	"github.com/profsym/profsym/internal/base/spans"
	"github.com/profsym/profsym/internal/source"
)

// findFunctions gives each of the worker's addresses its innermost scope. The first function that
// holds an address keeps it, so the walk may stop as soon as all have one, and the answer for one
// address does not depend on the others.
func (w *worker) findFunctions(u *unit) {
	// Most functions are defined at the top or in a namespace: jump over all else.
	c := u.entries
	for w.unresolved > 0 && c.Len() > 0 {
		a := u.next(&c)
		switch {
		case a == nil:
		case a.role == roleFunction:
			u.read(&c, a, &w.entry)
			if !w.enterFunction(u, &c, a) {
				u.skipChildren(&c, a, &w.entry)
			}
		case !a.hasChildren, a.role == roleNamespace:
			u.skip(&c, a)
		case a.role == roleDeclared:
			u.skipTree(&c, a)
		default:
			u.skipToSibling(&c, a)
		}
	}
	if u.check(&c) != nil || w.unresolved == 0 {
		return
	}
	// The rest are lambdas, methods of local classes and nested functions, or in no function at all.
	w.eachEntry(u, 1<<roleFunction, func(c binread.Cursor, a *abbreviation) bool {
		w.enterFunction(u, &c, a)
		return u.check(&c) == nil && w.unresolved > 0
	})
}

// eachEntry reads every entry whose role has its bit in roles, at any depth, into w.entry until visit returns false.
func (w *worker) eachEntry(u *unit, roles uint, visit func(children binread.Cursor, a *abbreviation) bool) {
	c := u.entries
	for c.Len() > 0 {
		a := u.next(&c)
		switch {
		case a == nil:
		case roles&(1<<a.role) == 0:
			u.skip(&c, a)
		default:
			u.read(&c, a, &w.entry)
			if c.Failed() || !visit(c, a) {
				_ = u.check(&c) // kept in the unit
				return
			}
		}
	}
	_ = u.check(&c)
}

// enterFunction takes the function in w.entry. If it holds an unresolved address, it walks the function's
// children for inlined calls and returns true.
func (w *worker) enterFunction(u *unit, c *binread.Cursor, a *abbreviation) bool {
	function := w.addScope(u, 0)
	if function == 0 {
		return false
	}
	if a.hasChildren {
		w.walkChildren(u, c, function, 1)
	}
	return true
}

// walkChildren finds the DW_TAG_inlined_subroutine entries among a scope's children, through lexical blocks.
func (w *worker) walkChildren(u *unit, c *binread.Cursor, parent int32, depth int) {
	if depth > limit.EntryDepth {
		u.fail(fmt.Errorf("entries are nested more than %d deep", limit.EntryDepth))
		c.Fail()
	}
	for c.Len() > 0 {
		a := u.next(c)
		switch {
		case a == nil:
			return
		case a.role == roleInlined:
			u.read(c, a, &w.entry)
			call := w.addScope(u, parent)
			if call == 0 {
				u.skipChildren(c, a, &w.entry)
			} else if a.hasChildren {
				w.walkChildren(u, c, call, depth+1)
			}
		case !a.hasChildren:
			u.skip(c, a)
		case a.role == roleBlock:
			u.skip(c, a)
			w.walkChildren(u, c, parent, depth+1)
		default:
			u.skipTree(c, a)
		}
	}
}

// addScope makes a scope of w.entry if it holds any address that it may take, and returns its number or 0.
// A function takes unresolved addresses, an inlined call those of its parent's tree, whose scopes
// have the numbers from the parent's on.
func (w *worker) addScope(u *unit, parent int32) int32 {
	e := &w.entry
	number := int32(len(w.scopes))
	taken := 0
	w.ranges = u.appendRanges(w.ranges[:0], e)
	if parent == 0 && slices.ContainsFunc(w.ranges, w.data.dropped) {
		return 0
	}
	for _, r := range w.ranges {
		for i := spans.Search(w.addresses, r.low); i < len(w.addresses) && w.addresses[i] < r.high; i++ {
			if owner := w.owners[i]; owner >= parent && (parent != 0 || owner == 0) {
				w.owners[i] = number
				taken++
			}
		}
	}
	if taken == 0 {
		return 0
	}
	scope := allocate(&w.scopeBlock)
	w.scopes = append(w.scopes, scope)
	if parent == 0 {
		w.unresolved -= taken
		scope.Start = w.ranges[0].low
	} else {
		scope.Caller = w.scopes[parent]
		scope.Call = source.Position{
			Line:          uint32(e.number(atCallLine)),
			Column:        uint32(e.number(atCallColumn)),
			Discriminator: uint32(e.number(atDiscriminator)),
		}
		if e.has(atCallFile) {
			scope.Call.File = u.sourceFile(e.number(atCallFile))
		}
	}
	scope.Function = w.functionOf(u, e)
	return number
}
