package demangle

import (
	"slices"
	"strconv"
	"strings"
)

// This file reads the names in Microsoft's decoration of C++, and microsofttype.go the types. The spelling is that of
// llvm-symbolizer: without the symbol's own access, calling convention and return type.

// IsMicrosoft reports whether a name is decorated in Microsoft's way.
// Producers also write ? and ?? for an unknown function.
func IsMicrosoft(name string) bool {
	return strings.HasPrefix(name, "?") && strings.Contains(name, "@")
}

// Undecorate returns the source name of a C function on Windows, from _f@8, @f@8, f@@8 or, if the linker
// puts an underscore before all names as on i386, _f. Any other name stays as it is.
func Undecorate(name string, underscored bool) string {
	if IsMicrosoft(name) {
		return name
	}
	rest := strings.TrimRight(name, "0123456789")
	plain, hasSize := strings.CutSuffix(rest, "@")
	switch {
	case !hasSize || rest == name || len(plain) < 2:
		plain = name
	case strings.HasSuffix(plain, "@"):
		return plain[:len(plain)-1]
	case plain[0] == '@':
		return plain[1:]
	default: // an exported _f@8 keeps its underscore
		underscored = !strings.HasPrefix(plain, "_Z")
	}
	if underscored && len(plain) > 1 {
		return strings.TrimPrefix(plain, "_")
	}
	return plain
}

const (
	maxMicrosoftDepth = 256
	// maxMicrosoftWork bounds the bytes of all the parts that are put together, which back references can multiply.
	maxMicrosoftWork  = 16 * maxOutput
	maxBackReferences = 10
)

type microsoftParser struct {
	scanner
	style       Style
	seen        backReferences
	depth, work int
}

// backReferences are the names and the parameter types that a digit may stand for. Each template has its own.
type backReferences struct {
	names                     [maxBackReferences]struct{ decorated, readable string }
	parameters                [maxBackReferences]string
	nameCount, parameterCount int
}

// A microsoftSymbol is a function or a variable, in the parts that the styles choose from.
type microsoftSymbol struct {
	name      string // qualified; empty if even that cannot be read
	thunk     string // "[thunk]: " or nothing
	before    string // what precedes the name in a declaration
	signature string // a function's parameters and qualifiers
	after     string // the rest of a return type or of a variable's type
}

func microsoft(decorated string, style Style) (string, bool) {
	p := microsoftParser{scanner: scanner{input: decorated}, style: style}
	s := p.symbol()
	readable := s.thunk + s.name
	switch {
	case s.name == "":
		return "", false
	case p.failed, !p.showsSignatures(): // a type that is not understood costs only the signature
	case s.signature == "":
		readable = p.declaration(s)
	default:
		readable = withSuffix(readable+s.signature, p.rest(), style)
	}
	return readable[:min(len(readable), maxOutput)], true
}

func (p *microsoftParser) showsSignatures() bool { return p.style == Full || p.style == LLVM }

// join is concatenation that counts as work.
func (p *microsoftParser) join(parts ...string) string { return p.joinWith("", parts) }

func (p *microsoftParser) joinWith(separator string, parts []string) string {
	for _, part := range parts {
		p.work += len(part)
	}
	if p.work > maxMicrosoftWork {
		p.fail()
		return ""
	}
	return strings.Join(parts, separator)
}

// enter counts a level of nesting, and reports whether parsing may go on. The caller then calls leave.
func (p *microsoftParser) enter() bool {
	p.depth++
	if p.depth > maxMicrosoftDepth {
		p.fail()
	}
	return !p.failed
}

func (p *microsoftParser) leave() { p.depth-- }

// declaration shows a symbol that is part of another's name.
func (p *microsoftParser) declaration(s microsoftSymbol) string {
	if !p.showsSignatures() {
		return s.name
	}
	return p.join(s.thunk, spaced(s.before), s.name, s.signature, s.after)
}

// spaced prepares text for a word to follow it.
func spaced(text string) string {
	if text == "" {
		return ""
	}
	if last := text[len(text)-1]; isDigit(last) || isLower(last) || isUpper(last) || last == '>' || last == '_' {
		return text + " "
	}
	return text
}

func (p *microsoftParser) symbol() microsoftSymbol {
	defer p.leave()
	p.expect('?')
	switch {
	case !p.enter():
		return microsoftSymbol{}
	case p.acceptText("?__E"):
		return p.variableFunction("`dynamic initializer for ")
	case p.acceptText("?__F"):
		return p.variableFunction("`dynamic atexit destructor for ")
	case p.acceptText("?_9"):
		return p.virtualCallThunk()
	}
	return p.declarator()
}

