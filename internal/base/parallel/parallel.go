// Package parallel spreads jobs that read mapped files over the processors.
package parallel

import (
	"context"
	"runtime"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/profsym/profsym/internal/base/mmap"
)

// Workers returns how many workers are worth starting for so many jobs.
func Workers(jobs int) int { return max(1, min(jobs, runtime.GOMAXPROCS(0))) }

// Each calls do for the jobs 0 to jobs-1, starting them in that order, under mmap.Guard.
// The worker number, below workers, selects scratch memory. The first error stops the rest.
func Each(ctx context.Context, jobs, workers int, do func(worker, job int) error) error {
	var next atomic.Int64
	run := func(ctx context.Context, worker int) error {
		return mmap.Guard(func() error {
			for job := int(next.Add(1)) - 1; job < jobs; job = int(next.Add(1)) - 1 {
				if err := ctx.Err(); err != nil {
					return err
				}
				if err := do(worker, job); err != nil {
					return err
				}
			}
			return nil
		})
	}
	if workers = min(workers, jobs); workers <= 1 {
		return run(ctx, 0)
	}
	group, ctx := errgroup.WithContext(ctx)
	for worker := range workers {
		group.Go(func() error { return run(ctx, worker) })
	}
	return group.Wait()
}
