package main

import (
	"context"
	"io"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/profsym/profsym/internal/base/parallel"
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
	for _, s := range []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP} {
		if s != syscall.SIGHUP || !signal.Ignored(s) { // as under nohup
			signal.Notify(signals, s)
		}
	}
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // a closed pipe is then an error, after which we tidy up
	go func() {
		if <-signals == os.Interrupt && in.recording.Load() {
			console.say("finishing what was recorded; interrupt again to stop")
			<-signals
		}
		cancel()
		select { // not every wait ends with the context
		case <-signals:
		case <-time.After(cleaningUp):
		}
		console.close()
		os.Exit(exitFailed)
	}()
	return ctx, in
}

// A stream is a pipe or a device whose other end may stall. Waiting for it ends with the context.
type stream struct {
	ctx  context.Context
	file *os.File
}

// interruptible returns a regular file itself, and any other as a [stream].
func interruptible(ctx context.Context, file *os.File) io.ReadWriter {
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
		return file
	}
	return stream{ctx, file}
}

func (s stream) Read(p []byte) (int, error) {
	return parallel.Blocking(s.ctx, func() (int, error) { return s.file.Read(p) })
}

func (s stream) Write(p []byte) (int, error) {
	return parallel.Blocking(s.ctx, func() (int, error) { return s.file.Write(p) })
}
