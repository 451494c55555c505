package main

import (
	"flag"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/profsym/profsym/cmd/profsym/internal/lookup"
	"github.com/profsym/profsym/internal/base/testenv"
)

var update = flag.Bool("update", false, "rewrite testdata/surface.txt")

// TestSurface compares all that users can rely on with the record: the exported API, whose struct tags
// are the JSON fields, and the commands, flags and exit statuses.
func TestSurface(t *testing.T) {
	now := slices.Concat(exportedAPI(t), commandLine())
	slices.Sort(now)
	now = slices.Compact(now)
	if *update {
		testenv.Write(t, testenv.Path("surface.txt"), []byte(strings.Join(now, "\n")+"\n"))
	}
	recorded := strings.FieldsFunc(string(testenv.Read(t, "surface.txt")), func(r rune) bool { return r == '\n' || r == '\r' })
	for _, line := range recorded {
		if !slices.Contains(now, line) {
			t.Errorf("gone or changed, which breaks users: %s", line)
		}
	}
	for _, line := range now {
		if !slices.Contains(recorded, line) {
			t.Errorf("new, and promised for good once recorded: %s", line)
		}
	}
	if t.Failed() {
		t.Log("to record it: go test ./cmd/profsym -run TestSurface -update")
	}
}

func commandLine() []string {
	lines := []string{fmt.Sprintf("exit statuses: failed %d, usage %d, coverage %d", exitFailed, exitUsage, exitCoverage)}
	addFlags := func(command string, set *pflag.FlagSet) {
		set.VisitAll(func(f *pflag.Flag) {
			lines = append(lines, fmt.Sprintf("command %s: --%s %s", command, f.Name, f.Value.Type()))
			if f.Shorthand != "" {
				lines = append(lines, fmt.Sprintf("command %s: -%s is --%s", command, f.Shorthand, f.Name))
			}
		})
	}
	var addCommand func(*cobra.Command)
	addCommand = func(command *cobra.Command) {
		lines = append(lines, "command "+command.CommandPath())
		addFlags(command.CommandPath(), command.LocalFlags())
		for _, below := range command.Commands() {
			addCommand(below)
		}
	}
	addCommand((&program{console: new(console)}).rootCommand())
	for name, tool := range map[string]lookup.Tool{"profsym lookup": lookup.LLVMSymbolizer, "addr2line": lookup.Addr2line} {
		set, _ := lookupFlags(tool, new(sourceFlags))
		addFlags(name, set)
	}
	return lines
}

func exportedAPI(t *testing.T) (lines []string) {
	module := os.DirFS(testenv.Path(".."))
	err := fs.WalkDir(module, ".", func(name string, entry fs.DirEntry, err error) error {
		switch base := path.Base(name); {
		case err != nil:
			return err
		case entry.IsDir() && (base == "internal" || base == "testdata" || base[0] == '.' && name != "."):
			return fs.SkipDir
		case !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go"):
			return nil
		}
		file, err := parser.ParseFile(token.NewFileSet(), testenv.Path("../"+name), nil, parser.SkipObjectResolution)
		if err == nil && file.Name.Name != "main" {
			for _, declaration := range file.Decls {
				for _, line := range declared(declaration) {
					lines = append(lines, "package "+file.Name.Name+": "+line)
				}
			}
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return lines
}

func declared(declaration ast.Decl) (lines []string) {
	if f, ok := declaration.(*ast.FuncDecl); ok {
		switch {
		case !f.Name.IsExported():
		case f.Recv == nil:
			lines = append(lines, f.Name.Name+" "+typeText(f.Type))
		case ast.IsExported(strings.TrimPrefix(typeText(f.Recv.List[0].Type), "*")):
			lines = append(lines, fmt.Sprintf("(%s).%s %s", typeText(f.Recv.List[0].Type), f.Name, typeText(f.Type)))
		}
		return lines
	}
	group := declaration.(*ast.GenDecl)
	var valued *ast.ValueSpec // constants without a value repeat the last one
	for index, spec := range group.Specs {
		switch spec := spec.(type) {
		case *ast.TypeSpec:
			lines = append(lines, declaredType(spec)...)
		case *ast.ValueSpec:
			if spec.Values != nil || group.Tok == token.VAR {
				valued = spec
			}
			for i, name := range spec.Names {
				line := strings.TrimSpace(fmt.Sprint(group.Tok, " ", name, " ", typeText(valued.Type)))
				if group.Tok == token.CONST {
					line += " = " + strings.ReplaceAll(types.ExprString(valued.Values[i]), "iota", fmt.Sprint(index))
				}
				if name.IsExported() {
					lines = append(lines, line)
				}
			}
		}
	}
	return lines
}

func declaredType(spec *ast.TypeSpec) []string {
	if !spec.Name.IsExported() {
		return nil
	}
	structure, ok := spec.Type.(*ast.StructType)
	if !ok {
		return []string{"type " + spec.Name.Name + " " + typeText(spec.Type)}
	}
	lines := []string{"type " + spec.Name.Name + " struct"}
	for _, field := range structure.Fields.List {
		text := typeText(field.Type)
		if field.Tag != nil {
			text += " " + field.Tag.Value
		}
		if field.Names == nil {
			lines = append(lines, spec.Name.Name+" embeds "+text)
		}
		for _, name := range field.Names {
			if name.IsExported() {
				lines = append(lines, fmt.Sprintf("%s.%s %s", spec.Name, name, text))
			}
		}
	}
	return lines
}

// typeText prints a type without the names of parameters, on which nobody can rely.
func typeText(expression ast.Expr) string {
	if expression == nil {
		return ""
	}
	ast.Inspect(expression, func(node ast.Node) bool {
		if function, ok := node.(*ast.FuncType); ok {
			dropNames(function.Params)
			dropNames(function.Results)
		}
		return true
	})
	return types.ExprString(expression)
}

func dropNames(fields *ast.FieldList) {
	if fields == nil {
		return
	}
	var unnamed []*ast.Field
	for _, field := range fields.List {
		unnamed = append(unnamed, slices.Repeat([]*ast.Field{{Type: field.Type}}, max(1, len(field.Names)))...)
	}
	fields.List = unnamed
}
