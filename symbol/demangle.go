package symbol

import (
	"strings"

	"github.com/ianlancetaylor/demangle"
)

// DemangleStyle says how much of a C++ or Rust name is shown. Its values are those of --demangle.
type DemangleStyle string

// The styles. The zero value stands for what the users of an output format expect.
const (
	DemangleShort     DemangleStyle = "short"     // no C++ parameters or template arguments
	DemangleTemplates DemangleStyle = "templates" // template arguments, but no parameters
	DemangleFull      DemangleStyle = "full"
	DemangleLLVM      DemangleStyle = "llvm" // full, and spelled as by LLVM's tools
	DemangleNone      DemangleStyle = "none"
)

const (
	maxMangledLength   = 1 << 14 // the work grows with the square of the depth
	maxDemangledLength = 18      // as a power of two
)

// Demangle returns the readable form of a linkage name, or the name itself if it has none.
// The zero style is [DemangleFull].
func Demangle(name string, style DemangleStyle) string {
	if style == DemangleNone || len(name) > maxMangledLength ||
		!strings.HasPrefix(name, "_Z") && !strings.HasPrefix(name, "_R") {
		return name
	}
	mangled, version := name, ""
	if at := strings.IndexByte(name, '@'); at >= 0 { // name@plt, name@@VERSION
		mangled, version = name[:at], name[at:]
	}
	options := append(make([]demangle.Option, 0, 4), demangle.MaxLength(maxDemangledLength))
	spell := demangle.ToString
	switch {
	case style == DemangleLLVM:
		options, spell = append(options, demangle.LLVMStyle), spellAsLLVM
	case style == DemangleShort && name[1] == 'Z':
		options = append(options, demangle.NoParams, demangle.NoEnclosingParams, demangle.NoTemplateParams)
	case style == DemangleShort, style == DemangleTemplates: // Rust's generic arguments stay
		options = append(options, demangle.NoParams, demangle.NoEnclosingParams)
	}
	readable, err := contained(spell, guardUnderscores(mangled), options)
	if err != nil {
		return name
	}
	return readable + version
}

// spellAsLLVM mends where the library's LLVM style differs from LLVM: a clone's suffixes, and operator templates.
func spellAsLLVM(mangled string, options ...demangle.Option) (string, error) {
	function, clone, isClone := strings.Cut(mangled, ".")
	readable, err := demangle.ToString(function, options...)
	switch {
	case isClone && err == nil:
		readable += " (." + clone + ")"
	case isClone: // the dot was inside a name
		readable, err = demangle.ToString(mangled, options...)
	}
	return strings.ReplaceAll(strings.ReplaceAll(readable, "operator<< <", "operator<<<"), "operator< <", "operator<<"), err
}
