package demangle

import (
	"strconv"
	"strings"
	"unicode"
)

// rustLegacy reads Rust's older mangling: a C++ nested name whose last part is a hash, which is dropped.
func rustLegacy(mangled string, style Style) (string, bool) {
	s := scanner{input: mangled}
	if !s.acceptText("_ZN") {
		return "", false
	}
	parts := make([]string, 0, 16)
	for s.before('E') {
		parts = append(parts, s.take(s.decimal()))
	}
	last := len(parts) - 1
	if s.failed || last < 1 || !isRustHash(parts[last]) || s.rest() != "" && s.peek() != '.' {
		return "", false
	}
	out := make([]byte, 0, 256)
	for i, part := range parts[:last] {
		if i > 0 {
			out = append(out, "::"...)
		}
		out = appendUnescaped(out, part)
	}
	return withSuffix(string(out), s.rest(), style), true
}

func isRustHash(part string) bool {
	return len(part) == 17 && part[0] == 'h' && strings.Trim(part[1:], "0123456789abcdef") == ""
}

func appendUnescaped(out []byte, part string) []byte {
	s := scanner{input: part}
	if strings.HasPrefix(part, "_$") { // the underscore only makes the part an identifier
		s.pos++
	}
	for s.rest() != "" {
		rest := s.rest()
		switch {
		case s.acceptText(".."):
			out = append(out, "::"...)
		case s.accept('$'):
			char := rustEscape(s.upTo('$'))
			if char == "" {
				return append(out, rest...)
			}
			out = append(out, char...)
		default:
			out = append(out, s.next())
		}
	}
	return out
}

var rustEscapes = map[string]string{"SP": "@", "BP": "*", "RF": "&", "LT": "<", "GT": ">", "LP": "(", "RP": ")", "C": ","}

// rustEscape returns the character for what stands between two dollar signs, or "".
func rustEscape(code string) string {
	digits, isCodePoint := strings.CutPrefix(code, "u")
	if !isCodePoint {
		return rustEscapes[code]
	}
	value, err := strconv.ParseUint(digits, 16, 21)
	if err != nil || !unicode.IsPrint(rune(value)) {
		return ""
	}
	return string(rune(value))
}
