package demangle

import "strings"

func (p *parser) name() {
	if p.accept('N') {
		p.nestedName()
		return
	}
	if p.accept('Z') {
		p.localName()
		return
	}
	isNew := true
	switch {
	case p.peek() == 'U':
		p.unqualifiedName()
		return
	case p.acceptText("St"):
		p.leaf(kindName, "std")
		p.unqualifiedName()
		p.reduce(p.mark()-2, kindScoped, "")
	case p.accept('S'):
		p.substitution()
		isNew = p.top().kind == kindModule
		if isNew {
			p.moduleEntity()
		}
	default:
		p.unqualifiedName()
	}
	if p.peek() == 'I' {
		if isNew {
			p.remember()
		}
		p.templateArgs()
	}
}

func (p *parser) nestedName() {
	qualifiers := ""
	if p.accept('H') { // an explicit object parameter
		p.needsLibrary = true
	} else {
		qualifiers = p.cvQualifiers() + p.refQualifier()
	}
	mark := p.mark()
	conversions := 0
	for p.before('E') {
		if p.peek() == 'c' && p.peekAt(1) == 'v' {
			conversions++
		}
		isNew := true
		switch c := p.peek(); {
		case p.mark() == mark:
			isNew = p.prefixPart(nil)
		case c == 'I':
			p.templateArgs()
		case c == 'J': // clang has written a pack without the I before it
			p.needsLibrary = true
			p.operands("a*E")
			p.bindConversion(p.reduce(mark, kindTemplate, ""))
		case p.accept('M'): // the scope is a data member
			p.needsLibrary = p.needsLibrary || p.peek() == 'E'
			continue
		default:
			p.needsLibrary = p.needsLibrary || c == 'S'
			isNew = p.prefixPart(p.top())
			p.reduce(mark, kindScoped, "")
		}
		if p.peek() != 'E' && isNew {
			p.remember()
		}
	}
	p.needsLibrary = p.needsLibrary || conversions > 1
	if p.mark() == mark {
		p.invalid()
	}
	if qualifiers != "" {
		p.wrap(kindMethod, qualifiers)
	}
}

// prefixPart reads one part of a <prefix>. The scope is nil for the first.
// It reports whether the prefix is then a new candidate for substitution.
func (p *parser) prefixPart(scope *node) (isNew bool) {
	c, second := p.peek(), p.peekAt(1)
	switch {
	case isDigit(c):
		p.unqualifiedName()
	case c == 'D' && (second == 'T' || second == 't'):
		p.typ()
	case scope != nil && (c == 'C' || c == 'D' && second != 'C'):
		p.ctorDtorName(scope)
	case p.accept('T'):
		p.templateParam()
	case p.accept('S'):
		p.prefixSubstitution()
		if p.top().kind != kindModule {
			return false
		}
		p.moduleEntity()
	default:
		p.unqualifiedName()
	}
	return true
}

func (p *parser) ctorDtorName(scope *node) {
	class := scope
	for class.kind == kindTemplate || class.kind == kindTagged || class.kind == kindScoped || class.kind == kindLocal {
		if class.kind == kindTemplate {
			class = class.children[0]
		} else {
			class = class.last()
		}
	}
	if class.uses > 0 {
		p.keepParams()
	}
	mark := p.mark()
	p.push(class)
	switch {
	case p.accept('D'):
		p.expectOneOf("01245")
		p.reduce(mark, kindConstructor, "~")
	case p.acceptText("CI"):
		p.expectOneOf("12345")
		p.typ()
		p.reduce(mark, kindInheriting, "")
	default:
		p.expect('C')
		p.expectOneOf("12345")
		p.reduce(mark, kindConstructor, "")
	}
	p.abiTags()
}

func (p *parser) localName() {
	mark := p.mark()
	p.encoding()
	p.expect('E')
	switch {
	case p.accept('s'):
		p.leaf(kindName, "string literal")
	case p.accept('d'):
		p.index()
		p.name()
		p.wrap(kindDefaultArg, "")
	default:
		p.name()
	}
	p.discriminator()
	p.reduce(mark, kindLocal, "")
}

