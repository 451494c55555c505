package demangle

import "strings"

var builtinTypes = [256]string{
	'a': "signed char", 'b': "bool", 'c': "char", 'd': "double", 'e': "long double", 'f': "float", 'g': "__float128",
	'h': "unsigned char", 'i': "int", 'j': "unsigned int", 'l': "long", 'm': "unsigned long", 'n': "__int128",
	'o': "unsigned __int128", 's': "short", 't': "unsigned short", 'v': "void", 'w': "wchar_t", 'x': "long long",
	'y': "unsigned long long", 'z': "...",
}

const nullptrType = "decltype(nullptr)"

// builtinDTypes holds those whose code begins with a D.
var builtinDTypes = [256]string{
	'a': "auto", 'c': "decltype(auto)", 'd': "decimal64", 'e': "decimal128", 'f': "decimal32", 'h': "half",
	'i': "char32_t", 'n': nullptrType, 's': "char16_t", 'u': "char8_t",
}

func (p *parser) typ() { p.typeIn(false) }

// typeIn reads a <type>. At the end of a conversion operator's type, template arguments may be the operator's.
func (p *parser) typeIn(conversion bool) {
	if name := builtinTypes[p.peek()]; name != "" {
		p.pos++
		p.leaf(kindBuiltin, name)
		return
	}
	qualifiers := p.cvQualifiers()
	if p.peek() == 'F' || p.peek() == 'D' && strings.IndexByte("oOwx", p.peekAt(1)) >= 0 {
		p.functionType(qualifiers)
		p.remember()
		return
	}
	isNew := p.unqualifiedType(conversion)
	if isNew {
		p.remember()
	}
	if qualifiers != "" {
		// The library merges these with qualifiers that are there, also in earlier uses of the type.
		p.refuseThrowing()
		k := p.top().kind
		p.needsLibrary = p.needsLibrary || k == kindQualified || k == kindFunction || k == kindMethod
		p.wrap(kindQualified, qualifiers)
		p.remember()
	}
}

// unqualifiedType reports whether the type that it reads is a new candidate for substitution.
func (p *parser) unqualifiedType(conversion bool) (isNew bool) {
	mark := p.mark()
	if c := p.peek(); isDigit(c) || c == 'N' || c == 'Z' || c == 'W' {
		p.name()
		return true
	}
	switch c := p.next(); c {
	case 'S':
		return p.substitutedType(conversion)
	case 'P':
		p.typeIn(conversion)
		p.wrap(kindPointer, "*")
	case 'R':
		p.referenceType("&", conversion)
	case 'O':
		p.referenceType("&&", conversion)
	case 'T':
		p.paramType(conversion)
	case 'D':
		return p.dType(conversion)
	case 'A':
		p.arrayType(conversion)
	case 'M':
		p.typ()
		p.typeIn(conversion)
		p.reduce(mark, kindMember, "")
	case 'C', 'G': // complex, imaginary
		p.typeIn(conversion)
		p.wrap(kindOther, "")
	case 'U':
		if !isDigit(p.peek()) {
			p.needsLibrary = p.needsLibrary || p.peek() == 'b'
			p.unnamedTypeName()
			return false
		}
		p.sourceName() // a vendor's qualifier
		p.optionalTemplateArgs()
		p.typeIn(conversion)
		p.reduce(mark, kindOther, "")
	case 'u': // a vendor's type
		p.sourceName()
		if p.accept('I') {
			p.operands("tE")
			p.reduce(mark, kindOther, "")
		}
	default:
		if builtinTypes[c] == "" {
			p.fail()
		}
		p.leaf(kindBuiltin, builtinTypes[c])
		return false
	}
	return true
}

func (p *parser) referenceType(text string, conversion bool) {
	p.typeIn(conversion)
	p.needsLibrary = p.needsLibrary || p.top().kind == kindReference
	p.wrap(kindReference, text)
}

// substitutedType reads a type that begins with an S, which has been read.
func (p *parser) substitutedType(conversion bool) (isNew bool) {
	if isLower(p.peek()) {
		start := p.pos
		p.pos--
		p.name()
		return p.pos > start+1 // a bare abbreviation is no candidate
	}
	p.substitution()
	if p.top().kind == kindModule {
		p.moduleEntity()
		p.remember()
	}
	if p.peek() != 'I' {
		return false
	}
	if conversion && p.top().kind == kindParam {
		if p.constrained { // the library may have turned the parameter into a plain name
			p.fail()
		}
		p.conversionArgs()
		return false
	}
	p.templateArgs()
	return true
}

// paramType reads a type that begins with a T, which has been read.
func (p *parser) paramType(conversion bool) {
	if c := p.peek(); c == 's' || c == 'u' || c == 'e' { // struct, union, enum
		p.other("?n")
		return
	}
	p.templateParam()
	switch {
	case p.peek() != 'I':
	case conversion:
		p.conversionArgs()
	default:
		p.remember()
		p.templateArgs()
	}
}

