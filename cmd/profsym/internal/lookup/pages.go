package lookup

import (
	"cmp"
	"context"
	"sync"

	"github.com/profsym/profsym/internal/base/parallel"
)

// pageRequests is enough to be worth a write, and little enough to stay in the cache.
const pageRequests = 512

// A page is the text of consecutive answers.
type page struct {
	text []byte
	ends []int // of each answer
}

// printPages has count answers printed, a page at a time and side by side, and emits them in order.
// Whoever finishes the page that is due emits it, so a printer sleeps only if it is far ahead.
func printPages(ctx context.Context, count int, fill func(g *page, from, to int) error, emit emitter) error {
	pages := (count + pageRequests - 1) / pageRequests
	workers := parallel.Workers(pages)
	q := pageQueue{ring: make([]page, min(pages, 4*workers)), emit: emit}
	q.printed, q.moved.L = make([]bool, len(q.ring)), &q.mu
	// A page that is skipped would keep the others waiting, so only the queue ends the work.
	return parallel.Each(context.WithoutCancel(ctx), pages, workers, func(_, number int) error {
		g, err := q.take(number)
		if err != nil {
			return err
		}
		return q.finish(number, cmp.Or(fill(g, number*pageRequests, min((number+1)*pageRequests, count)), ctx.Err()))
	})
}

type pageQueue struct {
	emit emitter
	ring []page

	mu      sync.Mutex
	moved   sync.Cond
	printed []bool
	due     int
	err     error
}

func (q *pageQueue) take(number int) (*page, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for number >= q.due+len(q.ring) && q.err == nil {
		q.moved.Wait()
	}
	if q.err != nil {
		return nil, q.err
	}
	g := &q.ring[number%len(q.ring)]
	g.text, g.ends = g.text[:0], g.ends[:0]
	return g, nil
}

func (q *pageQueue) finish(number int, err error) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.printed[number%len(q.ring)] = true
	for mine := number == q.due; mine && err == nil && q.err == nil && q.printed[q.due%len(q.ring)]; q.due++ {
		g := &q.ring[q.due%len(q.ring)]
		q.printed[q.due%len(q.ring)] = false
		q.mu.Unlock()
		err = q.emit(g.text, g.ends)
		q.mu.Lock()
	}
	if q.err == nil {
		q.err = err
	}
	q.moved.Broadcast()
	return q.err
}
