package demangle

import "strings"

// templateArgs reads the arguments of the name that is on the stack.
func (p *parser) templateArgs() {
	mark := p.mark() - 1
	p.expect('I')
	isConstrained := p.templateArgList()
	var constraint *node
	if isConstrained {
		constraint = p.pop()
	}
	template := p.reduce(mark, kindTemplate, "")
	p.bindConversion(template)
	if isConstrained {
		p.push(constraint)
		p.reduce(mark, kindConstrained, "")
	}
}

// templateArgList pushes a node for each argument up to the E, and one for a requires-clause if there is one.
func (p *parser) templateArgList() (isConstrained bool) {
	mark := p.mark()
	for p.before('E') {
		isDeclared := p.atTemplateParamDecl()
		p.templateArg()
		if isDeclared { // the declaration can refer to the arguments before it
			p.bind(p.top(), p.stack[mark:p.mark()-1])
		}
		if p.accept('Q') {
			p.constraint()
			p.expect('E')
			return true
		}
	}
	return false
}

func (p *parser) templateArg() {
	mark := p.mark()
	switch c := p.peek(); {
	case c == 'X':
		p.pos++
		p.expression()
		p.expect('E')
	case c == 'L':
		p.pos++
		p.exprPrimary()
	case c == 'I' || c == 'J':
		p.pos++
		p.templateArgList()
		p.reduce(mark, kindPack, "")
	case p.atTemplateParamDecl():
		p.templateParamDecl()
		p.templateArg()
		p.reduce(mark, kindOther, "")
	default:
		p.typ()
		p.refuseThrowing()
	}
}

// templateParam reads what follows the T.
func (p *parser) templateParam() {
	if p.accept('L') {
		p.needsLibrary = true
		p.index()
	}
	param := p.leaf(kindParam, "")
	param.number = p.index()
	param.params = param.number + 1
	param.uses = 1
	// The library takes the outermost template here, where the printer would take the innermost.
	if len(p.templates) > 1 || len(p.templates) == 0 && !p.inLambda {
		p.needsLibrary = true
	}
	if p.inConversion {
		p.keepParams()
	}
}

func (p *parser) atTemplateParamDecl() bool {
	return p.peek() == 'T' && strings.IndexByte("yknpt", p.peekAt(1)) >= 0
}

func (p *parser) templateParamDecl() {
	p.needsLibrary = true
	mark := p.mark()
	switch p.take(2) {
	case "Ty":
	case "Tk":
		p.constrained = true
		p.name()
	case "Tn":
		p.typ()
	case "Tp":
		p.templateParamDecl()
	case "Tt":
		for p.before('E') {
			p.templateParamDecl()
			if p.accept('Q') {
				p.constraint()
			}
		}
	default:
		p.fail()
	}
	p.reduce(mark, kindOther, "")
}

// constraint reads what follows the Q.
func (p *parser) constraint() {
	p.needsLibrary = true
	p.constrained = true
	p.other("e")
}
