package main

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/profsym/profsym"
	"github.com/profsym/profsym/formats"
	"github.com/profsym/profsym/internal/input"
	"github.com/profsym/profsym/report"
	"github.com/profsym/profsym/symbol"
)

const (
	// batchSize is how many inputs are symbolized in one call, which walks a binary's debug info once for all of them.
	// It is fixed, so that no result can depend on the machine.
	batchSize = 4
	// worthIndexing is how many inputs must be left for an index to be built between two batches. It costs about eight walks.
	worthIndexing = 8 * batchSize
	// binariesInMemory bounds, in bytes, the binaries that stay open from one batch to the next.
	binariesInMemory = 4 << 30
)

// A task is one input on its way through a run.
type task struct {
	input   string
	isBase  bool
	output  output
	profile *profsym.Profile // nil if it could not be read, and once it is written
	report  *report.Report
	err     error

	read chan struct{} // closed once profile or err is set
}

// A pipeline reads, symbolizes and writes its inputs, all three at once, with a bounded number of them open.
// Names are chosen, standard output is written and reports are printed in the order of the inputs.
type pipeline struct {
	*program
	flags      symbolizeFlags
	symbolizer *profsym.Symbolizer
	piped      *input.Input // nil unless standard input is one of the inputs
	placer     *placer
	guard      guard
	results    results

	sum       *profsym.Sum // nil without --merge and --base
	sumOutput output
}

func (p *program) symbolize(ctx context.Context, sources *sourceFlags, f symbolizeFlags, inputs []string) error {
	plan, err := f.plan(len(inputs))
	if err != nil {
		return err
	}
	inputs = slices.Concat(inputs, f.bases)
	if err := f.check(inputs); err != nil {
		return err
	}
	sources.options.TotalsOnly = plan.format != formats.Perfetto && plan.format != formats.PerfScript
	if len(inputs) > 1 {
		sources.options.MemoryLimit = binariesInMemory
	}
	if len(inputs) > batchSize {
		p.gc.garbage.Store(longRunGarbage)
	}
	if len(inputs) > worthIndexing && sources.cacheDir() == "" {
		defer sources.useScratchCache()()
	}
	s, err := sources.open(p.console)
	if err != nil {
		return err
	}
	defer s.Close()
	if !sources.scratchCache {
		defer s.BuildIndexes(ctx) // after the outputs are in place
	}
	run := &pipeline{
		program: p, flags: f, symbolizer: s, placer: newPlacer(plan, inputs), guard: guard{p, sources},
		results: results{program: p, flags: f, left: len(inputs), many: len(inputs) > 1 || f.sums(), reportMode: p.modeFor(inputs...)},
	}
	if err := run.guard.checkReport(f.report, inputs); err != nil {
		return err
	}
	if f.sums() {
		if err := run.planSum(inputs); err != nil {
			return err
		}
	}
	if slices.Contains(inputs, standard) {
		run.piped, err = p.openStdin(ctx, sources)
		if err != nil {
			return err
		}
		defer run.piped.Close()
		mayFilter := len(inputs) == 1 && plan.format == "" && (plan.path == "" || plan.path == standard) && f.report == "" && f.minNames+f.minLines == 0
		if mayFilter && !f.sums() && p.isLog(run.piped) {
			p.console.close()
			return s.FilterLog(ctx, p.stdout, run.piped, f.write)
		}
	}
	if err := run.process(ctx, inputs); err != nil {
		return err
	}
	if run.sum != nil {
		run.writeSum(ctx, inputs)
	}
	return run.results.finish(ctx)
}

func (p *pipeline) process(ctx context.Context, inputs []string) error {
	const maxWorkers = 16 // each may hold several descriptors, of which macOS allows 256
	workers := min(runtime.GOMAXPROCS(0), maxWorkers)
	tasks := make([]*task, len(inputs))
	for i, path := range inputs {
		tasks[i] = &task{input: path, isBase: i >= len(inputs)-len(p.flags.bases), read: make(chan struct{})}
	}
	open := make(chan struct{}, batchSize+2*workers) // holds one value for each input that is open

	reading, stopReading := context.WithCancel(ctx)
	go p.readAll(reading, tasks, open, workers)
	defer func() {
		stopReading()
		for _, t := range tasks {
			<-t.read
			t.close()
		}
	}()

	var writers errgroup.Group
	writers.SetLimit(workers)
	defer func() { _ = writers.Wait() }() // each task keeps its own error
	turn := make(chan struct{})           // closed once all earlier tasks are finished
	close(turn)
	left := len(tasks)
	for batch := range slices.Chunk(tasks, batchSize) {
		if left >= worthIndexing {
			p.symbolizer.BuildIndexes(ctx)
		}
		left -= len(batch)
		if err := p.symbolizeBatch(ctx, batch); err != nil {
			return err
		}
		for _, t := range batch {
			own, next := turn, make(chan struct{})
			writers.Go(func() error {
				p.finish(ctx, t, own)
				close(next)
				<-open
				return nil
			})
			turn = next
		}
	}
	<-turn
	return ctx.Err()
}

