package demangle

// remember makes the top node a candidate for substitution (5.1.10).
func (p *parser) remember() { p.substitutions = append(p.substitutions, p.top()) }

// abbreviations holds the names in std that have a code. Before a constructor or destructor
// the last four are written out as a template.
var abbreviations = [256]struct{ name, template string }{
	'a': {"allocator", ""},
	'b': {"basic_string", ""},
	's': {"string", "basic_string"},
	'i': {"istream", "basic_istream"},
	'o': {"ostream", "basic_ostream"},
	'd': {"iostream", "basic_iostream"},
}

// substitution reads what follows the S.
func (p *parser) substitution() {
	if !isLower(p.peek()) {
		from := p.pos
		id := p.seqID()
		p.renumber(from, id)
		p.reuse(id)
		return
	}
	code := p.next()
	switch {
	case code == 't':
		p.leaf(kindName, "std")
	case abbreviations[code].name != "":
		p.standardName(abbreviations[code].name)
	default:
		p.invalid()
	}
	if p.peek() == 'B' {
		p.abiTags()
		p.remember()
	}
}

// prefixSubstitution is substitution within a nested name.
func (p *parser) prefixSubstitution() {
	template := abbreviations[p.peek()].template
	if after := p.peekAt(1); template == "" || after != 'C' && after != 'D' {
		p.substitution()
		return
	}
	mark := p.mark()
	p.standardName(template)
	p.leaf(kindBuiltin, "char")
	p.templateOfChar("char_traits")
	if p.next() == 's' {
		p.templateOfChar("allocator")
	}
	p.reduce(mark, kindTemplate, "")
}

func (p *parser) standardName(name string) {
	p.leaf(kindName, "std")
	p.leaf(kindName, name)
	p.reduce(p.mark()-2, kindScoped, "")
}

func (p *parser) templateOfChar(name string) {
	p.standardName(name)
	p.leaf(kindBuiltin, "char")
	p.reduce(p.mark()-2, kindTemplate, "")
}

// seqID reads a number in base 36 and an underscore: "_" is 0, "0_" is 1.
func (p *parser) seqID() int {
	if p.accept('_') {
		return 0
	}
	id := 0
	for p.before('_') {
		switch c := p.next(); {
		case isDigit(c) && id < maxInput:
			id = id*36 + int(c-'0')
		case isUpper(c) && id < maxInput:
			id = id*36 + int(c-'A') + 10
		default:
			p.fail()
		}
	}
	return id + 1
}

// reuse pushes an earlier node again. Its template parameters now refer to the innermost function or lambda.
func (p *parser) reuse(id int) {
	if id >= len(p.substitutions) {
		if !p.lookingAhead {
			p.fail()
		}
		p.leaf(kindOther, "")
		return
	}
	n := p.substitutions[id]
	n.reused = true
	p.push(n)
	p.charge(n)
	switch {
	case n.uses == 0:
	case p.inConversion:
		p.keepParams()
	case p.inLambda: // the library shares the branch here instead of copying it
		if n.kind != kindParam {
			p.keepParams()
		}
	case len(p.templates) == 0 && n.kind == kindTemplate: // the library resorts to the node's own arguments
		p.keepParams()
		p.pop()
		own := p.leaf(kindTemplate, "")
		*own = *n
		p.bind(own, n.arguments())
	case len(p.templates) == 0:
		p.needsLibrary = true
	}
}
