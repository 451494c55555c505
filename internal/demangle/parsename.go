package demangle

import "strings"

// A parser reads a C++ name. Its methods are the productions of the Itanium C++ ABI, 5.1, and each pushes
// one node, even after an error. Where compilers stray from the ABI it follows the library, above all in
// what becomes a substitution.
type parser struct {
	scanner
	builder
	substitutions []*node
	templates     []arguments // of the functions whose types are being read, outermost first

	inLambda     bool // a template parameter is an "auto" parameter
	inConversion bool // a template parameter may refer to arguments that are yet to come
	lookingAhead bool // see conversionArgs

	unusual      bool  // only the library can print the name, or say whether it is valid
	sharesParams bool  // see shareParams
	converts     bool  // see conversion
	work         int64 // see cost.go
}

// parse returns the tree of as much of a name as the style shows, or nil. The tree is valid until the next call.
func (p *parser) parse(mangled string, style Style) (tree *node, suffix string) {
	p.reset()
	*p = parser{
		scanner:       scanner{input: mangled, pos: len("_Z")},
		builder:       p.builder,
		substitutions: p.substitutions[:0],
		templates:     p.templates[:0],
	}
	nameOnly := style == Short || style == Templates
	if nameOnly && !p.atSpecialName() {
		p.functionName()
	} else {
		p.encoding()
	}
	if !nameOnly {
		suffix = p.rest()
	}
	if p.failed || suffix != "" && suffix[0] != '.' {
		return nil, ""
	}
	p.charge(p.top())
	return p.top(), suffix
}

func (p *parser) encoding() {
	if p.atSpecialName() {
		p.specialName()
		return
	}
	mark := p.mark()
	qualifiers := p.functionName()
	if c := p.peek(); c == 0 || c == 'E' || c == '.' { // data
		p.unusual = p.unusual || qualifiers != ""
		return
	}
	outer, wasInLambda := len(p.templates), p.inLambda
	template := templateOf(p.top())
	if template != nil {
		p.templates = append(p.templates, template.arguments())
		p.inLambda = false
	}
	p.signature(template)
	p.templates = p.templates[:outer]
	p.inLambda = wasInLambda
	p.reduce(mark, kindEncoding, qualifiers)
}

// functionName reads the name in an encoding, and returns the qualifiers of "this" apart from it.
func (p *parser) functionName() (qualifiers string) {
	p.name()
	name := p.pop()
	switch {
	case name.kind == kindMethod:
		qualifiers = name.text
		p.push(name.children[0])
	case name.kind == kindLocal && name.last().kind == kindMethod:
		qualifiers = name.last().text
		p.push(name.children[0])
		p.push(name.last().children[0])
		p.reduce(p.mark()-2, kindLocal, "")
	default:
		p.push(name)
	}
	p.bind(p.top(), p.templates...)
	p.unusual = p.unusual || name.params > 0
	return qualifiers
}

// signature reads the type in an encoding. The function's template is nil if it has none.
func (p *parser) signature(template *node) {
	mark := p.mark()
	if p.acceptText("Ua9enable_ifI") {
		p.unusual = true
		p.templateArgList()
	}
	hasResult := template != nil && hasResult(p.stack[mark-1])
	function := p.bareFunctionType(hasResult)
	if p.accept('Q') {
		p.constraint()
	}
	if p.mark() > mark+1 {
		function = p.reduce(mark, kindOther, "")
	}
	p.bind(function, p.templates...)
	if function.params > 0 && (template == nil || int(function.params) > len(template.arguments())) {
		p.unusual = true
	}
	if template != nil {
		p.close(function)
	}
}

// templateOf returns the template whose arguments a function's template parameters refer to, or nil.
func templateOf(name *node) *node {
	switch name.kind {
	case kindTemplate:
		return name
	case kindLocal:
		return templateOf(name.last())
	case kindMethod, kindConstrained:
		return templateOf(name.children[0])
	case kindScoped:
		if name.last().kind == kindInheriting {
			return templateOf(name.last().last())
		}
	}
	return nil
}

// hasResult reports whether a function's type begins with a return type.
func hasResult(name *node) bool {
	switch name.kind {
	case kindLocal:
		return hasResult(name.last())
	case kindMethod, kindConstrained:
		return hasResult(name.children[0])
	case kindTemplate:
		name = name.children[0]
		for name.kind == kindScoped || name.kind == kindLocal {
			name = name.last()
		}
		return name.kind != kindConstructor && name.kind != kindInheriting && name.kind != kindConversion
	}
	return false
}

func (p *parser) atSpecialName() bool { return p.peek() == 'T' || p.peek() == 'G' }

// specialNames gives the operands of each <special-name>, and the words for those that we print.
var specialNames = map[string]struct{ operands, words string }{
	"TV": {"t", "vtable for "},
	"TT": {"t", "VTT for "},
	"TI": {"t", "typeinfo for "},
	"TS": {"t", "typeinfo name for "},
	"Th": {"#_f", "non-virtual thunk to "},
	"Tv": {"#_#_f", "virtual thunk to "},
	"GV": {"n", "guard variable for "},
	"Tc": {"ccf", ""},
	"TC": {"t#_t", ""},
	"TF": {"t", ""},
	"TJ": {"t", ""},
	"TA": {"a", ""},
	"TH": {"n", ""},
	"TW": {"n", ""},
	"GR": {"ni", ""},
	"GA": {"f", ""},
	"GT": {"?f", ""},
	"GI": {"m", ""},
}

func (p *parser) specialName() {
	mark := p.mark()
	special, known := specialNames[p.take(2)]
	if !known {
		p.fail()
	}
	p.operands(special.operands)
	p.unusual = p.unusual || special.words == ""
	p.reduce(mark, kindSpecial, special.words)
}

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
		p.unusual = true
	} else {
		qualifiers = p.cvQualifiers() + p.refQualifier()
	}
	mark := p.mark()
	for p.before('E') {
		isNew := true
		switch c := p.peek(); {
		case p.mark() == mark:
			isNew = p.prefixPart(nil)
		case c == 'I':
			p.templateArgs()
		case c == 'J': // clang has written a pack without the I before it
			p.unusual = true
			p.operands("a*E")
			p.bindConversion(p.reduce(mark, kindTemplate, ""))
		case p.accept('M'): // the scope is a data member
			p.unusual = p.unusual || p.peek() == 'E'
			continue
		default:
			p.unusual = p.unusual || c == 'S'
			isNew = p.prefixPart(p.top())
			p.reduce(mark, kindScoped, "")
		}
		if p.peek() != 'E' && isNew {
			p.remember()
		}
	}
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
		p.shareParams()
	}
	mark := p.mark()
	p.push(class)
	k, text, variants := kindConstructor, "", "12345"
	if p.next() == 'D' {
		text, variants = "~", "01245"
	} else if p.accept('I') {
		k = kindInheriting
	}
	if strings.IndexByte(variants, p.next()) < 0 {
		p.fail()
	}
	if k == kindInheriting {
		p.typ()
	}
	p.reduce(mark, k, text)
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
		if p.decimal() >= 10 {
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
	p.unusual = true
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
	if len(name) > 10 && name[9] == 'N' && strings.HasPrefix(name, "_GLOBAL_") && strings.Contains("._$", name[8:9]) {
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
		p.unusual = true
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
	if len(p.templates) == 0 && !p.inConversion {
		p.close(closure)
	} else if closure.params > 0 {
		p.unusual = true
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
