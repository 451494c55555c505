package demangle

import (
	"strconv"
	"strings"
)

// maxSteps bounds the nodes that the printer visits. The longest real names need about a thousand.
const maxSteps = 1 << 16

// A printer prints the common C++ names exactly as the library does, and declines the others.
type printer struct {
	out      []byte
	style    Style
	scope    scope
	steps    int
	declined bool
}

// A scope says what template parameters stand for.
type scope struct {
	args     arguments
	inLambda bool  // they are "auto"
	element  *node // of the pack that is being expanded
}

func (p *printer) run(tree *node, style Style) (string, bool) {
	*p = printer{out: p.out[:0], style: style}
	p.print(tree)
	if p.declined {
		return "", false
	}
	return string(p.out[:min(len(p.out), maxOutput)]), true
}

func (p *printer) declineIf(condition bool) { p.declined = p.declined || condition }

func (p *printer) write(text string) { p.out = append(p.out, text...) }

func (p *printer) endsWith(c byte) bool { return len(p.out) > 0 && p.out[len(p.out)-1] == c }

// step counts a visit to a node, and reports whether to go on.
func (p *printer) step() bool {
	p.steps++
	p.declineIf(p.steps > maxSteps)
	return !p.declined && len(p.out) <= maxOutput
}

// print prints a node, or copies its text if it has been printed and reads the same everywhere.
func (p *printer) print(n *node) {
	switch {
	case !p.step():
	case n.kind == kindName:
		p.write(n.text)
	case n.end > 0:
		p.out = append(p.out, p.out[n.start:n.end]...)
	case n.params > 0:
		p.printNew(n)
	default:
		n.start = int32(len(p.out))
		p.printNew(n)
		n.end = int32(len(p.out))
	}
}

func (p *printer) printNew(n *node) {
	switch n.kind {
	case kindBuiltin:
		if p.style == LLVM && n.text == nullptrType {
			p.write("std::nullptr_t")
		} else {
			p.write(n.text)
		}
	case kindOperator:
		p.write("operator")
		p.write(n.text)
	case kindConversion:
		p.write("operator ")
		p.plainType(n.children[0])
	case kindConstructor, kindInheriting, kindSpecial:
		p.write(n.text)
		p.plainType(n.children[0])
	case kindTagged:
		p.plainType(n.children[0])
		p.write("[abi:")
		p.write(n.text)
		p.write("]")
	case kindScoped, kindLocal:
		p.scoped(n)
	case kindClosure:
		p.closure(n)
	case kindUnnamed:
		p.unnamed(n)
	case kindTemplate:
		p.template(n)
	case kindEncoding:
		p.encoding(n, false)
	case kindPointer, kindReference, kindQualified, kindMember, kindArray, kindFunction:
		p.declarator(n)
	case kindParam:
		p.param(n)
	case kindPack:
		p.list(n.children)
	case kindExpansion:
		p.expansion(n)
	case kindLiteral:
		p.literal(n)
	default:
		p.declined = true
	}
}

func (p *printer) scoped(n *node) {
	if outer := n.children[0]; outer.kind == kindEncoding {
		p.encoding(outer, true)
	} else {
		p.plainType(outer)
	}
	p.write("::")
	p.plainType(n.children[1])
}

// encoding prints a function. One that encloses a local name is shown with less.
func (p *printer) encoding(n *node, isEnclosing bool) {
	name, function := n.children[0], n.children[1]
	outer := p.scope
	p.scope = scope{}
	if template := templateOf(name); template != nil {
		p.scope.args = template.arguments()
	}
	if function.number > 0 && (!isEnclosing || p.style == LLVM) {
		p.plainType(function.children[0])
		p.write(" ")
	}
	p.plainType(name)
	p.write("(")
	if !isEnclosing || p.style == LLVM || p.style == Full {
		p.nonEmpty(function.children[function.number:])
	}
	p.write(")")
	p.write(n.text)
	p.scope = outer
}

func (p *printer) template(n *node) {
	p.plainType(n.children[0])
	if p.style == Short {
		return
	}
	if p.style != LLVM && p.endsWith('<') {
		p.write(" ")
	}
	p.write("<")
	p.declineIf(p.scope.inLambda && n.children[0].kind == kindParam) // the library may put a space after "auto:1"
	for _, arg := range n.arguments() {
		p.declineIf(p.style == LLVM && arg.kind == kindExpansion) // the library puts it in parentheses
	}
	p.nonEmpty(n.arguments())
	if p.style != LLVM && p.endsWith('>') {
		p.write(" ")
	}
	p.write(">")
}

func (p *printer) closure(n *node) {
	outer := p.scope
	p.scope = scope{inLambda: true}
	if p.style == LLVM {
		p.numbered("'lambda", n.number)
	} else {
		p.write("{lambda")
	}
	p.write("(")
	for i, parameter := range n.children {
		if i > 0 {
			p.write(", ")
		}
		p.plainType(parameter)
	}
	p.write(")")
	if p.style != LLVM {
		p.write("#" + strconv.Itoa(int(n.number)+1) + "}")
	}
	p.scope = outer
}

func (p *printer) unnamed(n *node) {
	if p.style == LLVM {
		p.numbered("'unnamed", n.number)
	} else {
		p.write("{unnamed type#" + strconv.Itoa(int(n.number)+1) + "}")
	}
}

// numbered prints LLVM's 'lambda', 'lambda0', 'lambda1' and so on.
func (p *printer) numbered(opening string, number int32) {
	p.write(opening)
	if number > 0 {
		p.write(strconv.Itoa(int(number) - 1))
	}
	p.write("'")
}

var integerSuffixes = map[string]string{
	"int": "", "unsigned int": "u", "long": "l", "unsigned long": "ul", "long long": "ll", "unsigned long long": "ull",
}

func (p *printer) literal(n *node) {
	typ := p.resolve(n.children[0])
	value := n.text
	if digits, isNegative := strings.CutPrefix(value, "n"); isNegative {
		value = "-" + digits
	}
	builtin := ""
	if typ.kind == kindBuiltin {
		builtin = typ.text
	}
	suffix, isInteger := integerSuffixes[builtin]
	switch {
	case isInteger:
		p.write(value)
		p.write(suffix)
	case builtin == "bool" && (value == "0" || value == "1"):
		p.write(strconv.FormatBool(value == "1"))
	case builtin == "" || strings.HasSuffix(builtin, "char") || strings.HasSuffix(builtin, "short"):
		p.write("(")
		p.plainType(typ)
		p.write(")")
		p.write(value)
	default:
		p.declined = true
	}
}

func (p *printer) list(items []*node) {
	for i, item := range items {
		if i > 0 {
			p.write(", ")
		}
		p.print(item)
	}
}

// nonEmpty is list without the empty packs.
func (p *printer) nonEmpty(items []*node) {
	separator := ""
	for _, item := range items {
		if !p.isEmpty(item) {
			p.write(separator)
			p.print(item)
			separator = ", "
		}
	}
}
