// Package demangle turns the linkage names of C++ (Itanium's and Microsoft's), Rust, Java and OCaml into readable ones.
// The result, and a bound on the work, follow from a name's bytes alone.
package demangle

import "strings"

// A Style says how much of a C++ name is shown, and in whose spelling.
type Style uint8

// The styles. All but LLVM have the spelling of GNU's tools, for the names that those know.
const (
	Full      Style = iota
	Short           // no parameters or template arguments
	Templates       // template arguments, but no parameters
	LLVM            // as llvm-symbolizer, which knows neither Java nor OCaml
)

const (
	maxInput      = 1 << 14 // a longer name stays as it is
	maxOutputBits = 18
	maxOutput     = 1 << maxOutputBits // a longer result is cut
)

// MayBeMangled is a quick test that is false for most names which [Name] leaves alone, and for no others.
func MayBeMangled(name string) bool {
	return strings.HasPrefix(name, "_Z") || strings.HasPrefix(name, "_R") || IsInAndroidLinker(name) || IsMicrosoft(name) || mayBeJava(name) || isOCaml(name)
}

// androidLinkerPrefix begins every symbol of Android's dynamic linker. Its DWARF has the names without it.
const androidLinkerPrefix = "__dl_"

// IsInAndroidLinker reports whether a name is that of a C++ function in Android's dynamic linker.
func IsInAndroidLinker(name string) bool { return strings.HasPrefix(name, androidLinkerPrefix+"_Z") }

// Name returns the readable form of a linkage name, or the name itself if it has none.
func Name(name string, style Style) string {
	if len(name) > maxInput || !MayBeMangled(name) {
		return name
	}
	mangled, _, _ := strings.Cut(name, "@") // name@plt, name@@VERSION
	var readable string
	var ok bool
	switch {
	case IsMicrosoft(name):
		mangled = name // its @ are no version
		readable, ok = microsoft(mangled, style)
	case strings.HasPrefix(mangled, "_Z"):
		readable, ok = rustLegacy(mangled, style)
		if !ok {
			readable, ok = itanium(mangled, style)
		}
	case strings.HasPrefix(mangled, "_R"):
		readable, ok = rustV0(mangled, style)
	case style == LLVM:
	case IsInAndroidLinker(mangled):
		readable, ok = itanium(mangled[len(androidLinkerPrefix):], style)
	case mayBeJava(mangled):
		readable, ok = java(mangled)
	case isOCaml(mangled):
		readable, ok = ocaml(mangled), true
	}
	if !ok {
		return name
	}
	return readable + name[len(mangled):]
}

// withSuffix adds a suffix such as ".cold" or ".llvm.123" as LLVM shows it. The other styles drop it.
func withSuffix(readable, suffix string, style Style) string {
	if suffix == "" || style != LLVM {
		return readable
	}
	return readable + " (" + suffix + ")"
}
