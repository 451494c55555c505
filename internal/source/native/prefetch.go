package native

import (
	"runtime"

	"github.com/profsym/profsym/internal/source"
)

// Prefetch implements [source.Prefetcher].
// Answers lie in address order and are read in the caller's, so each step along a chain of scopes
// misses the cache. Taking one step in many chains at a time lets the misses overlap.
func (r *rows) Prefetch(places []uint32) {
	var scopes [source.PrefetchSize]*source.Scope
	var functions [source.PrefetchSize]*source.Function
	var texts [3 * source.PrefetchSize]*string
	var sum byte
	for i, place := range places {
		scopes[i], texts[2*i], texts[2*i+1] = r.rows[place].Scope, r.rows[place].File, nil
		if linked := r.symbols[place]; linked != nil {
			texts[2*i+1] = &linked.Name
		}
		sum += byte(r.addresses[place])
	}
	sum += touch(texts[:2*len(places)])
	for left := len(places); left > 0; {
		count := 0
		for _, scope := range scopes[:left] {
			if scope != nil {
				scopes[count], functions[count], texts[count] = scope.Caller, scope.Function, scope.Call.File
				count++
			}
		}
		for i, function := range functions[:count] {
			texts[count+2*i], texts[count+2*i+1] = function.File, &function.Name
		}
		sum, left = sum+touch(texts[:3*count]), count
	}
	runtime.KeepAlive(sum)
}

func touch(texts []*string) (sum byte) {
	for _, text := range texts {
		if text != nil && *text != "" {
			sum += (*text)[0]
		}
	}
	return sum
}
