package perf

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/formats/internal/perf/perfdata"
	"github.com/profsym/profsym/internal/base/binread"
	"github.com/profsym/profsym/internal/unwind"
	"github.com/profsym/profsym/symbol"
)

// A converter replays a capture's records into a profile.
type converter struct {
	capture *capture
	info    *perfdata.Info
	options model.ReadOptions
	builder *model.Builder

	tasks     tasks
	kernel    kernel
	counters  map[counterKey]uint64
	deferrals []*deferral
	offCPU    offCPU

	finder         finder
	unwinder       unwinder
	branchStacks   branchStacks
	locator        locator
	aggregator     *aggregator
	recorded, kept timeSpan // of all samples, and of those that the filter kept
	rejected       int64    // samples that it did not keep
	losses         losses

	// Memory that each sample reuses.
	decoded perfdata.Sample
	weights []weight
	chain   chain
}

func newConverter(ctx context.Context, capture *capture, options model.ReadOptions) *converter {
	c := &converter{
		capture: capture, info: &capture.Info, options: options, builder: model.NewBuilder(),
		tasks: newTasks(), kernel: newKernel(), counters: map[counterKey]uint64{},
	}
	c.offCPU.byGlobalTID = map[int32]*thread{}
	if !options.TotalsOnly {
		c.builder.Timeline = &model.Timeline{}
	}
	c.locator = locator{builder: c.builder, kernel: &c.kernel, saved: &c.info.Simpleperf, known: newIndex()}
	c.offCPU.endsAtSamples = c.info.Simpleperf.TracesOffCPU && !slices.ContainsFunc(c.info.Events, (*perfdata.Event).RecordsSwitches)
	c.locator.exact = map[model.LocationID]model.LocationID{}
	c.finder = finder{ctx: ctx, source: options.Binaries, info: c.info, environment: c.environment}
	c.locator.links = linkRegisters{
		info: c.info, unwinder: &c.unwinder, known: map[linkKey]unwind.Link{}, undecided: map[model.LocationID]bool{},
	}
	c.locator.clock = jitClock{finder: &c.finder, live: capture.isStream(), seen: map[liveKey]uint64{}}
	c.unwinder = newUnwinder(&c.finder, c.commit)
	return c
}

func (c *converter) run(ctx context.Context) error {
	c.aggregator = startAggregator(c.builder.Timeline)
	defer c.aggregator.stop()
	defer func() { _ = c.unwinder.wait() }() // workers are left only after an error
	err := c.capture.Each(ctx, func(r *perfdata.Record) error {
		err := c.record(r)
		if err != nil && errors.Is(err, binread.ErrTruncated) {
			return fmt.Errorf("offset %#x: record of type %d: %w", r.Offset, r.Type, err)
		}
		return err
	})
	if err == nil {
		err = cmp.Or(c.unwinder.flush(), c.finder.err)
	}
	if err != nil {
		return err
	}
	for _, d := range c.deferrals {
		c.resolve(d)
	}
	return c.finish(ctx)
}

// record takes in one record. Where it is damaged, its effect does not matter, since the run ends.
func (c *converter) record(r *perfdata.Record) error {
	switch r.Type {
	case perfdata.TypeSample:
		return c.sample(r)
	case perfdata.TypeDeferred:
		return c.deferredFrames(r)
	case perfdata.TypeMmap, perfdata.TypeMmap2:
		m, err := r.Mmap()
		return errors.Join(err, c.mmap(r, m))
	case perfdata.TypeComm:
		comm, err := r.Comm()
		c.tasks.rename(comm)
		return err
	case perfdata.TypeFork:
		task, err := r.Task()
		c.tasks.fork(task, r.Time)
		return err
	case perfdata.TypeExit:
		task, err := r.Task()
		c.tasks.exit(task)
		return err
	case perfdata.TypeSwitch, perfdata.TypeSwitchCPUWide:
		c.offCPU.switchRecord(r, c.tasks.thread(r.Thread()))
	case perfdata.TypeCgroup:
		id, path, err := r.Cgroup()
		c.tasks.cgroups[id] = path
		return err
	case perfdata.TypeKsymbol:
		code, err := r.Ksymbol()
		_, tid := r.Thread()
		c.kernel.ksymbol(code, tid)
		return err
	case perfdata.TypeBPFEvent:
		event, err := r.BPFEvent()
		_, tid := r.Thread()
		c.kernel.bpfEvent(event, tid)
		return err
	case perfdata.TypeLost, perfdata.TypeLostSamples:
		return c.losses.add(r)
	}
	return nil
}

func (c *converter) mmap(r *perfdata.Record, m perfdata.Mmap) error {
	if c.info.Simpleperf.Files != nil || c.info.Simpleperf.HasMetaInfo {
		normalizeSimpleperfMmap(&m, r.Mode())
	}
	switch {
	case r.Mode() == perfdata.ModeKernel:
		return c.kernel.mmap(m)
	case r.Mode() == perfdata.ModeOther:
	case isJavaCode(m, &c.info.Simpleperf):
		c.tasks.mapJavaCode(m)
	default:
		c.tasks.mmap(m, r.Time)
	}
	return nil
}

func (c *converter) finish(ctx context.Context) error {
	p := c.builder.Profile
	result := c.aggregator.current()
	p.Stacks = result.stacks
	p.Stacks.Freeze()
	c.offCPU.addTo(&result.totals)
	if err := result.totals.export(ctx, p, c.info, c.offCPU.isTimed(c.info)); err != nil {
		return err
	}
	c.locator.addSavedNames()
	p.UserCallersAreCalls = c.branchStacks.stacks > 0
	addBPFLines(c.locator.used, c.info)
	for _, m := range c.locator.used {
		p.Mappings = append(p.Mappings, m.export(c.info))
	}
	p.Envs[0] = c.environment()
	c.kept.add(c.offCPU.lastEnd)
	p.Duration = time.Duration(c.kept.last - c.kept.first)
	if !c.info.WallClock.IsZero() && c.kept.first != 0 {
		p.Start = c.info.WallClock.Add(time.Duration(c.kept.first - c.info.ClockAtWall))
	}
	exact, fallbacks, undecided := c.locator.exact, c.locator.fallbacks, c.locator.links.undecided
	if len(exact)+len(fallbacks)+len(undecided) > 0 {
		p.PostProcess = func() {
			model.ResolveInterrupts(p, exact)
			applyFallbacks(p, fallbacks)
			dropStaleLinks(p, undecided)
		}
	}
	p.Notes = c.notes()
	p.ExpectTrampolines()
	return nil
}

// finishingTime is allowed for what perf does between its last sample and its last write.
const finishingTime = time.Minute

// environment describes the recording machine, as far as the records so far do.
func (c *converter) environment() symbol.Environment {
	env := symbol.Environment{
		OSRelease: c.info.OSRelease, Arch: c.info.Arch, Hostname: c.info.Hostname,
		Start: c.info.WallClock, End: c.capture.written(), Kernel: c.kernel.describe(c.info),
	}
	env.Kernel.Kallsyms = c.capture.kallsyms
	if env.Start.IsZero() {
		env.Start = env.End.Add(-time.Duration(c.recorded.last - c.recorded.first)).Add(-finishingTime)
	}
	return env
}
