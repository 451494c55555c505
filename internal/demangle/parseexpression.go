package demangle

import "strings"

// Only the library prints expressions that have operators. They are read for their length, substitutions and cost.

// operators gives the name of each operator function that we print, and the operands of each <expression>
// that begins with two letters and has a fixed form. See parser.operand for the letters.
var operators = map[string]struct{ name, operands string }{
	"aN": {"&=", "ee"}, "aS": {"=", "ee"}, "aa": {"&&", "ee"}, "ad": {"&", "e"}, "an": {"&", "ee"},
	"aw": {" co_await", "e"}, "cl": {"()", "ee*E"}, "cm": {"", "ee"}, "co": {"~", "e"}, "dV": {"/=", "ee"},
	"da": {" delete[]", "e"}, "de": {"*", "e"}, "dl": {" delete", "e"}, "dv": {"/", "ee"}, "eO": {"^=", "ee"},
	"eo": {"^", "ee"}, "eq": {"==", "ee"}, "ge": {">=", "ee"}, "gt": {">", "ee"}, "ix": {"[]", "ee"},
	"lS": {"<<=", "ee"}, "le": {"<=", "ee"}, "ls": {"<<", "ee"}, "lt": {"<", "ee"}, "mI": {"-=", "ee"},
	"mL": {"*=", "ee"}, "mi": {"-", "ee"}, "ml": {"*", "ee"}, "mm": {"--", "-e"}, "na": {" new[]", "e*_tw"},
	"ne": {"!=", "ee"}, "ng": {"-", "e"}, "nt": {"!", "e"}, "nw": {" new", "e*_tw"}, "oR": {"|=", "ee"},
	"oo": {"||", "ee"}, "or": {"|", "ee"}, "pL": {"+=", "ee"}, "pl": {"+", "ee"}, "pm": {"->*", "ee"},
	"pp": {"++", "-e"}, "ps": {"+", "e"}, "pt": {"->", "er"}, "rM": {"%=", "ee"}, "rS": {">>=", "ee"},
	"rm": {"%", "ee"}, "rs": {">>", "ee"}, "ss": {"<=>", "ee"},

	"cc": {"", "te"}, "dc": {"", "te"}, "rc": {"", "te"}, "sc": {"", "te"}, // casts
	"at": {"", "e"}, "az": {"", "e"}, "st": {"", "t"}, "sz": {"", "e"}, // alignof, sizeof
	"te": {"", "e"}, "ti": {"", "e"}, "nx": {"", "e"}, "tw": {"", "e"}, "tr": {"", ""}, // typeid, noexcept, throw
	"fl": {"", "oe"}, "fr": {"", "oe"}, "fL": {"", "oee"}, "fR": {"", "oee"}, // folds
	"di": {"", "ue"}, "dx": {"", "ee"}, "dX": {"", "eee"}, // designated initializers
	"il": {"", "e*E"}, "tl": {"", "te*E"}, "sP": {"", "a*E"}, "cp": {"", "ee*E"},
	"ds": {"", "ee"}, "dt": {"", "er"}, "gs": {"", "e"}, "qu": {"", "eee"}, "li": {"", "e"},
	"mc": {"", "tex"}, "so": {"", "tex"}, // a cast of a pointer to a member, a subobject
	"rq": {"", "q*E"}, "rQ": {"", "t*_q*E"}, // requires
}

// other reads operands into one node that only the library prints.
func (p *parser) other(operands string) {
	mark := p.mark()
	p.operands(operands)
	p.reduce(mark, kindOther, "")
}

// operands reads a sequence that has a letter for each operand. "e*E" is expressions up to an E.
func (p *parser) operands(letters string) {
	for letters != "" {
		if len(letters) > 2 && letters[1] == '*' {
			for p.before(letters[2]) {
				p.operand(letters[0])
			}
			letters = letters[3:]
		} else {
			p.operand(letters[0])
			letters = letters[1:]
		}
	}
}

func (p *parser) operand(letter byte) {
	switch letter {
	case 'a':
		p.templateArg()
	case 'c':
		p.callOffset()
	case 'e':
		p.expression()
	case 'f':
		p.encoding()
	case 'i': // the number of a temporary, which old compilers do not end
		for isDigit(p.peek()) || isUpper(p.peek()) {
			p.pos++
		}
		p.accept('_')
	case 'm':
		p.leaf(kindModule, "")
		p.moduleName()
	case 'n':
		p.name()
	case 'o':
		p.operatorInExpression()
	case 'q':
		p.requirement()
	case 'r':
		p.member()
	case 's':
		p.sourceName()
	case 't':
		p.typ()
	case 'u':
		p.unqualifiedName()
	case 'w':
		p.newInitializer()
	case 'x': // offsets, up to an E
		p.needsLibrary = true
		p.upTo('E')
	case '#':
		p.accept('n')
		p.decimal()
	case '-':
		p.accept('_')
	case '?':
		p.next()
	default:
		p.expect(letter)
	}
}

func (p *parser) callOffset() {
	if p.accept('v') {
		p.operands("#_#_")
	} else {
		p.operands("h#_")
	}
}

