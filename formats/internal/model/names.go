package model

import (
	"cmp"
	"context"
	"strconv"
	"strings"
	"unsafe"

	"github.com/profsym/profsym/internal/demangle"
	"github.com/profsym/profsym/internal/demangled"
	"github.com/profsym/profsym/symbol"
)

// A TextRef tells a string by where it lies. Frames share their strings, and a C++ name has hundreds of
// bytes, so this is the quicker key for a cache. Equal strings may have different ones.
type TextRef struct {
	data *byte
	size int
}

// RefOf returns the TextRef of a string.
func RefOf(s string) TextRef { return TextRef{unsafe.StringData(s), len(s)} }

// Names shows frames as the user asked, remembering what it has demangled.
type Names struct {
	style    symbol.DemangleStyle
	noInline bool
	places   map[TextRef]int // in shown
	shown    []string
}

// NewNames returns the Names for a writer whose users expect the usual style unless they chose one.
func NewNames(options WriteOptions, usual symbol.DemangleStyle) *Names {
	return &Names{style: cmp.Or(options.Demangle, usual), noInline: options.NoInline, places: map[TextRef]int{}}
}

// Frames returns the frames to write for a location, innermost first.
func (n *Names) Frames(l *Location) []symbol.Frame {
	if n.noInline && len(l.Frames) > 1 {
		return l.Frames[len(l.Frames)-1:]
	}
	return l.Frames
}

// Prepare demangles the names of all locations in parallel, so that Of only looks them up.
// After an error the Names must not be used.
func (n *Names) Prepare(ctx context.Context, locations []Location) error {
	first := len(n.shown)
	for i := range locations {
		frames := n.Frames(&locations[i])
		for j := range frames {
			if name := frames[j].LinkageName; demangle.MayBeMangled(name) {
				n.place(name)
			}
		}
	}
	return demangled.From(ctx).Demangle(ctx, n.shown[first:], n.style)
}

// Mangled returns about how many mangled names have been met.
func (n *Names) Mangled() int { return len(n.shown) }

// Of returns the name to show for a frame.
func (n *Names) Of(frame *symbol.Frame) string {
	if !demangle.MayBeMangled(frame.LinkageName) {
		return frame.LinkageName
	}
	at, isNew := n.place(frame.LinkageName)
	if isNew {
		n.shown[at] = symbol.Demangle(frame.LinkageName, n.style)
	}
	return n.shown[at]
}

// Qualified is Of for the views and pprof's Function.name. They show a function that has
// no mangled name with its namespaces and classes.
func (n *Names) Qualified(frame *symbol.Frame) string {
	// A PDB knows an inlined copy by its qualified name alone, so a called one must be spelled the same.
	isFromPDB := demangle.IsMicrosoft(frame.LinkageName) && (n.style == symbol.DemangleShort || n.style == symbol.DemangleTemplates)
	if frame.QualifiedName != "" && (isFromPDB || frame.LinkageName == frame.Function && n.style != symbol.DemangleNone) {
		return frame.QualifiedName
	}
	return n.Of(frame)
}

// place returns where a name is in shown. A new one is put there as it is.
func (n *Names) place(name string) (at int, isNew bool) {
	at, known := n.places[RefOf(name)]
	if !known {
		at = len(n.shown)
		n.shown = append(n.shown, name)
		n.places[RefOf(name)] = at
	}
	return at, !known
}

// Disambiguator is [symbol.Frame.Disambiguator], or else the number of a Rust closure, which its legacy symbol lacks.
func Disambiguator(frame *symbol.Frame) uint32 {
	rest, isClosure := strings.CutPrefix(frame.Function, "{closure#")
	if frame.Disambiguator != 0 || frame.StartLine == 0 || !isClosure {
		return frame.Disambiguator
	}
	digits, _, _ := strings.Cut(rest, "}")
	number, _ := strconv.ParseUint(digits, 10, 31) // 0 if it is none
	return uint32(number)
}

// RustHash returns the hash that ends a symbol in Rust's legacy mangling, or nothing.
func RustHash(name string) string {
	name, _, _ = strings.Cut(name, ".llvm.")
	at := len(name) - len("17h0123456789abcdefE")
	if at <= 0 || !strings.HasPrefix(name[at:], "17h") {
		return ""
	}
	return name[at+len("17") : len(name)-len("E")]
}
