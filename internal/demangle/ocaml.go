package demangle

import (
	"encoding/hex"
	"strings"
	"unicode"
	"unicode/utf8"
)

const ocamlPrefix = "caml"

// isOCaml looks for a module's name after the prefix. The runtime's C functions, such as caml_alloc, have none.
func isOCaml(name string) bool {
	rest, found := strings.CutPrefix(name, ocamlPrefix)
	return found && rest != "" && isUpper(rest[0])
}

// ocaml spells a name as perf does: no prefix, a dot for "__", and a byte for each "$xx".
func ocaml(mangled string) string {
	rest := strings.ReplaceAll(mangled[len(ocamlPrefix):], "__", ".")
	var out []byte
	for rest != "" {
		char, length := ocamlEscape(rest)
		if length == 0 {
			char, length = rest[:1], 1
		}
		out = append(out, char...)
		rest = rest[length:]
	}
	return string(out)
}

// ocamlEscape decodes the escapes of one printable character. The length is 0 if text begins with none,
// as in "$add", where the dollar sign is the separator that some compilers put after a module.
func ocamlEscape(text string) (char string, length int) {
	var decoded []byte
	for !utf8.FullRune(decoded) && len(text) >= length+3 && text[length] == '$' {
		var err error
		decoded, err = hex.AppendDecode(decoded, []byte(text[length+1:length+3]))
		if err != nil {
			return "", 0
		}
		length += 3
	}
	r, _ := utf8.DecodeRune(decoded)
	if r == utf8.RuneError || !unicode.IsPrint(r) {
		return "", 0
	}
	return string(decoded), length
}