// Stand-ins for the names that are known only from what follows them. No identifier has these bytes.
const (
	constructorMark = "\x01"
	destructorMark  = "~\x01"
	conversionMark  = "operator\x02"
)

func (p *microsoftParser) declarator() (s microsoftSymbol) {
	var own string
	if p.acceptText("?$") {
		own = p.template()
	} else {
		own = p.identifier()
	}
	name := p.qualify(own)
	if p.failed {
		return s
	}
	var result string
	if class := p.peek(); class >= '0' && class <= '4' {
		s = p.variable()
	} else {
		s, result = p.function()
	}
	if strings.HasPrefix(own, conversionMark) {
		if p.failed {
			return microsoftSymbol{}
		}
		name = p.join(strings.Replace(name, conversionMark, "operator", 1), " ", result)
	}
	s.name = name + s.name // a thunk's adjustment
	return s
}

// variableFunction reads the function that constructs or destroys a variable.
func (p *microsoftParser) variableFunction(prefix string) microsoftSymbol {
	isMember := p.accept('?')
	s := p.declarator()
	switch {
	case s.name == "":
	case s.signature != "" || p.failed:
		s.name = p.join(prefix, "'", s.name, "''")
	default:
		name := p.join(prefix, "`", p.declaration(s), "''")
		p.expect('@')
		if isMember {
			p.expect('@')
		}
		s, _ = p.function()
		s.name = name
	}
	return s
}

func (p *microsoftParser) virtualCallThunk() microsoftSymbol {
	name := p.qualify("`vcall'")
	if !p.acceptText("$B") {
		p.fail()
	}
	offset := p.number()
	p.expect('A')
	convention := p.callingConvention()
	if p.failed {
		return microsoftSymbol{}
	}
	s := microsoftSymbol{thunk: "[thunk]: ", name: name + "{" + offset + ", {flat}}"}
	if p.depth > 1 {
		s.before = convention
	}
	return s
}

// qualify reads the scopes around a name, which come innermost first.
func (p *microsoftParser) qualify(own string) string {
	parts := append(make([]string, 0, 8), own)
	for p.before('@') {
		parts = append(parts, p.scope())
	}
	if strings.HasPrefix(own, constructorMark) || strings.HasPrefix(own, destructorMark) {
		if len(parts) == 1 {
			p.fail()
			return ""
		}
		parts[0] = strings.Replace(own, constructorMark, parts[1], 1)
	}
	slices.Reverse(parts)
	return p.joinWith("::", parts)
}

func (p *microsoftParser) scope() string {
	start := p.pos
	switch {
	case p.peek() != '?' || p.peekAt(1) == '$':
		return p.typeName()
	case p.peekAt(1) == 'A':
		const anonymous = "`anonymous namespace'"
		// MSVC refers back to it. Clang does not count it, and writes its hash in upper case.
		hash := p.upTo('@')
		if strings.ContainsAny(strings.TrimPrefix(hash, "?A"), "ABCDEF") {
			return anonymous
		}
		return p.remember(start, anonymous)
	}
	p.expect('?')
	block := p.number()
	p.expect('?')
	function := p.symbol()
	return p.join("`", p.declaration(function), "'::`", block, "'")
}

// typeName reads the unqualified name of a class or a namespace.
func (p *microsoftParser) typeName() string {
	start := p.pos
	if p.acceptText("?$") {
		return p.remember(start, p.template())
	}
	if p.peek() == '?' {
		p.fail()
	}
	return p.identifier()
}

// identifier reads a name without template arguments: a back reference, an operator, or plain text.
func (p *microsoftParser) identifier() string {
	start := p.pos
	switch {
	case isDigit(p.peek()):
		index := int(p.next() - '0')
		if index >= p.seen.nameCount {
			p.fail()
		}
		return p.seen.names[index].readable
	case p.accept('?'):
		return p.operator()
	}
	name := p.upTo('@')
	if name == "" || name[0] < ' ' {
		p.fail()
	}
	return p.remember(start, name)
}

// remember makes the name that was read since start one that a digit may stand for.
func (p *microsoftParser) remember(start int, readable string) string {
	decorated := p.input[start:p.pos]
	for _, known := range p.seen.names[:p.seen.nameCount] {
		if known.decorated == decorated {
			return readable
		}
	}
	if p.seen.nameCount < maxBackReferences {
		p.seen.names[p.seen.nameCount].decorated = decorated
		p.seen.names[p.seen.nameCount].readable = readable
		p.seen.nameCount++
	}
	return readable
}

