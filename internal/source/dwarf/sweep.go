package dwarf

import (
	"context"
	"slices"

	"github.com/profsym/profsym/internal/base/mmap"
	"github.com/profsym/profsym/internal/base/spans"
	"github.com/profsym/profsym/internal/source"
)

// A Visitor gets the rows of one stretch of addresses. Each holds up to the next address, and the last up
// to where another stretch begins. It is called concurrently, under mmap.Guard, and may not keep the slices.
type Visitor func(addresses []uint64, rows []source.Row)

// Sweep looks up every address at which the answer of Lookup can change, and the extra ones.
// It holds one unit's rows for each processor at a time, and visits the stretches in no order.
func (d *Data) Sweep(ctx context.Context, extra []uint64, visit Visitor) error {
	addresses := append(slices.Clone(extra), d.code.low, d.code.high)
	addEdges := func(units spans.Table) []run {
		for _, span := range units {
			addresses = append(addresses, span.Low, span.High)
		}
		addresses = spans.Sort(addresses)
		return []run{{from: spans.Search(addresses, d.code.low), to: spans.Search(addresses, d.code.high)}}
	}
	sweepUnit := func(w *worker, runs []run) error { return w.sweep(addresses, runs, visit) }
	return mmap.Guard(func() error {
		// The listed units come first, since they can be read while the rest is decompressed.
		listed := d.listedUnits()
		code := addEdges(listed)
		runs, _ := groupByUnit(addresses, code, listed)
		if err := d.runUnits(ctx, runs, true, sweepUnit); err != nil {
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
		if err := d.runUnits(ctx, runs, false, sweepUnit); err != nil {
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

// sweep visits the runs of one unit, each with the unit's own bounds that lie before the address after it.
func (w *worker) sweep(addresses []uint64, runs []run, visit Visitor) error {
	if err := w.findBounds(runs[0].unit); err != nil {
		return err
	}
	bounds := slices.Clone(w.addresses)
	w.addresses = w.addresses[:0]
	for _, r := range runs {
		own := bounds[spans.Search(bounds, addresses[r.from]):spans.Search(bounds, addresses[r.to])]
		w.addresses = appendUnion(w.addresses, own, addresses[r.from:r.to])
	}
	if err := w.answer(runs[0].unit); err != nil {
		return err
	}
	for _, r := range runs {
		from, to := spans.Search(w.addresses, addresses[r.from]), spans.Search(w.addresses, addresses[r.to])
		visit(w.addresses[from:to], w.rows[from:to])
	}
	return nil
}

// appendUnion appends the addresses of two sorted lists, in order and each once. The second is the short one.
func appendUnion(union, many, few []uint64) []uint64 {
	for _, address := range few {
		union = append(append(union, many[:spans.Search(many, address)]...), address)
		many = many[spans.Search(many, address+1):]
	}
	return append(union, many...)
}
