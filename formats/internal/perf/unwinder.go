package perf

import (
	"cmp"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/profsym/profsym/formats/internal/perf/perfdata"
	"github.com/profsym/profsym/internal/base/mmap"
	"github.com/profsym/profsym/internal/locate/host"
	"github.com/profsym/profsym/internal/object"
	"github.com/profsym/profsym/internal/unwind"
	"github.com/profsym/profsym/symbol"
)

const (
	// batchBytes is about how much of a capture is read before its stacks are unwound.
	batchBytes = 6 << 20
	// sampleBytes is counted for a sample besides its stack.
	sampleBytes = 1 << 10
	// chunkSize is how many stacks a worker takes at a time.
	chunkSize = 8
)

// A stackJob is a sample in a batch.
type stackJob struct {
	keptSample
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
	layout *object.File // turns run-time addresses into the table's
}

// A codeSegment is run-time addresses that differ from their link-time ones by one bias.
type codeSegment struct{ start, size, bias uint64 }

// codeOf returns the segment in the middle of a mapping, which as a rule has all its code. It may be empty.
func codeOf(m *mapping, layout *object.File) codeSegment {
	middle := m.Start + (m.Limit-m.Start)/2
	link, inFile := layout.LinkAddress(&m.Mapping.Mapping, middle)
	for _, s := range layout.Segments {
		if inFile && s.Executable && link-s.Addr < s.FileSize {
			return codeSegment{start: middle - (link - s.Addr), size: s.FileSize, bias: middle - link}
		}
	}
	return codeSegment{}
}

// within returns the part of the segment that lies in a region.
func (s codeSegment) within(r *region) codeSegment {
	start, end := max(s.start, r.start), min(s.start+s.size, r.end)
	return codeSegment{start: start, size: end - min(start, end), bias: s.bias}
}

// tableAt returns the table that covers a run-time address, or nil, and the address in it.
// The mapping's files must have been sought.
func (m *mapping) tableAt(address uint64) (*unwind.Table, uint64) {
	if m.files.table == nil {
		return nil, 0
	}
	if address-m.code.start < m.code.size {
		return m.files.table, address - m.code.bias
	}
	link, inFile := m.files.layout.LinkAddress(&m.Mapping.Mapping, address)
	if !inFile {
		return nil, 0
	}
	return m.files.table, link
}

// An unwinder collects samples, unwinds their copied stacks in parallel, and commits them in their order.
// Workers start while the batch is still being read. They change nothing that is shared, and files are
// sought between their passes, in the order of the samples. So the result is the same for any number of them.
type unwinder struct {
	finder *finder
	commit func(sample *keptSample, unwound []uint64)

	order    *registerOrder
	hasOrder bool
	workers  []*stackWorker
	jobs     []*stackJob
	todo     []*stackJob // those that have registers
	bytes    uint64

	queue   chan []*stackJob // nil between passes
	helpers int              // the goroutines that take from it
	running errgroup.Group

	binaries    map[symbol.Binary]*binaryFiles
	truncations truncations
}

func newUnwinder(finder *finder, commit func(*keptSample, []uint64)) unwinder {
	return unwinder{
		finder: finder, commit: commit,
		binaries: map[symbol.Binary]*binaryFiles{}, truncations: newTruncations(),
	}
}

// isBusy reports whether samples wait, so that later ones must wait after them.
func (u *unwinder) isBusy() bool { return len(u.jobs) > 0 }

