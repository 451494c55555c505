package symbol

import "github.com/profsym/profsym/internal/demangle"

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

// Demangle returns the readable form of a C++, Rust, Java or OCaml linkage name, or the name itself if it has none.
// The zero style is [DemangleFull]. Like LLVM's tools, [DemangleLLVM] leaves Java and OCaml names alone.
func Demangle(name string, style DemangleStyle) string {
	switch style {
	case DemangleNone:
		return name
	case DemangleShort:
		return demangle.Name(name, demangle.Short)
	case DemangleTemplates:
		return demangle.Name(name, demangle.Templates)
	case DemangleLLVM:
		return demangle.Name(name, demangle.LLVM)
	default:
		return demangle.Name(name, demangle.Full)
	}
}
