package external

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"
)

// An exchange is how to ask a tool about the addresses of one binary.
type exchange[T any] struct {
	args           []string
	before, after  string // around each address, which is in hex
	end            string // after the last
	endLines       int    // what the tool answers to that
	answersOnClose bool   // the tool holds its output back until its input ends
	read           func(output *lines, address uint64) (T, error)
}

// run appends an answer for each address, until the tool fails. Questions are written while answers are read.
func (e *exchange[T]) run(ctx context.Context, pool *pool, addresses []uint64, answers []T) ([]T, error) {
	p, err := pool.take(e.args)
	if err != nil {
		return answers, err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(pool.silence, func() { cancel(fmt.Errorf("it gave no answer for %v", pool.silence)) })
	defer watchdog.Stop()
	spare := context.AfterFunc(ctx, p.interrupt)

	written := make(chan struct{})
	go func() {
		defer close(written)
		e.write(p, addresses)
	}()
	for _, address := range addresses {
		var answer T
		if answer, err = e.read(&p.lines, address); err != nil {
			break
		}
		answers = append(answers, answer)
		watchdog.Reset(pool.silence)
	}
	for i := 0; i < e.endLines && err == nil; i++ {
		_, err = p.lines.next()
	}
	if err != nil {
		p.interrupt()
	}
	<-written
	if spare() && err == nil && !e.answersOnClose {
		pool.put(p)
		return answers, nil
	}
	p.stop()
	switch {
	case err != nil && ctx.Err() != nil:
		err = context.Cause(ctx)
	case errors.Is(err, errEnded):
		err = fmt.Errorf("%w with %s", err, p.lastWords())
	}
	return answers, err
}

// write leaves its errors to the reader, which finds that the answers stop.
func (e *exchange[T]) write(p *process, addresses []uint64) {
	w := bufio.NewWriter(p.input)
	for _, address := range addresses {
		line := append(append(w.AvailableBuffer(), e.before...), "0x"...)
		if _, err := w.Write(append(strconv.AppendUint(line, address, 16), e.after...)); err != nil {
			return
		}
	}
	_, _ = w.WriteString(e.end)
	_ = w.Flush()
	if e.answersOnClose {
		p.input.Close()
	}
}
