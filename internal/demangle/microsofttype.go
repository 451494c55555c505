package demangle

import (
	"strconv"
	"strings"
)

// A microsoftType is the text on both sides of the name that it would declare.
type microsoftType struct {
	before, after string
	convention    string // of a function; it follows before, and a pointer's parenthesis
	isArray       bool
	isPointer     bool
}

func (p *microsoftParser) whole(t microsoftType) string {
	return p.join(t.before, t.convention, t.after)
}

// variable reads the storage class and the type of a variable.
func (p *microsoftParser) variable() microsoftSymbol {
	class := [...]string{"private: static ", "protected: static ", "public: static ", "", ""}[p.next()-'0']
	if p.depth == 1 {
		class = ""
	}
	t := p.anyType()
	p.pointerModifiers()
	qualifiers, isMember := p.qualifiers()
	if isMember {
		p.qualify(p.typeName())
	}
	if !t.isPointer { // a pointer's repeat those of what it points to
		t = qualified(t, qualifiers)
	}
	return microsoftSymbol{before: class + t.before, after: t.after}
}

// function reads what follows a function's name, and also returns its result type. The symbol's name is a thunk's adjustment.
func (p *microsoftParser) function() (s microsoftSymbol, result string) {
	p.acceptText("$$h") // ARM64EC
	if p.acceptText("$$J0") {
		s.before = `extern "C" `
	}
	accesses := [...]string{"private: ", "protected: ", "public: "}
	isMember := true
	switch class := p.next(); {
	case class == '9':
		return microsoftSymbol{before: `extern "C" `}, ""
	case class == 'Y' || class == 'Z':
		isMember = false
	case class >= 'A' && class <= 'X': // for each access: plain, static, virtual and thunk, each near and far
		kind := (class - 'A') % 8 / 2
		s.before = accesses[(class-'A')/8] + [...]string{"", "static ", "virtual ", "virtual "}[kind]
		isMember = kind != 1
		if kind == 3 {
			s.name = p.adjustment("`adjustor{", 1)
		}
	case class == '$' && p.accept('R'):
		p.expectOneOf("012345")
		s.name = p.adjustment("`vtordispex{", 4)
	case class == '$':
		p.expectOneOf("012345")
		s.name = p.adjustment("`vtordisp{", 2)
	default:
		p.fail()
	}
	if s.name != "" {
		s.thunk = "[thunk]: "
	}
	returned, convention, signature := p.functionParts(isMember)
	s.before = p.join(s.before, returned.before, convention)
	s.signature = signature
	s.after = returned.after
	return s, strings.TrimSuffix(returned.before, " ") + returned.after
}

// adjustment reads what a thunk adds to this.
func (p *microsoftParser) adjustment(prefix string, count int) string {
	offsets := make([]string, count)
	for i := range offsets {
		isNegative := p.accept('?')
		offset := int32(p.unsigned())
		if isNegative {
			offset = -offset
		}
		offsets[i] = strconv.Itoa(int(offset))
	}
	return prefix + strings.Join(offsets, ", ") + "}'"
}

// functionParts reads a function's type. The result's text ends in a space, unless there is none.
func (p *microsoftParser) functionParts(isMember bool) (result microsoftType, convention, signature string) {
	var qualifiers, reference string
	if isMember {
		restrict, unaligned := p.pointerModifiers()
		switch {
		case p.accept('G'):
			reference = " &"
		case p.accept('H'):
			reference = " &&"
		}
		qualifiers, _ = p.qualifiers()
		qualifiers += restrict + unaligned
	}
	convention = p.callingConvention()
	if !p.accept('@') {
		var own string
		if p.accept('?') {
			own, _ = p.qualifiers()
		}
		result = qualified(p.anyType(), own)
		result.before += " "
	}
	parameters := p.parameters()
	if p.acceptText("_E") {
		qualifiers += " noexcept"
	} else {
		p.expect('Z')
	}
	return result, convention, p.join("(", parameters, ")", qualifiers, reference)
}

func (p *microsoftParser) parameters() string {
	if p.accept('X') {
		return "void"
	}
	list := make([]string, 0, 8)
	for p.before('@') {
		start := p.pos
		switch {
		case p.accept('Z'):
			return p.joinWith(", ", append(list, "..."))
		case isDigit(p.peek()):
			index := int(p.next() - '0')
			if index >= p.seen.parameterCount {
				p.fail()
			}
			list = append(list, p.seen.parameters[index])
		default:
			parameter := p.whole(p.anyType())
			list = append(list, parameter)
			if p.pos-start > 1 && p.seen.parameterCount < maxBackReferences {
				p.seen.parameters[p.seen.parameterCount] = parameter
				p.seen.parameterCount++
			}
		}
	}
	return p.joinWith(", ", list)
}

func (p *microsoftParser) callingConvention() string {
	switch p.next() {
	case 'A', 'B':
		return "__cdecl"
	case 'C', 'D':
		return "__pascal"
	case 'E', 'F':
		return "__thiscall"
	case 'G', 'H':
		return "__stdcall"
	case 'I', 'J':
		return "__fastcall"
	case 'M', 'N':
		return "__clrcall"
	case 'O', 'P':
		return "__eabi"
	case 'Q':
		return "__vectorcall"
	}
	return "" // one of a single compiler, such as Swift's
}

