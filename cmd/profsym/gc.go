package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// tuneGC trades a little memory for fewer collections: a run is short, and keeps most of what it
// allocates. The percentage also scales the heap at which the first collection starts, so a small job has none.
func tuneGC() {
	if os.Getenv("GOGC") == "" {
		setGrowth(1600)
	}
}

// setGrowth sets how far the heap may grow, in percent, until the next collection has ended.
func setGrowth(percent uint64) {
	const allowance, least, most = 256 << 20, 50, 400
	debug.SetGCPercent(int(percent))
	runtime.AddCleanup(new([64]byte), func(live []metrics.Sample) {
		metrics.Read(live)
		setGrowth(min(max(100*allowance/(live[0].Value.Uint64()+1), least), most))
	}, []metrics.Sample{{Name: "/gc/heap/live:bytes"}})
}
