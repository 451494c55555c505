//go:build ignore

// This program writes each of Go's profiles twice, as text and as profile.proto.
package main

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/pprof"
	"sync"
	"time"
)

var kept [][]byte

func allocate(size int) { kept = append(kept, make([]byte, size)) } // inlined

//go:noinline
func descend(depth int) {
	if depth == 0 {
		allocate(1 << 20)
		return
	}
	step(depth)
}

func step(depth int) { descend(depth - 1) } // inlined into the function that it calls

func wait(c chan int) { <-c } // inlined

//go:noinline
func contend(mu *sync.Mutex) {
	mu.Lock()
	time.Sleep(5 * time.Millisecond)
	mu.Unlock()
}

func main() {
	runtime.MemProfileRate = 1
	runtime.SetBlockProfileRate(1)
	runtime.SetMutexProfileFraction(1)
	debug.SetGCPercent(-1)
	descend(2)

	never := make(chan int)
	pprof.Do(context.Background(), pprof.Labels("job", `a "b", c`, "shard", "7"), func(context.Context) {
		for range 3 {
			go func() { wait(never) }()
		}
	})
	var mu sync.Mutex
	var group sync.WaitGroup
	for range 3 {
		group.Go(func() { contend(&mu) })
	}
	group.Wait()
	runtime.GC()
	runtime.SetBlockProfileRate(0)

	for _, name := range []string{"heap", "goroutine", "mutex", "block", "threadcreate"} {
		for i, ending := range []string{".txt", ".pb.gz"} {
			file, err := os.Create(name + ending)
			if err == nil {
				err = pprof.Lookup(name).WriteTo(file, 1-i)
			}
			if err != nil {
				panic(err)
			}
		}
	}
}
