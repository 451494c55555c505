package limit

import "testing"

func TestGrowth(t *testing.T) {
	for name, c := range map[string]struct {
		growth Growth
		want   uint64
	}{
		"small data has any ratio":     {Growth{Decompressed, InMemory, 10}, 64 << 20},
		"large data has a bounded one": {Growth{Decompressed, InMemory, 10 << 20}, 2000 << 20},
		"and a stream a wider one":     {Growth{Decompressed, Streamed, 1 << 20}, 10_000 << 20},
		"the default holds for all":    {Growth{Decompressed, Streamed, 1 << 40}, 16 << 30},
		"a lower bound of the user's":  {Growth{1000, Streamed, 10}, 1000},
		"which keeps the ratio":        {Growth{1 << 30, InMemory, 10}, 64 << 20},
		"a higher one":                 {Growth{100 << 30, InMemory, 10}, 100 << 30},
	} {
		if at, past := c.growth.Check(c.want), c.growth.Check(c.want+1); at != nil || past == nil {
			t.Errorf("%s: got %v at the limit and %v past it", name, at, past)
		}
	}
}
