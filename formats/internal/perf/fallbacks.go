package perf

import (
	"slices"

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

// settleFallbacks goes in the order of adding, so that a second reading has had its own fallback.
func settleFallbacks(p *model.Profile, fallbacks []fallback) {
	for _, f := range fallbacks {
		first, second := &p.Locations[f.first], &p.Locations[f.second]
		second.Wanted = false
		if !symbol.HasName(first.Frames) && (f.accepts == nil || f.accepts(second.Frames)) {
			*first = *second
		}
	}
}

// addPlanted serves the return addresses that no call pushed. They are the first byte of a function,
// so moving them back leads into the padding before it.
func (l *locator) addPlanted() {
	const functionAlignment = 16
	for id, location := range l.builder.Locations {
		if location.Mapping == model.NoMapping || (location.Address+1)%functionAlignment != 0 {
			continue
		}
		if m := l.touched[location.Mapping]; m.Binary.Kind == symbol.UserFile && location.Address+1 < m.Limit {
			l.addFallback(fallback{model.LocationID(id), l.in(m, location.Address+1), isPlanted})
		}
	}
}

// isPlanted reports whether a function is one to which signal handlers or the contexts of makecontext return.
// Any other may just follow a stripped function that ends in a call.
func isPlanted(frames []symbol.Frame) bool {
	return len(frames) == 1 &&
		slices.Contains([]string{"__restore_rt", "__kernel_rt_sigreturn", "__start_context", "__startcontext"}, frames[0].LinkageName)
}
