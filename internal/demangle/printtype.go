package demangle

import "strconv"

// declarator prints a type that is built from another. Its modifiers, such as pointers and qualifiers,
// follow a plain type, but stand in the middle of a function or array type: "int (*)(char)".
func (p *printer) declarator(n *node) {
	switch base := p.baseType(n); base.kind {
	case kindFunction:
		p.plainType(base.children[0])
		p.write(" ")
		if n != base {
			p.write("(")
			p.modifiers(n)
			p.write(")")
		}
		p.write("(")
		p.nonEmpty(base.children[1:])
		p.write(")")
		p.write(base.text)
	case kindArray:
		p.array(n, base)
	default:
		p.print(base)
		p.modifiers(n)
	}
}

func (p *printer) array(n, array *node) {
	p.plainType(array.children[0])
	if n != array {
		p.write(" (")
		p.modifiers(n)
		p.write(")")
	}
	p.write(" [")
	p.write(array.text)
	p.write("]")
}

// plainType prints a node in a place where the library would weave a function or array type into the text around it.
func (p *printer) plainType(n *node) {
	if n.kind > kindBuiltin { // no name
		k := p.baseType(n).kind
		p.declineIf(k == kindFunction || k == kindArray || k == kindExpansion)
	}
	p.print(n)
}

func isModifier(n *node) bool {
	return n.kind == kindPointer || n.kind == kindReference || n.kind == kindQualified || n.kind == kindMember
}

// baseType returns a type without its modifiers.
func (p *printer) baseType(n *node) *node {
	n = p.resolve(n)
	for isModifier(n) && p.step() {
		n = p.resolve(n.last())
		p.declineIf(n.kind == kindExpansion)
	}
	return n
}

// modifiers prints the modifiers of a type, innermost first.
func (p *printer) modifiers(n *node) {
	if !isModifier(n) || !p.step() {
		return
	}
	text := n.text
	inner := p.resolve(n.last())
	switch {
	case n.kind == kindReference && inner.kind == kindReference: // they collapse, and & wins
		text = min(text, inner.text)
		inner = inner.last()
	case n.kind == kindQualified && inner.kind == kindQualified && inner.text == text:
		text = ""
	case n.kind == kindQualified && (inner.kind == kindQualified || inner.kind == kindFunction || inner.kind == kindArray):
		p.declined = true
	}
	p.modifiers(inner)
	if n.kind == kindMember {
		if !p.endsWith('(') {
			p.write(" ")
		}
		p.declineIf(p.scope.inLambda && inner.params > 0) // the library leaves out that space after "auto:1"
		p.plainType(n.children[0])
		text = "::*"
	}
	p.write(text)
}

// resolve returns the argument that a template parameter stands for, and any other node as it is.
func (p *printer) resolve(n *node) *node {
	if n.kind != kindParam || p.scope.inLambda {
		return n
	}
	if int(n.number) < len(p.scope.args) {
		arg := p.scope.args[n.number]
		if arg.kind == kindPack {
			arg = p.scope.element
		}
		if arg != nil && arg.kind != kindPack {
			return arg
		}
	}
	p.declined = true
	return n
}

func (p *printer) param(n *node) {
	switch {
	case !p.scope.inLambda:
		p.print(p.resolve(n))
	case p.style == LLVM:
		p.write("auto")
	default:
		p.write("auto:" + strconv.Itoa(int(n.number)+1))
	}
}

func (p *printer) expansion(n *node) {
	for i, element := range p.packOf(n) {
		if i > 0 {
			p.write(", ")
		}
		p.scope.element = element
		p.print(n.children[0])
		if !p.step() {
			break
		}
	}
	p.scope.element = nil
}

// packOf returns the arguments that an expansion runs over. Its pattern must name one pack, once.
func (p *printer) packOf(expansion *node) []*node {
	var room [2]*node
	packs := p.appendPacks(room[:0], expansion.children[0])
	if len(packs) != 1 {
		p.declined = true
		return nil
	}
	return packs[0].children
}

func (p *printer) appendPacks(packs []*node, n *node) []*node {
	switch {
	case !p.step() || n.params == 0:
	case n.kind == kindExpansion || n.kind == kindOther || n.kind == kindThrowing:
		p.declined = true
	case n.kind == kindParam:
		if int(n.number) < len(p.scope.args) && p.scope.args[n.number].kind == kindPack {
			packs = append(packs, p.scope.args[n.number])
		}
	default:
		for _, child := range n.children {
			packs = p.appendPacks(packs, child)
		}
	}
	return packs
}

// isEmpty reports whether a node is a pack or an expansion that has no arguments.
func (p *printer) isEmpty(n *node) bool {
	switch n.kind {
	case kindExpansion:
		return len(p.packOf(n)) == 0
	case kindPack:
		for _, arg := range n.children {
			if !p.step() || !p.isEmpty(arg) {
				return false
			}
		}
		return true
	}
	return false
}
