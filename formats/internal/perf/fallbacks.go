package perf

import (
	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/symbol"
)

// A fallback is a second reading of a location, which counts if the first finds no name.
type fallback struct {
	first, second model.LocationID
	accepts       func(second []symbol.Frame) bool // nil accepts any
}

func (l *locator) addFallback(f fallback) {
	l.builder.Locations[f.second].Wanted = true
	l.fallbacks = append(l.fallbacks, f)
}

// applyFallbacks goes in the order of adding, so that a second reading has had its own fallback.
func applyFallbacks(p *model.Profile, fallbacks []fallback) {
	for _, f := range fallbacks {
		first, second := &p.Locations[f.first], &p.Locations[f.second]
		second.Wanted = false
		if !symbol.HasName(first.Frames) && (f.accepts == nil || f.accepts(second.Frames)) {
			*first = *second
		}
	}
}
