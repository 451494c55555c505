package formats

import "testing"

func FuzzTime(f *testing.F) {
	for _, text := range []string{"1234.567,1234.789 1235,", ",0.000000001", "10%/1,10%/10", "0%-10%,30%-40%"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		filter, err := Filter{Time: text}.inner()
		for _, span := range filter.Times {
			sound := span.From >= 0 && (span.To == 0 || span.From <= span.To)
			if span.Relative {
				sound = span.FromFraction >= 0 && span.FromFraction < span.ToFraction && span.ToFraction < 1.001
			}
			if !sound {
				t.Errorf("%q gives %+v and %v", text, span, err)
			}
		}
	})
}
