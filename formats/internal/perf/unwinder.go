package perf

import (
	"runtime"
	"slices"

	"github.com/profsym/profsym/formats/internal/perf/perfdata"
	"github.com/profsym/profsym/internal/base/parallel"
	"github.com/profsym/profsym/internal/locate/host"
	"github.com/profsym/profsym/internal/source"
	"github.com/profsym/profsym/internal/unwind"
	"github.com/profsym/profsym/symbol"
)

const (
	// batchBytes is about how much of a capture is read before its stacks are unwound.
	batchBytes = 6 << 20
	// sampleBytes is counted for a sample besides its stack.
	sampleBytes = 1 << 10
	// share is how many stacks a worker takes at a time.
	share = 8
)

// A stackJob is a sample in a batch.
type stackJob struct {
	hit
	mask      uint64
	abi       uint64
	precise   bool
	registers perfdata.Words
	stack     []byte
	room      uint64 // what the recording allowed for stack

	frames  []uint64 // return addresses are moved back
	end     unwind.End
	sp      uint64
	needs   *region // unwinding stopped in this code, because nobody has looked at its files yet
	needsAt uint64
}

// binaryFiles is what unwinding has of a binary. Without files it has no table.
type binaryFiles struct {
	table  *unwind.Table
	layout source.Layout // turns run-time addresses into the table's
}

// tableAt returns the table that covers a run-time address, or nil, and the address in it.
// The mapping's files must have been sought.
func (m *mapping) tableAt(address uint64) (*unwind.Table, uint64) {
	if m.files.table == nil {
		return nil, 0
	}
	link, inFile := m.files.layout.LinkAddress(&m.Mapping.Mapping, address)
	if !inFile {
		return nil, 0
	}
	return m.files.table, link
}

// An unwinder collects samples, unwinds their copied stacks in parallel, and commits them in their order.
// Workers change nothing that is shared, and files are sought between their passes, in the order of the
// samples. So the result is the same for any number of them.
type unwinder struct {
	finder *finder
	commit func(h *hit, unwound []uint64)

	order    *registerOrder
	hasOrder bool
	workers  []*stackWorker
	jobs     []stackJob
	todo     []*stackJob
	bytes    uint64

	binaries map[symbol.Binary]*binaryFiles
	cuts     cuts
}

func newUnwinder(finder *finder, commit func(*hit, []uint64)) unwinder {
	return unwinder{
		finder: finder, commit: commit,
		binaries: map[symbol.Binary]*binaryFiles{}, cuts: newCuts(),
	}
}

// isBusy reports whether samples wait, so that later ones must wait behind them.
func (u *unwinder) isBusy() bool { return len(u.jobs) > 0 }

func (u *unwinder) add(h *hit, event *perfdata.Event, s *perfdata.Sample) error {
	u.jobs = slices.Grow(u.jobs, 1)[:len(u.jobs)+1]
	job := &u.jobs[len(u.jobs)-1] // its slices are reused from an earlier batch
	weights := job.weights[:0]
	*job = stackJob{hit: *h, frames: job.frames[:0]}
	weights = append(weights, h.weights...)
	job.weights = weights
	if event.CopiesStacks() && h.mode != perfdata.ModeOther {
		job.mask, job.abi, job.registers = event.UserRegMask, s.UserABI, s.UserRegs
		job.stack, job.room = s.UserStack, s.StackSize
		job.precise = event.IsPrecise() && h.mode == perfdata.ModeUser
		if !u.hasOrder {
			u.chooseOrder(event)
		}
	}
	return u.pass(s)
}

// pass counts a sample as read, so that a batch does not keep hold of much of the input.
func (u *unwinder) pass(s *perfdata.Sample) error {
	u.bytes += s.StackSize + sampleBytes
	if u.bytes < batchBytes {
		return nil
	}
	return u.flush()
}

func (u *unwinder) chooseOrder(event *perfdata.Event) {
	info := u.finder.info
	u.order, u.hasOrder = registerOrderOf(info.Arch, event.UserRegMask), true
	if u.order != nil && info.BigEndian {
		u.order.arch = nil
	}
	u.workers = make([]*stackWorker, runtime.GOMAXPROCS(0))
}

