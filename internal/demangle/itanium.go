package demangle

import (
	"strings"
	"sync"

	library "github.com/ianlancetaylor/demangle"
)

// C++ names (Itanium C++ ABI, 5.1) are read by our own parser. The common ones are then printed from its
// tree, many times faster than the library would and with the same result. The others go to the library,
// provided that the parser has read them and found them cheap enough: see cost.go.

// A workspace holds the memory that one name after another is parsed and printed in.
type workspace struct {
	parser  parser
	printer printer
}

var workspaces = sync.Pool{New: func() any { return new(workspace) }}

func itanium(mangled string, style Style) (string, bool) {
	w := workspaces.Get().(*workspace)
	defer workspaces.Put(w)
	tree, suffix := w.parser.parse(mangled, style)
	if tree == nil {
		return "", false
	}
	if readable, ok := w.print(tree, suffix, style); ok {
		return readable, true
	}
	if w.parser.work > maxWork {
		return "", false
	}
	return byLibrary(w.parser.forLibrary(), suffix, style)
}

// print is the fast path.
func (w *workspace) print(tree *node, suffix string, style Style) (string, bool) {
	if w.parser.needsLibrary || tree.params > 0 || style == Full && suffix != "" {
		return "", false
	}
	readable, ok := w.printer.run(tree, style)
	return withSuffix(readable, suffix, style), ok
}

func byLibrary(mangled, suffix string, style Style) (readable string, ok bool) {
	defer func() {
		if recover() != nil { // as on some names whose template parameters refer to nothing
			readable, ok = "", false
		}
	}()
	options := []library.Option{library.NoRust, library.MaxLength(maxOutputBits)}
	switch style {
	case Short:
		options = append(options, library.NoParams, library.NoEnclosingParams, library.NoTemplateParams)
	case Templates:
		options = append(options, library.NoParams, library.NoEnclosingParams)
	case LLVM:
		options = append(options, library.LLVMStyle)
		mangled = strings.TrimSuffix(mangled, suffix) // the library would show ".isra.0.cold" as two suffixes
	}
	readable, err := library.ToString(mangled, options...)
	if style == LLVM { // LLVM puts no space before an operator's template arguments
		readable = strings.ReplaceAll(readable, "operator<< <", "operator<<<")
		readable = strings.ReplaceAll(readable, "operator< <", "operator<<")
	}
	return withSuffix(readable, suffix, style), err == nil
}
