package dwarf

import (
	"context"
	"slices"
	"sync"

	"github.com/profsym/profsym/internal/base/mmap"
	"github.com/profsym/profsym/internal/base/spans"
	"github.com/profsym/profsym/internal/source"
)

// A Visitor gets the rows of one stretch of addresses. Each holds up to the next address, and the last up
// to where another stretch begins. It is called under mmap.Guard, by one goroutine at a time.
type Visitor func(addresses []uint64, rows []source.Row)

// Sweep looks up every address at which the answer of Lookup can change, and the extra ones.
// Units are read in parallel and visited in the order of the file, so few of their rows are in memory at once.
func (d *Data) Sweep(ctx context.Context, extra []uint64, visit Visitor) error {
	addresses := append(slices.Clone(extra), d.code.low, d.code.high)
	addEdges := func(units spans.Table) []run {
		for _, span := range units {
			addresses = append(addresses, span.Low, span.High)
		}
		addresses = spans.Sort(addresses)
		return []run{{from: spans.Search(addresses, d.code.low), to: spans.Search(addresses, d.code.high)}}
	}
	return mmap.Guard(func() error {
		// The listed units come first, since they can be read while the rest is decompressed.
		listed := d.listedUnits()
		code := addEdges(listed)
		runs, _ := groupByUnit(addresses, code, listed)
		if err := d.sweepUnits(ctx, addresses, runs, visit); err != nil {
			return err
		}
		w := d.takeWorker()
		unlisted, err := d.unlistedUnits(ctx, w)
		d.returnWorker(w)
		if err != nil {
			return err
		}
		code = addEdges(unlisted)
		_, rest := groupByUnit(addresses, code, listed)
		runs, rest = groupByUnit(addresses, rest, unlisted)
		if err := d.sweepUnits(ctx, addresses, runs, visit); err != nil {
			return err
		}
		for _, r := range append(rest, run{to: code[0].from}, run{from: code[0].to, to: len(addresses)}) {
			if r.from < r.to {
				visit(addresses[r.from:r.to], make([]source.Row, r.to-r.from))
			}
		}
		return nil
	})
}

// A stretch is what a [Visitor] gets.
type stretch struct {
	addresses []uint64
	rows      []source.Row
}

// sweepUnits visits the runs, a unit at a time. Whoever finishes the unit that is due visits it, and those that were waiting for it.
func (d *Data) sweepUnits(ctx context.Context, addresses []uint64, runs []run, visit Visitor) error {
	var due []uint64
	for _, r := range runs {
		due = append(due, r.unit)
	}
	due = spans.Sort(due)
	var mu sync.Mutex
	finished := map[uint64][]stretch{}
	return d.runUnits(ctx, runs, true, func(w *worker, runs []run) error {
		stretches, err := w.sweep(addresses, runs)
		mu.Lock()
		defer mu.Unlock()
		finished[runs[0].unit] = stretches
		for ; len(due) > 0; due = due[1:] {
			next, isReady := finished[due[0]]
			if !isReady {
				break
			}
			delete(finished, due[0])
			for _, s := range next {
				visit(s.addresses, s.rows)
			}
		}
		return err
	})
}

// sweep answers the runs of one unit, each with the unit's own bounds that lie before the address after it.
func (w *worker) sweep(addresses []uint64, runs []run) ([]stretch, error) {
	if err := w.findBounds(runs[0].unit); err != nil {
		return nil, err
	}
	bounds := w.addresses
	w.addresses = make([]uint64, 0, len(bounds))
	for _, r := range runs {
		own := bounds[spans.Search(bounds, addresses[r.from]):spans.Search(bounds, addresses[r.to])]
		w.addresses = appendUnion(w.addresses, own, addresses[r.from:r.to])
	}
	if err := w.answer(runs[0].unit); err != nil {
		return nil, err
	}
	stretches := make([]stretch, len(runs))
	for i, r := range runs {
		from, to := spans.Search(w.addresses, addresses[r.from]), spans.Search(w.addresses, addresses[r.to])
		stretches[i] = stretch{w.addresses[from:to], w.rows[from:to]}
	}
	w.addresses, w.rows = bounds, nil // the stretches keep the others
	return stretches, nil
}

// appendUnion appends the addresses of two sorted lists, in order and each once. The second is the short one.
func appendUnion(union, many, few []uint64) []uint64 {
	for _, address := range few {
		union = append(append(union, many[:spans.Search(many, address)]...), address)
		many = many[spans.Search(many, address+1):]
	}
	return append(union, many...)
}