// conversionArgs is for "cv T_ I...E". The arguments are the operator's unless more follow, so the library
// reads them once to find out. This does the same for the sake of the cost, and refuses the rare other case.
func (p *parser) conversionArgs() {
	if p.lookingAhead || p.inLambda {
		p.fail()
		return
	}
	pos, mark, known := p.pos, p.mark(), len(p.substitutions)
	p.lookingAhead = true
	p.expect('I')
	p.templateArgList()
	p.lookingAhead = false
	if p.failed || p.peek() == 'I' {
		p.fail()
	} else {
		p.pos = pos
	}
	p.stack = p.stack[:mark]
	p.substitutions = p.substitutions[:known]
}

// dType reads a type that begins with a D, which has been read.
func (p *parser) dType(conversion bool) (isNew bool) {
	mark := p.mark()
	switch c := p.next(); c {
	case 'p':
		p.typeIn(conversion)
		p.expansion(kindExpansion)
	case 'T', 't': // decltype
		p.other("eE")
	case 'v': // a vector
		if p.accept('_') {
			p.expression()
		} else {
			p.decimal()
		}
		p.expect('_')
		p.typeIn(conversion)
		p.reduce(mark, kindOther, "")
	case 'B', 'U': // _BitInt
		if p.digits() == "" {
			p.expression()
		}
		p.expect('_')
		p.reduce(mark, kindOther, "")
	case 'k', 'K': // a constrained auto
		p.other("n")
		return false
	case 'F': // _Float16, _Float32x, bfloat16_t
		p.needsLibrary = true
		p.decimal()
		p.expectOneOf("_xb")
		p.leaf(kindOther, "")
		return false
	default:
		if builtinDTypes[c] == "" {
			p.fail()
		}
		p.leaf(kindBuiltin, builtinDTypes[c])
		return false
	}
	return true
}

// expansion makes the top node the pattern of a pack expansion.
func (p *parser) expansion(k kind) {
	n := p.wrap(k, "")
	n.nesting = min(n.nesting, maxNesting) + 1
	p.charge(n)
}

func (p *parser) arrayType(conversion bool) {
	mark := p.mark()
	k := kindArray
	dimension := p.digits()
	if dimension == "" && p.peek() != '_' {
		k = kindOther
		p.expression()
	}
	p.expect('_')
	p.typeIn(conversion)
	p.reduce(mark, k, dimension)
}

// qualifierTexts is indexed by bits: restrict 4, volatile 2, const 1.
var qualifierTexts = [8]string{
	"", " const", " volatile", " const volatile",
	" restrict", " const restrict", " volatile restrict", " const volatile restrict",
}

func (p *parser) cvQualifiers() string {
	bits := 0
	if p.accept('r') {
		bits |= 4
	}
	if p.accept('V') {
		bits |= 2
	}
	if p.accept('K') {
		bits |= 1
	}
	return qualifierTexts[bits]
}

func (p *parser) refQualifier() string {
	switch {
	case p.accept('R'):
		return " &"
	case p.accept('O'):
		return " &&"
	}
	return ""
}

func (p *parser) functionType(qualifiers string) {
	mark := p.mark()
	switch {
	case p.acceptText("Do"):
		qualifiers = " noexcept" + qualifiers
	case p.acceptText("DO"):
		p.other("eE")
	case p.acceptText("Dw"):
		p.other("tt*E")
	}
	if p.acceptText("Dx") {
		qualifiers = " transaction_safe" + qualifiers
	}
	p.expect('F')
	p.accept('Y')
	function := p.bareFunctionType(true)
	function.text = qualifiers + p.refQualifier()
	p.expect('E')
	if p.mark() > mark+1 {
		p.reduce(mark, kindThrowing, "")
	}
}

func (p *parser) bareFunctionType(hasResult bool) *node {
	mark := p.mark()
	results := int32(0)
	if p.accept('J') || hasResult {
		results = 1
		p.typ()
	}
	p.parameters()
	function := p.reduce(mark, kindFunction, "")
	function.number = results
	return function
}

// parameters pushes a node for each parameter, and none for a lone void.
func (p *parser) parameters() {
	start := p.pos
	for !p.atEndOfParameters() {
		p.typ()
	}
	switch p.input[start:p.pos] {
	case "":
		p.fail()
	case "v":
		p.pop()
	}
}

func (p *parser) atEndOfParameters() bool {
	c := p.peek()
	return c == 0 || c == 'E' || c == '.' || c == 'Q' || (c == 'R' || c == 'O') && p.peekAt(1) == 'E'
}
