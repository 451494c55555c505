package formats

import (
	"io"
	"strings"
	"testing"

	"github.com/profsym/profsym/symbol"
)

func readHeap(t *testing.T) *Profile {
	t.Helper()
	const heap = "heap profile: 1: 8 [1: 8] @ heapprofile\n1: 8 [1: 8] @ 0x401010\n\nMAPPED_LIBRARIES:\n00400000-00403000 r-xp 00000000 08:01 42 /opt/app\n"
	p, err := Read(t.Context(), "app.heap", strings.NewReader(heap), ReadOptions{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { p.Close() })
	return p
}

func TestResolveTakesASourceName(t *testing.T) {
	p := readHeap(t)
	if err := p.Resolve([]symbol.Result{{Frames: [][]symbol.Frame{{{Function: "main"}}}}}); err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	if err := p.Write(t.Context(), &out, WriteOptions{Format: Folded}); err != nil || out.String() != "main 8\n" {
		t.Errorf("got %q, %v", &out, err)
	}
}

func TestOptionsThatCannotBeMetAreRefused(t *testing.T) {
	filter := func(options WriteOptions) error {
		return FilterLog(t.Context(), io.Discard, strings.NewReader("text\n"), symbol.Chain{}, options)
	}
	for word, err := range map[string]error{
		`"ful"`:  readHeap(t).Write(t.Context(), io.Discard, WriteOptions{Demangle: "ful"}),
		`"svg"`:  readHeap(t).Write(t.Context(), io.Discard, WriteOptions{Format: "svg"}),
		`"long"`: filter(WriteOptions{Demangle: "long"}),
		"folded": filter(WriteOptions{Format: Folded}),
	} {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Errorf("%s: got %v", word, err)
		}
	}
}