func (p *parser) expression() {
	switch {
	case p.accept('L'):
		p.exprPrimary()
	case p.accept('T'):
		p.templateParam()
	case p.acceptText("sr"):
		p.scopedUnresolvedName()
	case p.acceptText("sp"):
		p.expression()
		p.expansion(kindExpansion)
	case p.acceptText("ad"):
		p.expression()
		if k := p.top().kind; k == kindName || k == kindScoped {
			p.wrap(kindSpecial, "&")
		} else {
			p.wrap(kindOther, "")
		}
	default:
		p.otherExpression()
	}
}

func (p *parser) otherExpression() {
	mark := p.mark()
	switch {
	case p.accept('u'):
		p.vendorExpression()
	case p.acceptText("sZ"): // sizeof...
		p.needsLibrary = true
		p.expression()
		p.expansion(kindOther)
	case p.acceptText("fpT"): // this
	case p.acceptText("fp"):
		p.functionParam()
	case strings.HasPrefix(p.rest(), "fL") && isDigit(p.peekAt(2)):
		p.operands("??#p")
		p.functionParam()
	case p.acceptText("cv"):
		p.typ()
		if p.accept('_') {
			p.operands("e*E")
		} else {
			p.expression()
		}
	case isDigit(p.peek()) || p.acceptText("on"):
		p.unqualifiedName()
		p.optionalTemplateArgs()
	default:
		operator, known := operators[p.take(2)]
		if !known {
			p.fail()
		}
		p.operands(operator.operands)
	}
	p.reduce(mark, kindOther, "")
}

func (p *parser) functionParam() {
	p.cvQualifiers()
	p.index()
}

// exprPrimary reads what follows the L.
func (p *parser) exprPrimary() {
	if p.acceptText("_Z") || p.accept('Z') {
		p.encoding()
		p.expect('E')
		return
	}
	p.typ()
	value := p.upTo('E')
	p.needsLibrary = p.needsLibrary || value == "" || value == "n"
	p.wrap(kindLiteral, value)
}

func (p *parser) vendorExpression() {
	isUUID := p.identifier() == "__uuidof"
	switch {
	case isUUID && p.accept('t'):
		p.typ()
	case isUUID && p.accept('z'):
		p.expression()
	default:
		p.operands("a*E")
	}
}

func (p *parser) newInitializer() {
	if p.acceptText("pi") || p.acceptText("il") {
		p.operands("e*E")
	} else {
		p.expect('E')
	}
}

func (p *parser) requirement() {
	switch p.next() {
	case 'X':
		p.expression()
		p.accept('N')
		if p.accept('R') {
			p.name()
		}
	case 'T':
		p.typ()
	case 'Q':
		p.expression()
	default:
		p.fail()
	}
}

// member reads what follows "." or "->".
func (p *parser) member() {
	if p.accept('L') {
		p.exprPrimary()
		return
	}
	p.acceptText("gs")
	if p.acceptText("sr") {
		p.scopedUnresolvedName()
	} else {
		p.baseUnresolvedName()
	}
	p.optionalTemplateArgs()
}

// scopedUnresolvedName reads what follows the sr. By the ABI, a list of qualifiers adds no candidates for
// substitution. GCC writes a type in its place, which does.
func (p *parser) scopedUnresolvedName() {
	mark := p.mark()
	switch c := p.peek(); {
	case c == 'T' || c == 'D' || c == 'S':
		p.typ()
	case p.scopesAreTypes || c == 'N' && !p.atUnresolvedType():
		p.insert("N") // the library reads a type only where qualifiers may follow it
		p.typ()
		p.insert("E")
	default:
		p.qualifierLevels()
	}
	p.baseUnresolvedName()
	p.reduce(mark, kindScoped, "")
}

// atUnresolvedType reports whether the N that comes next is followed by what the ABI allows there, and not by a namespace or class.
func (p *parser) atUnresolvedType() bool {
	switch p.peekAt(1) {
	case 'T', 'D', 'N':
		return true
	case 'S':
		ahead := parser{scanner: scanner{input: p.input, pos: p.pos + len("NS")}}
		id := ahead.seqID()
		if ahead.failed || id >= len(p.substitutions) {
			return false
		}
		first := p.substitutions[id]
		if first.kind == kindTemplate {
			first = first.children[0]
		}
		return first.kind == kindParam || first.kind == kindOther
	}
	return false
}

func (p *parser) qualifierLevels() {
	p.hasQualifierLevels = true
	mark := p.mark()
	if p.accept('N') {
		p.typ()
	} else {
		p.qualifierLevel()
	}
	for p.before('E') {
		p.qualifierLevel()
		p.reduce(mark, kindScoped, "")
	}
}

func (p *parser) qualifierLevel() {
	p.sourceName()
	if p.peek() == 'I' {
		p.skipLibrarysCandidate()
		p.templateArgs()
	}
}

func (p *parser) baseUnresolvedName() {
	isDestructor := p.acceptText("dn")
	switch {
	case isDigit(p.peek()):
		p.sourceName()
	case isDestructor:
		p.typ()
	default:
		p.acceptText("on")
		p.operatorInExpression()
	}
	if isDestructor {
		p.wrap(kindOther, "")
	}
	p.optionalTemplateArgs()
}

func (p *parser) operatorInExpression() {
	switch {
	case p.acceptText("cv"):
		p.other("t")
	case p.acceptText("li"):
		p.leaf(kindOther, "")
	default:
		p.operatorName()
	}
}

func (p *parser) optionalTemplateArgs() {
	if p.peek() == 'I' {
		p.templateArgs()
	}
}