func (u *unwinder) add(sample *keptSample, event *perfdata.Event, s *perfdata.Sample) error {
	u.jobs = slices.Grow(u.jobs, 1)[:len(u.jobs)+1]
	if u.jobs[len(u.jobs)-1] == nil {
		u.jobs[len(u.jobs)-1] = &stackJob{}
	}
	job := u.jobs[len(u.jobs)-1] // it is reused from an earlier batch, with its slices
	weights := job.weights[:0]
	*job = stackJob{keptSample: *sample, frames: job.frames[:0]}
	weights = append(weights, sample.weights...)
	job.weights = weights
	if event.CopiesStacks() && sample.mode != perfdata.ModeOther {
		job.mask, job.abi, job.registers = event.UserRegMask, s.UserABI, s.UserRegs
		job.stack, job.room = s.UserStack, s.StackSize
		job.precise = event.IsPrecise() && sample.mode == perfdata.ModeUser
		if !u.hasOrder {
			u.chooseOrder(event)
		}
		if job.registers.Len() > 0 && u.order != nil {
			u.todo = append(u.todo, job)
			if len(u.todo)%chunkSize == 0 {
				u.submit(u.todo[len(u.todo)-chunkSize:])
			}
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
	for todo, submitted := u.todo, len(u.todo)/chunkSize*chunkSize; len(todo) > 0; submitted = 0 {
		for jobs := range slices.Chunk(todo[submitted:], chunkSize) {
			u.submit(jobs)
		}
		if err := u.wait(); err != nil {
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
	for _, job := range u.jobs {
		u.truncations.add(job, u.canUnwind(job))
		u.commit(&job.keptSample, job.frames)
		*job = stackJob{keptSample: keptSample{weights: job.weights}, frames: job.frames}
	}
	u.jobs, u.todo, u.bytes = u.jobs[:0], u.todo[:0], 0
	return u.finder.err
}

func (u *unwinder) canUnwind(job *stackJob) bool {
	return u.order != nil && u.order.arch != nil && job.abi == perfdata.ABI64
}

// submit has some stacks unwound, starting another goroutine if there is a processor for it.
func (u *unwinder) submit(jobs []*stackJob) {
	if u.queue == nil {
		u.queue = make(chan []*stackJob, batchBytes/sampleBytes/chunkSize+1) // holds a whole batch
	} else if u.helpers+1 < len(u.workers) {
		u.helpers++
		worker, queue := u.helpers, u.queue
		u.running.Go(func() error { return u.work(worker, queue) })
	}
	u.queue <- jobs
}

// wait helps with the stacks that were submitted, and returns once all are unwound.
func (u *unwinder) wait() error {
	if u.queue == nil {
		return nil
	}
	close(u.queue)
	err := u.work(0, u.queue)
	u.queue, u.helpers = nil, 0
	return cmp.Or(u.running.Wait(), err)
}

func (u *unwinder) work(worker int, queue <-chan []*stackJob) error {
	if u.workers[worker] == nil {
		u.workers[worker] = &stackWorker{unwinder: unwind.New(u.order.arch)}
	}
	w := u.workers[worker]
	return mmap.Guard(func() error {
		for jobs := range queue {
			for _, job := range jobs {
				if err := u.finder.ctx.Err(); err != nil {
					return err
				}
				w.run(job, u.order, u.canUnwind(job))
			}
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
	if files.table != nil {
		m.code = codeOf(m, files.layout)
	}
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

	// Of the last frame in a binary.
	table *unwind.Table
	code  codeSegment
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
	w.job, w.near, w.code = job, nil, codeSegment{}
	w.registers.Precise = job.precise
	frames, end := w.unwinder.Unwind(w, &w.registers, job.stack)
	addresses := slices.Grow(job.frames, len(frames))[:len(frames)]
	for i, frame := range frames {
		if !frame.Exact {
			frame.Address--
		}
		addresses[i] = frame.Address
	}
	job.frames = addresses
	job.end, job.sp = end, order.stackPointer(&w.registers)
}

// Locate implements unwind.Space.
func (w *stackWorker) Locate(address uint64) (unwind.Code, *unwind.Table, uint64) {
	if address-w.code.start < w.code.size {
		return unwind.InBinary, w.table, address - w.code.bias
	}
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
			w.table, w.code = table, m.code.within(w.near)
			return unwind.InBinary, table, link
		}
	}
	return unwind.InMissingBinary, nil, 0
}