// flush unwinds and commits the samples that wait.
func (u *unwinder) flush() error {
	todo := u.todo[:0]
	for i := range u.jobs {
		if job := &u.jobs[i]; job.registers.Len() > 0 && u.order != nil {
			todo = append(todo, job)
		}
	}
	for u.todo = todo; len(todo) > 0; {
		if err := u.unwindAll(todo); err != nil {
			return err
		}
		todo = slices.DeleteFunc(todo, func(job *stackJob) bool { return job.needs == nil })
		for _, job := range todo {
			if m := job.needs.mapping; m.jit != nil {
				m.jit.arenas.examine(job.needs, job.needsAt, u.finder)
			} else {
				u.findFiles(m)
			}
		}
	}
	for i := range u.jobs {
		job := &u.jobs[i]
		u.cuts.add(job, u.canUnwind(job))
		u.commit(&job.hit, job.frames)
		*job = stackJob{hit: hit{weights: job.weights}, frames: job.frames}
	}
	u.jobs, u.bytes = u.jobs[:0], 0
	return u.finder.err
}

func (u *unwinder) canUnwind(job *stackJob) bool {
	return u.order != nil && u.order.arch != nil && job.abi == perfdata.ABI64
}

func (u *unwinder) unwindAll(jobs []*stackJob) error {
	shares := (len(jobs) + share - 1) / share
	return parallel.Each(u.finder.ctx, shares, len(u.workers), func(worker, i int) error {
		if u.workers[worker] == nil {
			u.workers[worker] = &stackWorker{unwinder: unwind.New(u.order.arch)}
		}
		for _, job := range jobs[i*share : min((i+1)*share, len(jobs))] {
			u.workers[worker].run(job, u.order, u.canUnwind(job))
		}
		return nil
	})
}

// findFiles gives a mapping the files of its binary.
func (u *unwinder) findFiles(m *mapping) {
	if m.files != nil {
		return
	}
	binary := binaryOf(m, u.finder.info)
	files := u.binaries[binary]
	if files == nil || files.table == nil && u.isInContainer(m.holder) {
		files = u.finder.unwindTable(m)
		u.binaries[binary] = files
	}
	m.files = files
}

// isInContainer reports whether a process may show files that were not found through others.
func (u *unwinder) isInContainer(p *process) bool {
	running, found := host.FindProcess(u.finder.environment(), int(p.pid))
	return found && running.OwnMounts
}

// A stackWorker unwinds one stack at a time, and is that stack's unwind.Space.
type stackWorker struct {
	unwinder  *unwind.Unwinder
	registers unwind.Registers
	job       *stackJob
	near      *region
}

func (w *stackWorker) run(job *stackJob, order *registerOrder, canUnwind bool) {
	job.frames, job.needs, job.end = job.frames[:0], nil, unwind.NoRule
	if !order.decode(job.mask, job.registers, &w.registers) {
		return
	}
	if !canUnwind {
		job.frames = append(job.frames, w.registers.PC)
		return
	}
	w.job, w.near = job, nil
	w.registers.Precise = job.precise
	frames, end := w.unwinder.Unwind(w, &w.registers, job.stack)
	for _, frame := range frames {
		if !frame.Exact {
			frame.Address--
		}
		job.frames = append(job.frames, frame.Address)
	}
	job.end, job.sp = end, order.stackPointer(&w.registers)
}

// Locate implements unwind.Space.
func (w *stackWorker) Locate(address uint64) (unwind.Code, *unwind.Table, uint64) {
	w.near = w.job.user.findNear(w.near, address)
	if w.near == nil {
		return unwind.NoCode, nil, 0
	}
	m := w.near.mapping
	switch {
	case m.jit != nil:
		if code, known := m.jit.arenas.codeOf(w.near); known {
			return code, nil, 0
		}
		w.job.needs, w.job.needsAt = w.near, address
	case m.files == nil:
		w.job.needs = w.near
	default:
		if table, link := m.tableAt(address); table != nil {
			return unwind.InBinary, table, link
		}
	}
	return unwind.InMissingBinary, nil, 0
}
