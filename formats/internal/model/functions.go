package model

import (
	"slices"
	"strings"

	"github.com/profsym/profsym/internal/demangle"
	"github.com/profsym/profsym/symbol"
)

// FrameNamed returns a frame of a function that has a readable name and a system name, as in pprof and OTLP.
// The producer's own readable name is better than a system name that we cannot demangle.
func FrameNamed(name, systemName string) symbol.Frame {
	if scope, ok := strings.CutSuffix(name, systemName); ok && systemName != "" && strings.HasSuffix(scope, "::") {
		return symbol.Frame{LinkageName: systemName, Function: systemName, QualifiedName: name}
	}
	if demangle.IsMicrosoft(systemName) && name != "" && name != systemName && !strings.Contains(name, "(") { // a PDB's qualified name
		return symbol.Frame{LinkageName: systemName, Function: name, QualifiedName: name}
	}
	if name == "" || IsMangled(systemName) {
		return symbol.Frame{LinkageName: systemName}
	}
	return symbol.Frame{LinkageName: name}
}

// IsMangled reports whether a name is mangled as for C++ or Rust.
func IsMangled(name string) bool {
	return strings.HasPrefix(name, "_Z") || strings.HasPrefix(name, "_R") || demangle.IsInAndroidLinker(name) || demangle.IsMicrosoft(name)
}

// IsChanged reports whether a location's lines differ from the input's, by symbolizing or at the user's wish.
func (l *Location) IsChanged(options WriteOptions) bool {
	return l.Resolved || options.NoInline && len(l.Frames) > 1 ||
		options.Demangle != "" && slices.ContainsFunc(l.Frames, func(f symbol.Frame) bool { return IsMangled(f.LinkageName) })
}
