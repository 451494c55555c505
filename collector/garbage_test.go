package collector

import (
	"context"
	"runtime"
	"runtime/debug"
	"testing"
	"testing/synctest"
	"time"
)

func TestGarbageIsCollectedOnlyWhenItDoesNotFit(t *testing.T) {
	const limit, garbage = 1 << 30, 128 << 20
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	for held, want := range map[int64]uint32{limit / 2: 0, limit - garbage/2: 1} {
		synctest.Test(t, func(t *testing.T) {
			var before, after runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&before)
			runtime.KeepAlive(make([]byte, garbage))
			ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
			defer cancel()
			limitGarbage(ctx, limit, func() int64 { return held })
			runtime.ReadMemStats(&after)
			if got := after.NumGC - before.NumGC; got != want {
				t.Errorf("%d collections with %d bytes held, want %d", got, held, want)
			}
		})
	}
}
