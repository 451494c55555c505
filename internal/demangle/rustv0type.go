package demangle

import (
	"strconv"
	"strings"
)

var rustBasicTypes = [256]string{
	'a': "i8", 'b': "bool", 'c': "char", 'd': "f64", 'e': "str", 'f': "f32", 'h': "u8",
	'i': "isize", 'j': "usize", 'l': "i32", 'm': "u32", 'n': "i128", 'o': "u128", 'p': "_",
	's': "i16", 't': "u16", 'u': "()", 'v': "...", 'x': "i64", 'y': "u64", 'z': "!",
}

func (r *rustPrinter) typ() {
	defer r.leave(r.enter())
	if strings.IndexByte("CMXYNI", r.peek()) >= 0 {
		r.path(inType)
		return
	}
	switch tag := r.next(); tag {
	case 'A', 'S': // array, slice
		r.print("[")
		r.typ()
		if tag == 'A' {
			r.print("; ")
			r.constant()
		}
		r.print("]")
	case 'T':
		r.tuple(r.typ)
	case 'R', 'Q':
		r.reference(tag == 'Q')
	case 'P':
		r.print("*const ")
		r.typ()
	case 'O':
		r.print("*mut ")
		r.typ()
	case 'F':
		r.binder(r.fnSig)
	case 'D':
		r.dynType()
	case 'W':
		r.unstable = true
		r.typ()
		r.print(" is ")
		r.pattern()
	case 'B':
		r.backref(r.typ)
	default:
		if rustBasicTypes[tag] == "" {
			r.fail()
		}
		r.print(rustBasicTypes[tag])
	}
}

func (r *rustPrinter) tuple(item func()) {
	r.print("(")
	count := r.list(", ", item)
	if count == 1 {
		r.print(",")
	}
	r.print(")")
}

func (r *rustPrinter) reference(isMutable bool) {
	r.print("&")
	if r.accept('L') && !r.accept('_') { // an erased lifetime is not shown
		r.lifetime(r.base62())
		r.print(" ")
	}
	if isMutable {
		r.print("mut ")
	}
	r.typ()
}

func (r *rustPrinter) fnSig() {
	if r.accept('U') {
		r.print("unsafe ")
	}
	if r.accept('K') {
		abi := "C"
		if !r.accept('C') {
			abi = strings.ReplaceAll(r.identifier(), "_", "-")
		}
		r.print(`extern "` + abi + `" `)
	}
	r.print("fn(")
	r.list(", ", r.typ)
	r.print(")")
	if !r.accept('u') {
		r.print(" -> ")
		r.typ()
	}
}

func (r *rustPrinter) dynType() {
	r.print("dyn ")
	r.binder(func() { r.list(" + ", r.dynTrait) })
	r.expect('L')
	if index := r.base62(); index != 0 {
		r.print(" + ")
		r.lifetime(index)
	}
}

// dynTrait prints the associated types after the generic arguments, as in Fn<(u8,), Output = ()>.
func (r *rustPrinter) dynTrait() {
	isOpen := r.openPath(inType)
	for r.accept('p') {
		if isOpen {
			r.print(", ")
		} else {
			r.print("<")
		}
		isOpen = true
		r.print(r.identifier())
		r.print(" = ")
		r.unstable = r.unstable || r.peek() == 'K'
		r.term()
	}
	if isOpen {
		r.print(">")
	}
}

func (r *rustPrinter) pattern() {
	defer r.leave(r.enter())
	switch r.next() {
	case 'R':
		r.constant()
		r.print("..=")
		r.constant()
	case 'O':
		r.list(" | ", r.pattern)
	case 'u':
		r.print("!null")
	default:
		r.fail()
	}
}

// binder prints an optional for<'a, 'b>, and then what its lifetimes are in scope for.
func (r *rustPrinter) binder(scope func()) {
	count := r.tagged('G')
	if count > uint64(len(r.input)) { // each lifetime is used somewhere
		r.fail()
		return
	}
	r.lifetimes += count
	if count > 0 && !r.hidden {
		r.print("for<")
		for index := count; index > 1; index-- {
			r.lifetime(index)
			r.print(", ")
		}
		r.lifetime(1)
		r.print("> ")
	}
	scope()
	r.lifetimes -= count
}

// lifetime prints a De Bruijn index: 1 is the lifetime that was bound last.
func (r *rustPrinter) lifetime(index uint64) {
	level := r.lifetimes - index
	switch {
	case index == 0:
		r.print("'_")
	case index > r.lifetimes:
		r.fail()
	case level < 26:
		r.print("'" + string(rune('a'+level)))
	default:
		r.print("'z" + strconv.FormatUint(level-25, 10))
	}
}
