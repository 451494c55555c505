package main

import (
	"context"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"
)

// interrupts turns Ctrl-C into the end of a context, so that temporary files are removed.
type interrupts struct {
	// recording is set while perf writes to our pipe. Ctrl-C is then how a user ends perf, not us.
	recording atomic.Bool
}

func catchInterrupts(console *console) (context.Context, *interrupts) {
	const cleaningUp = 2 * time.Second
	ctx, cancel := context.WithCancel(context.Background())
	in, signals := new(interrupts), make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // a closed pipe is then an error, after which we tidy up
	go func() {
		if <-signals == os.Interrupt && in.recording.Load() {
			console.say("finishing what was recorded; interrupt again to stop")
			<-signals
		}
		cancel()
		select { // a read from a silent pipe does not end with the context
		case <-signals:
		case <-time.After(cleaningUp):
		}
		console.close()
		os.Exit(exitFailed)
	}()
	return ctx, in
}
