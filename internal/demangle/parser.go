package demangle

// A parser reads a C++ name. Its methods are the productions of the Itanium C++ ABI, 5.1, and each pushes
// one node, even after an error. Where compilers stray from the ABI it follows the library, above all in
// what becomes a substitution; respell.go has the exception.
type parser struct {
	scanner
	builder
	respelling
	substitutions []*node
	templates     []arguments // of the functions whose types are being read, outermost first

	inLambda     bool // a template parameter is an "auto" parameter
	inConversion bool // a template parameter may refer to arguments that are yet to come
	lookingAhead bool // see conversionArgs

	scopesAreTypes     bool // the name is read as GCC's: see scopedUnresolvedName
	hasQualifierLevels bool // that would read it differently

	needsLibrary bool  // only the library can print the name, or say whether it is valid
	keepsParams  bool  // see keepParams
	converts     bool  // see conversion
	constrained  bool  // a requires-clause or concept has been read
	work         int64 // see cost.go
}

// parse returns the tree of as much of a name as the style shows, or nil. The tree is valid until the next call.
func (p *parser) parse(mangled string, style Style) (tree *node, suffix string) {
	tree, suffix = p.parseAs(mangled, style, false)
	if tree == nil && p.hasQualifierLevels {
		return p.parseAs(mangled, style, true)
	}
	return tree, suffix
}

func (p *parser) parseAs(mangled string, style Style, scopesAreTypes bool) (tree *node, suffix string) {
	p.reset()
	*p = parser{
		scanner:        scanner{input: mangled, pos: len("_Z")},
		builder:        p.builder,
		substitutions:  p.substitutions[:0],
		templates:      p.templates[:0],
		scopesAreTypes: scopesAreTypes,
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
		p.needsLibrary = p.needsLibrary || qualifiers != ""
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
	p.refuseSharedName(name)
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
	p.needsLibrary = p.needsLibrary || name.params > 0
	return qualifiers
}

// signature reads the type in an encoding. The function's template is nil if it has none.
func (p *parser) signature(template *node) {
	mark := p.mark()
	if p.acceptText("Ua9enable_ifI") {
		p.needsLibrary = true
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
		p.needsLibrary = true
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
	p.needsLibrary = p.needsLibrary || special.words == ""
	p.reduce(mark, kindSpecial, special.words)
}