// readAll starts to read each task once there is room among the open ones.
func (p *pipeline) readAll(ctx context.Context, tasks []*task, open chan<- struct{}, workers int) {
	var readers errgroup.Group
	readers.SetLimit(workers)
	for _, t := range tasks {
		select {
		case open <- struct{}{}:
			readers.Go(func() error {
				t.profile, t.err = p.readOne(ctx, p.symbolizer, t.input, p.piped)
				close(t.read)
				return nil
			})
		case <-ctx.Done():
			t.err = ctx.Err()
			close(t.read)
		}
	}
}

// symbolizeBatch gives each task its output and its report. An error ends the run.
func (p *pipeline) symbolizeBatch(ctx context.Context, batch []*task) error {
	var profiles []*profsym.Profile
	for _, t := range batch {
		<-t.read
		if t.profile == nil {
			continue
		}
		if err := p.placeOutput(t); err != nil {
			return err
		}
		profiles = append(profiles, t.profile)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	isLargeCapture := !p.results.many && len(profiles) == 1 && profiles[0].Format() == formats.PerfData && p.gc.hasCollected()
	if isLargeCapture {
		debug.FreeOSMemory() // the tables that summed the samples make room for the debug info, which lies outside the heap
	}
	reports, err := p.symbolizer.Symbolize(ctx, profiles...)
	if err != nil {
		return err
	}
	if isLargeCapture {
		go runtime.GC() // a processor is idle as writing begins
	}
	for _, t := range batch {
		if t.profile == nil {
			t.report = &report.Report{Input: t.input, Binaries: []report.Binary{}, Notes: []symbol.Note{}}
			continue
		}
		t.report = reports[0]
		reports = reports[1:]
		if err := checkUnused(t.report, t.output.path, p.flags.report); err != nil {
			return err
		}
	}
	return nil
}

func (p *pipeline) placeOutput(t *task) error {
	if p.sum != nil {
		t.output = p.sumOutput
		return nil
	}
	t.output = p.placer.place(t.input, t.profile.Format())
	return p.guard.checkTask(t, p.flags)
}

// finish writes a task, or adds it to the sum, and, in its turn, tells how it went.
func (p *pipeline) finish(ctx context.Context, t *task, turn <-chan struct{}) {
	if t.output.path == standard || p.sum != nil {
		<-turn
	}
	switch {
	case t.err != nil:
	case p.sum != nil:
		t.err = p.addToSum(t)
	default:
		if err := p.write(ctx, t); err != nil {
			t.err = fmt.Errorf("%s: writing %s: %w", t.report.Input, t.output.format.Format, err)
		}
	}
	t.close()
	<-turn
	if ctx.Err() == nil {
		p.results.add(t)
	}
	t.report = nil
}

func (p *pipeline) write(ctx context.Context, t *task) error {
	options := p.writeOptions(t.output)
	return p.writeOutput(ctx, t.output, p.modeFor(t.input), func(w io.Writer) error { return t.profile.Write(ctx, w, options) })
}

func (p *pipeline) writeOptions(to output) formats.WriteOptions {
	options := p.flags.write
	options.Format = to.format.Format
	if to.path == standard {
		options.Width = terminalWidth(p.stdout)
	}
	return options
}

func (p *pipeline) writeOutput(ctx context.Context, to output, mode fs.FileMode, write func(io.Writer) error) error {
	p.console.progress("writing " + to.path)
	if !to.named {
		if err := checkDefaultName(to.path, kindOf(to.format.Format)); err != nil {
			return err
		}
	}
	if p.placer.plan.folder {
		if err := makeFolder(filepath.Dir(to.path)); err != nil {
			return err
		}
	}
	return p.writeTo(ctx, to.path, fileOptions(mode, to.named), write)
}

func (t *task) close() {
	if t.profile != nil {
		t.profile.Close()
		t.profile = nil
	}
}

// isLog reports whether standard input is a program's output, not a profile.
func (p *program) isLog(stdin *input.Input) bool {
	head := stdin.EarlyHead()
	return formats.IsLog(head) || len(head) == 0 && isPipe(p.stdin) // a test may pass in silence
}
