package collector

import (
	"context"
	"runtime"
	runtimemetrics "runtime/metrics"
	"time"
)

// limitGarbage collects garbage when it no longer fits in the limit beside what is held, until the context ends.
// Left to itself, Go lets garbage grow as large as the live heap. GOGC and GOMEMLIMIT stay the operator's.
func limitGarbage(ctx context.Context, limit int64, held func() int64) {
	const interval = 250 * time.Millisecond
	heap := []runtimemetrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/objects:bytes"}}
	for ticks := time.Tick(interval); ; {
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
		runtimemetrics.Read(heap)
		live := int64(heap[0].Value.Uint64())
		garbage := int64(heap[1].Value.Uint64()) - live
		// Where the limit cannot be kept, as in a Collector with large queues, collecting must not become its main work.
		worthwhile := max(32<<20, live/8)
		if garbage > max(limit-max(held(), live), worthwhile) {
			runtime.GC()
		}
	}
}