// qualifiers reads const and volatile, and whether they are those of a member that is pointed to.
func (p *microsoftParser) qualifiers() (text string, isMember bool) {
	index := strings.IndexByte("ABCDQRST", p.next())
	if index < 0 {
		p.fail()
		return "", false
	}
	return constVolatile(index % 4), index >= 4
}

func constVolatile(bits int) string {
	return [...]string{"", " const", " volatile", " const volatile"}[bits]
}

func (p *microsoftParser) pointerModifiers() (restrict, unaligned string) {
	p.accept('E') // __ptr64
	if p.accept('I') {
		restrict = " __restrict"
	}
	if p.accept('F') {
		unaligned = " __unaligned"
	}
	return restrict, unaligned
}

func qualified(t microsoftType, qualifiers string) microsoftType {
	switch {
	case qualifiers == "" || strings.HasSuffix(t.before, qualifiers[1:]) && t.isPointer: // a pointer says so twice
	case strings.HasSuffix(t.before, "*"), strings.HasSuffix(t.before, "&"):
		t.before += qualifiers[1:]
	default:
		t.before += qualifiers
	}
	return t
}

func (p *microsoftParser) qualifiedType() microsoftType {
	qualifiers, _ := p.qualifiers()
	return qualified(p.anyType(), qualifiers)
}

func (p *microsoftParser) anyType() microsoftType {
	defer p.leave()
	switch {
	case !p.enter():
		return microsoftType{}
	case p.acceptText("$$Q"):
		return p.pointer("&&", "")
	case p.acceptText("$$C"):
		return p.qualifiedType()
	case p.acceptText("$$A8@@"):
		return p.functionType(true)
	case p.acceptText("$$A6"):
		return p.functionType(false)
	case p.acceptText("$$T"):
		return microsoftType{before: "std::nullptr_t"}
	case p.acceptText("W4"):
		return p.tagged("enum ")
	}
	switch kind := p.next(); kind {
	case 'A':
		return p.pointer("&", "")
	case 'P', 'Q', 'R', 'S':
		return p.pointer("*", constVolatile(int(kind-'P')))
	case 'T':
		return p.tagged("union ")
	case 'U':
		return p.tagged("struct ")
	case 'V':
		return p.tagged("class ")
	case 'Y':
		return p.array()
	case '?': // such as <auto>
		name := p.typeName()
		p.expect('@')
		return microsoftType{before: name}
	case '_':
		return p.builtin(p.next(), extendedBuiltins[:])
	default:
		return p.builtin(kind, plainBuiltins[:])
	}
}

var (
	plainBuiltins = [...]string{
		'C': "signed char", 'D': "char", 'E': "unsigned char", 'F': "short", 'G': "unsigned short", 'H': "int", 'I': "unsigned int",
		'J': "long", 'K': "unsigned long", 'M': "float", 'N': "double", 'O': "long double", 'X': "void",
	}
	extendedBuiltins = [...]string{
		'J': "__int64", 'K': "unsigned __int64", 'L': "__int128", 'M': "unsigned __int128", 'N': "bool", 'P': "auto",
		'Q': "char8_t", 'S': "char16_t", 'T': "decltype(auto)", 'U': "char32_t", 'W': "wchar_t",
	}
)

func (p *microsoftParser) builtin(code byte, names []string) microsoftType {
	if int(code) >= len(names) || names[code] == "" {
		p.fail()
		return microsoftType{}
	}
	return microsoftType{before: names[code]}
}

func (p *microsoftParser) tagged(keyword string) microsoftType {
	name := p.qualify(p.typeName())
	if !p.showsSignatures() {
		return microsoftType{before: name}
	}
	return microsoftType{before: p.join(keyword, name)}
}

func (p *microsoftParser) functionType(isMember bool) microsoftType {
	result, convention, signature := p.functionParts(isMember)
	return microsoftType{before: result.before, convention: convention, after: p.join(signature, result.after)}
}

func (p *microsoftParser) array() microsoftType {
	var dimensions []string
	for rank := p.unsigned(); rank > 0 && !p.failed; rank-- {
		size := p.number()
		if size == "0" {
			size = ""
		}
		dimensions = append(dimensions, size)
	}
	element := p.anyType()
	return microsoftType{before: element.before, after: p.join("[", strings.Join(dimensions, "]["), "]", element.after), isArray: true}
}

// pointer reads what a pointer or a reference points to. The qualifiers are its own.
func (p *microsoftParser) pointer(operator, qualifiers string) microsoftType {
	var target microsoftType
	var class, restrict, unaligned string
	switch {
	case p.accept('6'):
		target = p.functionType(false)
	case p.accept('8'):
		class = p.qualify(p.typeName()) + "::"
		target = p.functionType(true)
	default:
		restrict, unaligned = p.pointerModifiers()
		targetQualifiers, isMember := p.qualifiers()
		if isMember {
			class = p.qualify(p.typeName()) + "::"
		}
		target = qualified(p.anyType(), targetQualifiers)
	}
	var open, shut string
	switch {
	case target.isArray:
		open, shut = "(", ")"
	case strings.HasPrefix(target.after, "("):
		open, shut = "("+spaced(target.convention), ")"
	}
	pointer := microsoftType{before: p.join(spaced(target.before+unaligned), open, class, operator), after: p.join(shut, target.after)}
	pointer = qualified(pointer, qualifiers+restrict)
	pointer.isPointer = true
	return pointer
}
