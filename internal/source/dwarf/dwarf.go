// Package dwarf finds the source position and the inlined calls at many addresses at once.
//
// Lookups are batched: addresses are sorted and grouped by compilation unit, and units are read in
// parallel. A function's children are read only if it holds an address, and a line program runs once
// and keeps no rows. Names point into the mapped file. Section numbers are those of DWARF 5.
package dwarf

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/profsym/profsym/internal/base/mmap"
	"github.com/profsym/profsym/internal/base/parallel"
	"github.com/profsym/profsym/internal/base/spans"
	"github.com/profsym/profsym/internal/object"
	"github.com/profsym/profsym/internal/source"
)

// Links lead to what lies outside a debug file's DWARF. Each function may be nil, and is called
// concurrently. The files that they return must stay open as long as the Data is used.
type Links struct {
	// Supplement returns the file that dwz moved shared entries to, or nil. It is called once.
	Supplement func() *object.File
	// Split offers the files that may be the named .dwo, or a package with it, until one is accepted.
	Split func(name, folder string, accept func(*object.File) bool)
	// InsideFunction reports whether an address lies in a function's symbol, past its start.
	// It is needed for files that gold has linked.
	InsideFunction func(address uint64) bool
	// Qualify asks for [source.Function.Qualified] and Disambiguator, which add about 3% to a lookup in C++.
	Qualify bool
}

// Data is the DWARF of one binary. It is safe for concurrent use.
type Data struct {
	main       *file
	aranges    *object.Section
	code       extent
	links      Links
	supplement func() *file

	retained atomic.Int64 // the bytes of coverage and variables, for Size to read without their locks

	coverageMu sync.Mutex
	coverage   coverage

	mu         sync.Mutex // guards the fields down to problem
	idle       []*worker
	splits     map[uint64]func() splitUnit // by DWO ID
	tables     map[uint64]*unitTable       // by the unit's offset
	tableBytes int64
	problem    error

	variablesMu sync.Mutex
	variables   map[uint64]source.Position
}

// New returns the DWARF of a file. It reads nothing yet.
func New(o *object.File, links Links) *Data {
	return &Data{
		main:    newFile(o, ""),
		aranges: o.Section(".debug_aranges"),
		code:    codeExtent(o),
		links:   links,
		splits:  map[uint64]func() splitUnit{},
		tables:  map[uint64]*unitTable{},
		supplement: sync.OnceValue(func() *file {
			if links.Supplement != nil {
				if supplement := links.Supplement(); supplement != nil {
					return newFile(supplement, "")
				}
			}
			return nil
		}),
	}
}

// Problem returns one of the errors found in the DWARF so far, or nil. Undamaged units are still answered.
func (d *Data) Problem() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.problem
}

func (d *Data) report(err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.problem == nil || err.Error() < d.problem.Error() { // the same one whichever worker is first
		d.problem = err
	}
}

func (d *Data) takeWorker() *worker {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.idle) == 0 {
		return newWorker(d)
	}
	w := d.idle[len(d.idle)-1]
	d.idle = d.idle[:len(d.idle)-1]
	return w
}

func (d *Data) returnWorker(w *worker) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.idle = append(d.idle, w)
}

// each runs jobs in parallel, each with a worker. A job's error goes to Problem and stops no other job.
func (d *Data) each(ctx context.Context, jobs int, do func(w *worker, job int) error) error {
	return parallel.Each(ctx, jobs, parallel.Workers(jobs), func(_, job int) error {
		w := d.takeWorker()
		if err := do(w, job); err != nil {
			d.report(err)
		}
		d.returnWorker(w)
		return nil
	})
}

// A run is consecutive addresses of a batch that lie in one unit.
type run struct {
	unit     uint64
	from, to int
}