func (p *parser) discriminator() {
	switch {
	case p.acceptText("__"):
		number := p.decimal()
		if number >= 10 {
			p.expect('_')
		}
	case p.accept('_'):
		p.decimal()
	default: // clang has left out the underscore at the end of a name
		start := p.pos
		p.digits()
		if p.rest() != "" {
			p.pos = start
		}
	}
}

func (p *parser) unqualifiedName() {
	c := p.peek()
	switch {
	case isDigit(c):
		p.sourceName()
	case isLower(c):
		p.operatorName()
	case c == 'W':
		p.leaf(kindModule, "")
		p.moduleEntity()
	case p.accept('F'): // a friend
		p.unqualifiedName()
		p.wrap(kindOther, "")
	case p.accept('L'):
		p.sourceName()
		p.discriminator()
	case p.accept('U'):
		p.unnamedTypeName()
	case p.acceptText("DC"): // a structured binding
		p.other("ss*E")
	default:
		p.invalid()
	}
	p.abiTags()
}

// moduleName reads more parts of the module that is on the stack.
func (p *parser) moduleName() {
	p.needsLibrary = true
	for p.accept('W') {
		p.accept('P')
		p.identifier()
		p.wrap(kindModule, "")
		p.remember()
	}
}

// moduleEntity reads a name in the module that is on the stack.
func (p *parser) moduleEntity() {
	p.moduleName()
	p.unqualifiedName()
	p.reduce(p.mark()-2, kindOther, "")
}

func (p *parser) abiTags() {
	for p.accept('B') {
		p.wrap(kindTagged, p.identifier())
	}
}

func (p *parser) sourceName() { p.leaf(kindName, p.identifier()) }

func (p *parser) identifier() string {
	name := p.take(p.decimal())
	if name == "" {
		p.fail()
	}
	// Compilers call an anonymous namespace _GLOBAL__N_1, with a dot or a dollar sign on some systems.
	if len(name) > 10 && name[9] == 'N' && strings.HasPrefix(name, "_GLOBAL_") && strings.IndexByte("._$", name[8]) >= 0 {
		return "(anonymous namespace)"
	}
	return name
}

func (p *parser) operatorName() {
	code := p.take(2)
	switch {
	case code == "cv":
		wasInConversion := p.inConversion
		p.inConversion = true
		p.typeIn(true)
		p.inConversion = wasInConversion
		p.conversion()
	case code == "li" || len(code) == 2 && code[0] == 'v' && isDigit(code[1]): // a literal's suffix, a vendor's operator
		p.other("s")
	case operators[code].name != "":
		p.leaf(kindOperator, operators[code].name)
	case operators[code].operands != "":
		p.needsLibrary = true
		p.leaf(kindOther, "")
	default:
		p.invalid()
	}
}

// unnamedTypeName reads what follows the U.
func (p *parser) unnamedTypeName() {
	switch p.next() {
	case 'l':
		p.closureTypeName()
	case 't':
		p.leaf(kindUnnamed, "").number = p.index()
		p.remember()
	case 'e': // an enum
		p.other("ts")
		p.remember()
	case 'b': // a block
		p.index()
		p.leaf(kindName, "'block-literal'")
	default:
		p.invalid()
	}
}

func (p *parser) closureTypeName() {
	mark := p.mark()
	wasInLambda := p.inLambda
	p.inLambda = true
	for p.atTemplateParamDecl() {
		p.templateParamDecl()
	}
	if p.accept('Q') {
		p.constraint()
	}
	p.parameters()
	p.inLambda = wasInLambda
	if p.accept('Q') {
		p.constraint()
	}
	p.expect('E')
	closure := p.reduce(mark, kindClosure, "")
	closure.number = p.index()
	if len(p.templates) == 0 {
		p.close(closure)
	} else if closure.params > 0 {
		p.needsLibrary = true
	}
}

// index reads an optional number and an underscore: "_" is 0, "0_" is 1.
func (p *parser) index() int32 {
	if p.accept('_') {
		return 0
	}
	value := p.decimal()
	p.expect('_')
	return int32(value + 1)
}

// invalid is the production for what is none.
func (p *parser) invalid() {
	p.fail()
	p.leaf(kindOther, "")
}
