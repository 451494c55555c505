package view

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/symbol"
)

const longestParameters = 60 // a longer list is harder to read than a file and line

// A lookAlike is a function that shares its shown name with others, and what could tell it from them.
type lookAlike struct {
	name       string
	symbols    []string // distinct and sorted
	parameters string   // empty unless all its mangled symbols have the same
	file       string
	line       int
	firstLine  int // the first that the profile has of it, where there is no declaration
	start      uint64
}

// distinctNames names functions of one binary and shown name, in the plainest way that tells all of them apart.
func distinctNames(functions [][]*instance) []string {
	if len(functions) == 1 {
		return []string{functions[0][0].name}
	}
	all := make([]lookAlike, len(functions))
	files := make([]string, len(functions))
	for i, instances := range functions {
		all[i] = newLookAlike(instances)
		files[i] = all[i].file
	}
	short := ShortPaths(files)
	for i := range all {
		all[i].file = short[all[i].file]
	}
	names := make([]string, len(all))
	for _, spell := range []func(*lookAlike) string{
		(*lookAlike).withShortParameters, (*lookAlike).withFile, (*lookAlike).withDeclaration, (*lookAlike).withParametersAndFile,
		(*lookAlike).withSignature, (*lookAlike).withFirstLine, (*lookAlike).withSymbol, (*lookAlike).withAddress,
	} {
		for i := range all {
			names[i] = spell(&all[i])
		}
		if !slices.Contains(names, "") && len(slices.Compact(slices.Sorted(slices.Values(names)))) == len(names) {
			return names
		}
	}
	for i := range all {
		names[i] = fmt.Sprintf("%s #%d", all[i].withFirstLine(), i+1)
	}
	return names
}

func newLookAlike(instances []*instance) lookAlike {
	// The instance that knows most speaks for the function.
	rank := func(in *instance) int {
		switch {
		case in.declared:
			return 0
		case isCompilationUnit(in.file):
			return 1
		case in.file != "":
			return 2
		}
		return 3
	}
	best := slices.MinFunc(instances, func(a, b *instance) int { return cmp.Or(rank(a)-rank(b), strings.Compare(a.file, b.file)) })
	f := lookAlike{name: best.name, file: cmp.Or(best.file, best.symbolFile), line: best.line}
	for _, in := range instances {
		f.symbols = append(f.symbols, in.symbol)
		f.start = max(f.start, in.start)
		if in.file == best.file && in.at.line != 0 {
			f.firstLine = min(cmp.Or(f.firstLine, in.at.line), in.at.line)
		}
	}
	slices.Sort(f.symbols)
	f.symbols = slices.Compact(f.symbols)
	for _, name := range f.symbols {
		list := parameters(name)
		if list != "" && f.parameters != "" && list != f.parameters {
			f.parameters = ""
			break
		}
		f.parameters = cmp.Or(list, f.parameters)
	}
	if strings.HasSuffix(f.name, f.parameters) { // the style of demangling shows them
		f.parameters = ""
	}
	return f
}

func (f *lookAlike) withShortParameters() string {
	if f.parameters == "" || len(f.parameters) > longestParameters {
		return ""
	}
	return f.name + f.parameters
}

func (f *lookAlike) withFile() string { return annotate(f.name, f.file) }

func (f *lookAlike) withDeclaration() string { return annotate(f.name, f.declaration()) }

func (f *lookAlike) withParametersAndFile() string { return annotate(f.name+f.parameters, f.file) }

// withSignature serves the instances of a template that have no declaration to show that they are one.
func (f *lookAlike) withSignature() string {
	if len(f.symbols) > 1 || f.name == f.symbols[0] {
		return f.withDeclaration()
	}
	return annotate(symbol.Demangle(f.symbols[0], symbol.DemangleFull), f.declaration())
}

// withFirstLine serves a build with line tables only.
func (f *lookAlike) withFirstLine() string {
	if f.firstLine == 0 {
		return f.withDeclaration()
	}
	return annotate(f.name, f.file+":"+strconv.Itoa(f.firstLine))
}

// withSymbol serves symbols that read alike: C++'s kinds of destructor, and Rust's with their hashes.
func (f *lookAlike) withSymbol() string {
	mangled := f.symbols[0]
	if f.line != 0 || !isMangled(mangled) || f.name == mangled {
		return f.withDeclaration()
	}
	return annotate(f.name, strings.TrimSpace(f.file+" "+cmp.Or(model.RustHash(mangled), mangled)))
}

func (f *lookAlike) withAddress() string {
	if f.line != 0 || f.start == 0 {
		return f.withDeclaration()
	}
	return annotate(f.name, strings.TrimSpace(fmt.Sprintf("%s %#x", f.file, f.start)))
}

func (f *lookAlike) declaration() string {
	if f.line == 0 {
		return f.file
	}
	return f.file + ":" + strconv.Itoa(f.line)
}

func annotate(name, note string) string {
	if note == "" {
		return name
	}
	return name + " (" + note + ")"
}