// Lookup returns a row for each address. The addresses are sorted and distinct.
func (d *Data) Lookup(ctx context.Context, addresses []uint64) ([]source.Row, error) {
	rows := make([]source.Row, len(addresses))
	err := d.eachUnitOf(ctx, addresses, func(w *worker, runs []run) error {
		w.addresses = w.addresses[:0]
		for _, r := range runs {
			w.addresses = append(w.addresses, addresses[r.from:r.to]...)
		}
		err := w.answer(runs[0].unit)
		answers := w.rows
		for _, r := range runs {
			copied := copy(rows[r.from:r.to], answers)
			answers = answers[copied:]
		}
		return err
	})
	return rows, err
}

// eachUnitOf calls do, in parallel, with the runs of each unit that holds some of the addresses.
func (d *Data) eachUnitOf(ctx context.Context, addresses []uint64, do func(*worker, []run) error) error {
	var runs, rest []run
	err := mmap.Guard(func() error {
		from := spans.Search(addresses, d.code.low)
		to := spans.Search(addresses, d.code.high)
		runs, rest = groupByUnit(addresses, []run{{from: from, to: to}}, d.listedUnits())
		return nil
	})
	if err == nil {
		err = d.runUnits(ctx, runs, len(rest) > 0, do)
	}
	if err != nil || len(rest) == 0 {
		return err
	}
	return mmap.Guard(func() error {
		w := d.takeWorker()
		unlisted, err := d.unlistedUnits(ctx, w)
		d.returnWorker(w)
		if err != nil {
			return err
		}
		runs, _ = groupByUnit(addresses, rest, unlisted)
		return d.runUnits(ctx, runs, false, do)
	})
}

// groupByUnit divides runs of addresses into those that lie in a unit of the table and those that do not.
func groupByUnit(addresses []uint64, runs []run, units spans.Table) (found, rest []run) {
	for _, r := range runs {
		for at := r.from; at < r.to; {
			units = units.From(addresses[at])
			next := run{from: at, to: r.to}
			switch {
			case len(units) == 0:
				rest = append(rest, next)
			case addresses[at] < units[0].Low:
				next.to = at + spans.Search(addresses[at:r.to], units[0].Low)
				rest = append(rest, next)
			default:
				next.unit = units[0].Value
				next.to = at + spans.Search(addresses[at:r.to], units[0].High)
				found = append(found, next)
			}
			at = next.to
		}
	}
	return found, rest
}

// runUnits works through the units in the order of the file, in which they are decompressed.
func (d *Data) runUnits(ctx context.Context, runs []run, needsAll bool, do func(*worker, []run) error) error {
	if len(runs) == 0 {
		return nil
	}
	spans.SortBy(runs, func(r *run) uint64 { return r.unit })
	var jobs [][]run
	for len(runs) > 0 {
		count := slices.IndexFunc(runs, func(r run) bool { return r.unit != runs[0].unit })
		if count < 0 {
			count = len(runs)
		}
		jobs = append(jobs, runs[:count])
		runs = runs[count:]
	}
	needed := jobs[len(jobs)-1][0].unit
	if needsAll {
		needed = d.main.info.Len()
	}
	stop := d.decompressAhead(ctx, needed)
	defer stop()
	return d.each(ctx, len(jobs), func(w *worker, job int) error { return do(w, jobs[job]) })
}

// decompressAhead decompresses the large sections in the background until stop is called, while workers
// parse the part that is ready. One processor is left to the workers, which decompress the rest themselves.
func (d *Data) decompressAhead(ctx context.Context, infoNeeded uint64) (stop func()) {
	const step = 256 << 10
	ctx, cancel := context.WithCancel(ctx)
	var group sync.WaitGroup
	sections := []*object.Section{d.main.info, d.main.str, d.main.line}
	for _, s := range sections[:min(len(sections), runtime.GOMAXPROCS(0)-1)] {
		needed := s.Len()
		if s == d.main.info {
			needed = infoNeeded
		}
		if s.Ready(needed) {
			continue
		}
		group.Go(func() {
			for have := uint64(0); have < needed && ctx.Err() == nil; {
				data, err := s.Prefix(have + step)
				if err != nil {
					return // the worker that needs this part reports it
				}
				have = uint64(len(data))
			}
		})
	}
	return func() {
		cancel()
		group.Wait()
	}
}
