package view

import (
	"strings"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/internal/demangle"
	"github.com/profsym/profsym/symbol"
)

func isMangled(name string) bool {
	return strings.HasPrefix(name, "_Z") || strings.HasPrefix(name, "_R") || demangle.IsMicrosoft(name)
}

// withoutCloneSuffix returns the name of the function of which GCC or LLVM made a part or a copy,
// as in parse.cold or crc.constprop.0.isra.0.
func withoutCloneSuffix(name string) string {
	for {
		rest, last, found := cutLastDot(name)
		if found && last != "" && strings.Trim(last, "0123456789") == "" {
			rest, last, found = cutLastDot(rest)
		} else if last != "cold" && last != "localalias" {
			return name
		}
		switch last {
		case "cold", "constprop", "isra", "part", "lto_priv", "localalias", "llvm", "specialized", "__uniq", "__part":
		default:
			return name
		}
		if !found {
			return name
		}
		name = rest
	}
}

func cutLastDot(name string) (before, after string, found bool) {
	at := strings.LastIndexByte(name, '.')
	if at <= 0 {
		return name, "", false
	}
	return name[:at], name[at+1:], true
}

// wholeFunction returns the linkage name of the function that a frame is a clone of, if debug info
// shows it to be one. In other languages a dot is just a dot: main.cold is a Go function.
func wholeFunction(frame *symbol.Frame) string {
	if frame.File == "" && frame.StartLine == 0 {
		return frame.LinkageName
	}
	// Perfetto's names are demangled, by LLVM's tools or by GNU's.
	for _, suffix := range [...]string{" (.", " [clone ."} {
		if whole, _, found := strings.Cut(frame.LinkageName, suffix); found && strings.Contains(whole, ")") {
			return whole
		}
	}
	whole := withoutCloneSuffix(frame.LinkageName)
	if whole == frame.LinkageName || whole == frame.Function || isMangled(whole) || isCompilationUnit(frame.File) || strings.HasSuffix(frame.File, ".h") {
		return whole
	}
	return frame.LinkageName
}

// isUniqueSymbol reports whether no two functions of a binary can have this name. A C name does not say
// whether it is static; the Itanium ABI marks internal linkage with an L before the length of a name.
func isUniqueSymbol(name string) bool {
	if !isMangled(name) || strings.HasPrefix(name, "_ZZ") || strings.Contains(name, "_GLOBAL__N") || strings.Contains(name, "$_") {
		return false
	}
	for at := range len(name) - 1 {
		if name[at] == 'L' && '0' <= name[at+1] && name[at+1] <= '9' {
			return false
		}
	}
	return true
}

// isPlacedLambda reports whether a qualified name holds the line and column of a lambda, for which GCC
// records no declaration.
func isPlacedLambda(name string) bool { return strings.Contains(name, "{lambda at ") }

// isCxx reports whether a symbol is that of a C++ function. Rust's legacy mangling has the same form.
func isCxx(name string) bool {
	return strings.HasPrefix(name, "_Z") && model.RustHash(name) == "" || demangle.IsMicrosoft(name)
}

// parameters returns the end of a C++ signature, such as "(int, char*) const", or nothing.
func parameters(linkageName string) string {
	if !strings.HasPrefix(linkageName, "_Z") && !demangle.IsMicrosoft(linkageName) {
		return ""
	}
	signature := symbol.Demangle(linkageName, symbol.DemangleFull)
	closing := strings.LastIndexByte(signature, ')')
	if closing < 0 || strings.ContainsAny(signature[closing:], ":>}") {
		return ""
	}
	depth := 0
	for at := closing; at >= 0; at-- {
		switch signature[at] {
		case ')':
			depth++
		case '(':
			depth--
		}
		if depth == 0 {
			return signature[at:]
		}
	}
	return ""
}
