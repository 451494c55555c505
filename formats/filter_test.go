package formats

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/profsym/profsym/formats/internal/model"
)

// The spellings are those of perf-script(1).
func TestTimeRanges(t *testing.T) {
	share := func(from, to float64) model.TimeRange {
		return model.TimeRange{Relative: true, FromFraction: from, ToFraction: to}
	}
	for text, want := range map[string][]model.TimeRange{
		"1234.567,1234.789 1235,": {{From: 1234567 * time.Millisecond, To: 1234789 * time.Millisecond}, {From: 1235 * time.Second}},
		",0.000000001":            {{To: 1}},
		"10%/2":                   {share(0.1, 0.2)},
		"10%/1,10%/10":            {share(0, 0.1), share(0.9, 1)},
		"0%-10%,30%-40%":          {share(0, 0.1), share(0.3, 0.4)},
	} {
		got, err := Filter{Time: text}.inner()
		if diff := cmp.Diff(want, got.Times, cmpopts.EquateApprox(0, 1e-12)); err != nil || diff != "" {
			t.Errorf("%q: %v (-want +got):\n%s", text, err, diff)
		}
	}
	for _, text := range []string{"2,1", "1,0", "1m,2m", "-1,2", "1,2,3", "10%/0", "10%/11", "20%-10%", "0%-101%", "10-20%", "NaN%"} {
		if (Filter{Time: text}).Validate() == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}
