package main

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/profsym/profsym/internal/base/testenv"
)

func TestBundleOfGeneratedCode(t *testing.T) {
	t.Parallel()
	folder, bundle := t.TempDir(), filepath.Join(t.TempDir(), "bundle.tar.gz")
	capture := record(t, folder, "-k", "mono", testenv.Tool(t, "node"), "--perf-prof", testenv.Path("jit/hot.js"))
	// With a root of its own, the bundle does not take Node.js itself along, which is large.
	sources := []string{"--sysroot", t.TempDir(), "--symbol-path", folder}
	want := outputOf(t, isolated(t, "profsym", append(sources, capture, "-f", "top")...))
	if !regexp.MustCompile(`fibonacci.* hot.js:\d+`).MatchString(want) {
		t.Fatalf("no JavaScript function with a line in:\n%s", want)
	}
	outputOf(t, isolated(t, "profsym", append(sources, "bundle", capture, "-o", bundle)...))
	if err := os.RemoveAll(folder); err != nil {
		t.Fatal(err)
	}
	got := outputOf(t, isolated(t, "profsym", bundle, "-f", "top"))
	sameText(t, want[len("perf.data"):], got[len("bundle.tar.gz"):])
}
