package profsym_test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"
)

// TestImportsPointDown checks the order of packages that docs/architecture.md gives.
func TestImportsPointDown(t *testing.T) {
	const module = `"github.com/profsym/profsym`
	levels := map[string]int{
		"bench": 6, "cmd": 6, "": 5, "formats": 4, "kernel": 4, "userspace": 4, "report": 4, "search": 3, "internal": 2, "symbol": 1,
	}
	checked := 0
	err := filepath.WalkDir(".", func(path string, _ fs.DirEntry, err error) error {
		from, _, _ := strings.Cut(strings.TrimPrefix(filepath.ToSlash(filepath.Dir(path)), "."), "/")
		if err != nil || from == "testdata" || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		for _, imported := range file.Imports {
			if rest, ours := strings.CutPrefix(imported.Path.Value, module); ours {
				checked++
				if from == "symbol" && rest == `/internal/demangle"` { // which can then import nothing that imports symbol
					continue
				}
				if to, _, _ := strings.Cut(strings.Trim(rest, `/"`), "/"); to != from && levels[to] >= levels[from] {
					t.Errorf("%s imports %s", path, imported.Path.Value)
				}
			}
		}
		return nil
	})
	if err != nil || checked == 0 {
		t.Fatalf("checked %d imports: %v", checked, err)
	}
}
