package profsym_test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// layerOf returns the folder that a package belongs to, and its place in the table of docs/architecture.md.
func layerOf(dir string) (folder string, level int) {
	layers := [][]string{
		{"internal/base"},
		{"internal/demangle"},
		{"symbol"},
		{"internal/object", "internal/input", "internal/demangled", "internal/otlpframes"},
		{"internal/locate"},
		{"internal/source"},
		{"internal/binaries", "internal/unwind", "internal/bundle"},
		{"search"},
		{"formats", "kernel", "userspace", "report"},
		{"."},
		{"cmd"},
	}
	for level, folders := range layers {
		for _, folder := range folders {
			if strings.HasPrefix(dir+"/", folder+"/") {
				return folder, level
			}
		}
	}
	return dir, -1
}

func TestImportsPointDown(t *testing.T) {
	const module = "github.com/profsym/profsym"
	checked := 0
	err := filepath.WalkDir(".", func(path string, _ fs.DirEntry, err error) error {
		if slices.Contains([]string{"testdata", "bench", "browsertest", "collector"}, path) { // fixtures, and modules of their own
			return fs.SkipDir
		}
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		from, fromLevel := layerOf(filepath.ToSlash(filepath.Dir(path)))
		if fromLevel < 0 {
			t.Errorf("%s lies in no layer", path)
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		for _, imported := range file.Imports {
			rest, ours := strings.CutPrefix(strings.Trim(imported.Path.Value, `"`), module)
			if !ours {
				continue
			}
			checked++
			if to, toLevel := layerOf(filepath.ToSlash(filepath.Clean("./" + rest))); to != from && toLevel >= fromLevel {
				t.Errorf("%s imports %s", path, imported.Path.Value)
			}
		}
		return nil
	})
	if err != nil || checked == 0 {
		t.Fatalf("checked %d imports: %v", checked, err)
	}
}
