package demangle

import (
	"encoding/hex"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// constArg prints a constant as a generic argument, where Rust wants braces around all but a literal.
func (r *rustPrinter) constArg() {
	switch {
	case r.accept('B'):
		defer r.leave(r.enter())
		r.backref(r.constArg)
	case strings.IndexByte("eRQATV", r.peek()) >= 0 && !strings.HasPrefix(r.rest(), "Re"):
		r.print("{")
		r.constant()
		r.print("}")
	default:
		r.constant()
	}
}

func (r *rustPrinter) constant() {
	defer r.leave(r.enter())
	switch tag := r.next(); tag {
	case 'p':
		r.print("_")
	case 'a', 'i', 'l', 'n', 's', 'x', 'h', 'j', 'm', 'o', 't', 'y':
		r.integer()
	case 'b':
		r.print(strconv.FormatBool(r.unsigned(1) == 1))
	case 'c':
		r.char(rune(r.unsigned(utf8.MaxRune)))
	case 'B':
		r.backref(r.constant)
	default:
		r.unstable = true
		r.structuredConstant(tag)
	}
}

func (r *rustPrinter) integer() {
	if r.accept('n') {
		r.print("-")
	}
	digits := r.upTo('_')
	if digits == "" || strings.Trim(digits, "0123456789abcdef") != "" {
		r.fail()
	}
	value, err := strconv.ParseUint(digits, 16, 64)
	if err != nil { // wider than 64 bits
		r.print("0x" + digits)
		return
	}
	r.print(strconv.FormatUint(value, 10))
}

// unsigned reads const-data that cannot be above a limit.
func (r *rustPrinter) unsigned(limit uint64) uint64 {
	value, err := strconv.ParseUint(r.upTo('_'), 16, 64)
	if err != nil || value > limit {
		r.fail()
	}
	return value
}

func (r *rustPrinter) char(c rune) {
	r.print("'")
	r.escaped(c, '\'', ' ' <= c && c <= '~') // LLVM escapes all but ASCII
	r.print("'")
}

// escaped prints a character of a literal.
func (r *rustPrinter) escaped(c, quote rune, isPrintable bool) {
	switch control := strings.IndexRune("\t\n\r", c); {
	case control >= 0:
		r.print(`\` + "tnr"[control:control+1])
	case c == quote || c == '\\':
		r.print(`\` + string(c))
	case isPrintable:
		r.print(string(c))
	default:
		r.print(`\u{` + strconv.FormatInt(int64(c), 16) + "}")
	}
}

// structuredConstant prints the values that rustc encodes with the feature adt_const_params.
func (r *rustPrinter) structuredConstant(tag byte) {
	switch {
	case tag == 'R' && r.accept('e'):
		r.stringLiteral()
	case tag == 'e':
		r.print("*")
		r.stringLiteral()
	case tag == 'R':
		r.print("&")
		r.constant()
	case tag == 'Q':
		r.print("&mut ")
		r.constant()
	case tag == 'A':
		r.print("[")
		r.list(", ", r.constant)
		r.print("]")
	case tag == 'T':
		r.tuple(r.constant)
	case tag == 'V':
		r.path(inValue)
		r.fields()
	default:
		r.fail()
	}
}

func (r *rustPrinter) stringLiteral() {
	text, err := hex.DecodeString(r.upTo('_'))
	if err != nil || !utf8.Valid(text) {
		r.fail()
	}
	r.print(`"`)
	for _, c := range string(text) {
		r.escaped(c, '"', unicode.IsPrint(c))
	}
	r.print(`"`)
}

// fields prints the fields of a struct or of an enum's variant.
func (r *rustPrinter) fields() {
	switch r.next() {
	case 'U': // none
	case 'T':
		r.print("(")
		r.list(", ", r.constant)
		r.print(")")
	case 'S':
		r.print(" { ")
		r.list(", ", func() {
			r.tagged('s')
			r.print(r.identifier())
			r.print(": ")
			r.constant()
		})
		r.print(" }")
	default:
		r.fail()
	}
}
