package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
)

// How far the heap may grow between two collections, in bytes.
const (
	// A run is short, and keeps most of what it allocates.
	shortRunGarbage = 256 << 20
	// A run of many batches drops each, and would always hold this much garbage.
	longRunGarbage = 160 << 20
)

// A gcTuner trades a little memory for fewer collections.
type gcTuner struct {
	garbage atomic.Uint64
}

// start begins the tuning, unless the user has their own.
// The percentage also scales the heap at which the first collection starts, so a small job has none.
func (g *gcTuner) start() {
	g.garbage.Store(shortRunGarbage)
	if os.Getenv("GOGC") == "" {
		g.setGrowth(1600)
	}
}

// setGrowth sets how far the heap may grow, in percent, until the next collection has ended.
func (g *gcTuner) setGrowth(percent uint64) {
	const least, most = 50, 400
	debug.SetGCPercent(int(percent))
	runtime.AddCleanup(new([64]byte), func(live []metrics.Sample) {
		metrics.Read(live)
		g.setGrowth(min(max(100*g.garbage.Load()/(live[0].Value.Uint64()+1), least), most))
	}, []metrics.Sample{{Name: "/gc/heap/live:bytes"}})
}

// hasCollected reports whether the heap has grown large enough for a collection.
func (g *gcTuner) hasCollected() bool {
	cycles := []metrics.Sample{{Name: "/gc/cycles/total:gc-cycles"}}
	metrics.Read(cycles)
	return cycles[0].Value.Uint64() > 0
}
