package demangled

import (
	"context"
	"slices"
	"testing"

	"github.com/profsym/profsym/symbol"
)

func TestANameIsDemangledOnceForEachStyle(t *testing.T) {
	var memo Memo
	ctx := Share(t.Context(), &memo)
	expect := func(ctx context.Context, style symbol.DemangleStyle, want ...string) {
		t.Helper()
		names := []string{"_ZN2ns4leafEv", "_start"}
		if err := From(ctx).Demangle(ctx, names, style); err != nil || !slices.Equal(names, want) {
			t.Errorf("%s: got %q, %v; want %q", style, names, err, want)
		}
	}
	expect(ctx, symbol.DemangleShort, "ns::leaf", "_start")
	expect(ctx, symbol.DemangleFull, "ns::leaf()", "_start")
	expect(Share(ctx, nil), symbol.DemangleShort, "ns::leaf", "_start")

	over, cancel := context.WithCancel(ctx) // any new work would fail
	cancel()
	expect(over, symbol.DemangleShort, "ns::leaf", "_start")
}