// The names of ?0 to ?Z, of ?_0 to ?_Z, and of ?__A to ?__M. Those of data and of the special forms are left out.
var (
	microsoftOperators = [...]string{
		constructorMark, destructorMark, "operator new", "operator delete", "operator=", "operator>>", "operator<<", "operator!", "operator==", "operator!=",
		"operator[]", conversionMark, "operator->", "operator*", "operator++", "operator--", "operator-", "operator+", "operator&", "operator->*",
		"operator/", "operator%", "operator<", "operator<=", "operator>", "operator>=", "operator,", "operator()", "operator~", "operator^",
		"operator|", "operator&&", "operator||", "operator*=", "operator+=", "operator-=",
	}
	microsoftUnderscoreOperators = [...]string{
		"operator/=", "operator%=", "operator>>=", "operator<<=", "operator&=", "operator|=", "operator^=", "", "", "",
		"", "", "", "`vbase dtor'", "`vector deleting dtor'", "`default ctor closure'", "`scalar deleting dtor'", "`vector ctor iterator'",
		"`vector dtor iterator'", "`vector vbase ctor iterator'", "`virtual displacement map'", "`eh vector ctor iterator'", "`eh vector dtor iterator'",
		"`eh vector vbase ctor iterator'", "`copy ctor closure'", "", "", "", "", "`local vftable ctor closure'", "operator new[]", "operator delete[]",
		"", "`placement delete closure'", "`placement delete[] closure'",
	}
	microsoftTwoUnderscoreOperators = [...]string{
		10: "`managed vector ctor iterator'", "`managed vector dtor iterator'", "`EH vector copy ctor iterator'", "`EH vector vbase copy ctor iterator'", "", "",
		"`vector copy ctor iterator'", "`vector vbase copy constructor iterator'", "`managed vector vbase copy constructor iterator'", "", "",
		"operator co_await", "operator<=>",
	}
)

func (p *microsoftParser) operator() string {
	names := microsoftOperators[:]
	switch {
	case p.acceptText("__K"):
		return `operator ""` + p.upTo('@')
	case p.acceptText("__"):
		names = microsoftTwoUnderscoreOperators[:]
	case p.accept('_'):
		names = microsoftUnderscoreOperators[:]
	}
	index := strings.IndexByte("0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ", p.next())
	if index < 0 || index >= len(names) || names[index] == "" {
		p.fail()
		return ""
	}
	return names[index]
}

// template reads what follows "?$".
func (p *microsoftParser) template() string {
	defer p.leave()
	if !p.enter() {
		return ""
	}
	outer := p.seen
	p.seen = backReferences{}
	name := p.identifier()
	arguments := make([]string, 0, 8)
	for p.before('@') {
		isEmptyPack := p.acceptText("$S") || p.acceptText("$$V") || p.acceptText("$$$V") || p.acceptText("$$Z")
		if !isEmptyPack {
			arguments = append(arguments, p.templateArgument())
		}
	}
	p.seen = outer
	if p.style == Short {
		return name
	}
	return p.join(name, "<", p.joinWith(", ", arguments), ">")
}

func (p *microsoftParser) templateArgument() string {
	switch {
	case p.acceptText("$M"): // the value of an auto parameter follows its type
		p.anyType()
		return p.templateValue()
	case p.acceptText("$$Y"):
		return p.qualify(p.typeName())
	case p.acceptText("$$B"):
	case p.peek() == '$' && p.peekAt(1) != '$':
		p.next()
		return p.templateValue()
	}
	return p.whole(p.anyType())
}

// templateValue reads a number, a reference, or a pointer, which to a member comes with up to three offsets.
func (p *microsoftParser) templateValue() string {
	var parts []string
	var offsets int
	switch kind := p.next(); kind {
	case '0':
		return p.number()
	case 'E':
		return p.declaration(p.symbol())
	case '1':
		return p.join("&", p.declaration(p.symbol()))
	case 'H', 'I', 'J':
		if p.peek() == '?' {
			parts = append(parts, p.declaration(p.symbol()))
		}
		offsets = int(kind-'H') + 1
	case 'F', 'G':
		offsets = int(kind-'F') + 2
	default:
		p.fail()
	}
	for range offsets {
		parts = append(parts, p.number())
	}
	return p.join("{", p.joinWith(", ", parts), "}")
}

// number reads a digit that stands for 1 to 10, or hex with the digits A to P. A question mark is a minus sign.
func (p *microsoftParser) number() string {
	isNegative := p.accept('?')
	text := strconv.FormatUint(p.unsigned(), 10)
	if isNegative {
		return "-" + text
	}
	return text
}

func (p *microsoftParser) unsigned() (value uint64) {
	if isDigit(p.peek()) {
		return uint64(p.next()-'0') + 1
	}
	for p.before('@') {
		digit := p.next() - 'A'
		if digit > 15 {
			p.fail()
		}
		value = value<<4 | uint64(digit)
	}
	return value
}
