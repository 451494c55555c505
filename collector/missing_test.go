package collector

import (
	"strings"
	"testing"

	"github.com/profsym/profsym/internal/locate/fetch"
	"github.com/profsym/profsym/symbol"
)

func TestRemedyFitsTheCause(t *testing.T) {
	const url = "http://127.0.0.1/buildid/0102/debuginfo"
	for _, test := range []struct {
		id      symbol.BuildID
		attempt symbol.Attempt
		want    string
	}{
		{"", symbol.Attempt{Path: "a", Outcome: symbol.OK, Unverified: true}, "nothing proves which file ran | have the agent"},
		{"", symbol.Attempt{Path: "a", Outcome: symbol.NoDebugInfo}, "a has no debug info | put an unstripped copy at its path in sysroot"},
		{anyHash, symbol.Attempt{Path: "a.debug", Outcome: symbol.OK, Unverified: true}, "nothing proves that a.debug is of this build"},
		{anyHash, symbol.Attempt{Path: "a.debug", Outcome: symbol.BuildIDMismatch}, "no file with this ID was found"},
		{"0102", symbol.Attempt{Path: "a.xz", Outcome: symbol.ParseError, Detail: "too large; raise --max-decompressed"}, "too large | replace it"},
		{"0102", symbol.Attempt{Path: "a", Outcome: symbol.Unavailable, Detail: "permission denied"}, "make that readable"},
		{"0102", symbol.Attempt{Path: url, Outcome: symbol.Unavailable, Detail: "refused"}, "refused | check that the Collector can reach"},
		{"0102", symbol.Attempt{Path: url, Outcome: symbol.Unavailable, Detail: fetch.ErrOverloaded.Error()}, "which sender"},
	} {
		cause, remedy := diagnose(symbol.Binary{Name: "a", BuildID: test.id}, []symbol.Attempt{test.attempt})
		if got := cause + " | " + remedy; !strings.Contains(got, test.want) {
			t.Errorf("got %q, want %q in it", got, test.want)
		}
	}
}
