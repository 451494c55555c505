package demangle

import (
	"math"
	"strconv"
	"strings"
)

// Back references can form a cycle, or repeat what prints nothing, so the output's limit is not enough.
const (
	maxRustDepth = 500
	maxRustWork  = 1 << 22 // bytes read, once for each production that holds them
)

// A rustPrinter prints a name in Rust's v0 mangling while it reads it. Its methods are the productions of
// RFC 2603 and of the rustc book's "v0 Symbol Format". The spelling is llvm-cxxfilt's.
type rustPrinter struct {
	scanner
	out       []byte
	hidden    bool   // reading what is not shown
	lifetimes uint64 // bound by the enclosing binders
	depth     int
	work      int
	unstable  bool // the name has a production of an unstable feature, which LLVM does not read
}

func rustV0(mangled string, style Style) (string, bool) {
	name, suffix := mangled[len("_R"):], ""
	if at := strings.IndexAny(name, ".$"); at >= 0 {
		name, suffix = name[:at], name[at:]
	}
	r := rustPrinter{scanner: scanner{input: name}, out: make([]byte, 0, 3*len(name))}
	r.path(inValue)
	if r.rest() != "" {
		r.hiddenPath() // the instantiating crate
	}
	switch {
	case style == LLVM && (r.unstable || strings.HasPrefix(suffix, "$")):
		return "", false
	case len(r.out) > maxOutput:
		return string(r.out[:maxOutput]), true
	}
	return withSuffix(string(r.out), suffix, style), !r.failed && r.rest() == ""
}

func (r *rustPrinter) print(text string) {
	if r.hidden || r.failed {
		return
	}
	r.out = append(r.out, text...)
	if len(r.out) > maxOutput {
		r.fail()
	}
}

// enter begins a recursive production, and returns what leave needs.
func (r *rustPrinter) enter() (start int) {
	r.depth++
	if r.depth > maxRustDepth || r.work > maxRustWork {
		r.fail()
	}
	return r.pos
}

func (r *rustPrinter) leave(start int) {
	r.depth--
	r.work += r.pos - start
}

// list prints items up to an E, and returns their number.
func (r *rustPrinter) list(separator string, item func()) (count int) {
	for ; r.before('E'); count++ {
		if count > 0 {
			r.print(separator)
		}
		item()
	}
	return count
}

// backref prints the production at an earlier offset. The B has been read.
func (r *rustPrinter) backref(production func()) {
	tag := r.pos - 1
	target := r.base62()
	if r.failed || target >= uint64(tag) {
		r.fail()
		return
	}
	if r.hidden {
		return
	}
	resume := r.pos
	r.pos = int(target)
	production()
	if !r.failed {
		r.pos = resume
	}
}

// What opens generic arguments depends on where a path stands.
const (
	inValue = "::<"
	inType  = "<"
)

func (r *rustPrinter) path(opening string) {
	if r.openPath(opening) {
		r.print(">")
	}
}

func (r *rustPrinter) hiddenPath() {
	wasHidden := r.hidden
	r.hidden = true
	r.path(inType)
	r.hidden = wasHidden
}

// openPath prints a path, but does not close the generic arguments at its end, if it has any.
func (r *rustPrinter) openPath(opening string) (isOpen bool) {
	defer r.leave(r.enter())
	switch tag := r.next(); tag {
	case 'C': // crate root, whose disambiguator is a hash
		r.tagged('s')
		r.print(r.identifier())
	case 'M', 'X', 'Y': // inherent impl, trait impl, trait definition
		if tag != 'Y' {
			r.tagged('s')
			r.hiddenPath()
		}
		r.print("<")
		r.typ()
		if tag != 'M' {
			r.print(" as ")
			r.path(inType)
		}
		r.print(">")
	case 'N':
		r.nestedPath(opening)
	case 'I':
		r.path(opening)
		r.print(opening)
		r.list(", ", r.genericArg)
		isOpen = true
	case 'B':
		r.backref(func() { isOpen = r.openPath(opening) })
	default:
		r.fail()
	}
	return isOpen
}

func (r *rustPrinter) nestedPath(opening string) {
	namespace := r.next()
	r.path(opening)
	disambiguator := r.tagged('s')
	name := r.identifier()
	switch {
	case isLower(namespace):
		if name != "" { // a tuple struct's constructor has none
			r.print("::")
			r.print(name)
		}
		return
	case namespace == 'C':
		r.print("::{closure")
	case namespace == 'S':
		r.print("::{shim")
	case isUpper(namespace):
		r.print("::{" + string(rune(namespace)))
	default:
		r.fail()
	}
	if name != "" {
		r.print(":" + name)
	}
	r.print("#" + strconv.FormatUint(disambiguator, 10) + "}")
}

func (r *rustPrinter) genericArg() {
	if r.accept('L') {
		r.lifetime(r.base62())
	} else {
		r.term()
	}
}

// term prints a type or a constant.
func (r *rustPrinter) term() {
	if r.accept('K') {
		r.constArg()
	} else {
		r.typ()
	}
}

// identifier reads an undisambiguated-identifier.
func (r *rustPrinter) identifier() string {
	isPunycode := r.accept('u')
	length := 0
	if !r.accept('0') { // no number has a leading zero: a digit after it begins the next identifier
		length = r.decimal()
	}
	r.accept('_')
	name := r.take(length)
	if !isPunycode || r.hidden {
		return name
	}
	name, ok := decodePunycode(name)
	if !ok {
		r.fail()
	}
	return name
}

// base62 reads a base-62-number: "_" is 0, "0_" is 1.
func (r *rustPrinter) base62() uint64 {
	const digits = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	if r.accept('_') {
		return 0
	}
	var value uint64
	for r.before('_') {
		digit := strings.IndexByte(digits, r.next())
		if digit < 0 || value > (math.MaxUint64-2-uint64(digit))/62 {
			r.fail()
			return 0
		}
		value = value*62 + uint64(digit)
	}
	return value + 1
}

// tagged reads an optional disambiguator or binder, whose absence stands for 0.
func (r *rustPrinter) tagged(tag byte) uint64 {
	if !r.accept(tag) {
		return 0
	}
	return r.base62() + 1
}
