package perf

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/formats/internal/perf/perfdata"
	"github.com/profsym/profsym/symbol"
)

// A process is an address space and its name.
type process struct {
	pid    int32
	name   string
	space  *region
	loaded *region  // the files that were mapped since the last exec
	parent *process // nil if it was forked before the recording
	forked uint64   // when
	jit    *jitCode // nil until it has any
	exited bool
}

// A thread remembers its task in the model, which stands until a name or its cgroup changes.
type thread struct {
	tid     int32
	process *process
	comm    string
	exited  bool
	waits   []*wait // one for each event that sampled its last switch, while it is off the CPU

	isOffCPU bool // as far as the samples of sched_switch show

	task     model.TaskID
	taskMade taskSource
	deferral *deferral // nil unless its callchains are deferred
}

type taskSource struct {
	valid         bool
	comm, process string
	cgroup        uint64
}

// tasks follows the threads and processes of the recorded machine. What exits is kept until its
// number is used again, since samples of a dying thread come after its EXIT record.
type tasks struct {
	threads   map[int32]*thread
	processes map[int32]*process
	last      *thread
	cgroups   map[uint64]string
	files     map[fileKey]*mapping

	withoutGeneration map[symbol.Binary][]*mapping
}

// A fileKey is what processes must agree on to share a mapping, and so its locations.
type fileKey struct {
	binary               symbol.Binary
	start, limit, offset uint64
}

func newTasks() tasks {
	return tasks{
		threads:   map[int32]*thread{},
		processes: map[int32]*process{},
		cgroups:   map[uint64]string{},
		files:     map[fileKey]*mapping{},

		withoutGeneration: map[symbol.Binary][]*mapping{},
	}
}

func (t *tasks) process(pid int32) *process {
	p := t.processes[pid]
	if p == nil {
		p = &process{pid: pid}
		if pid == 0 {
			p.name = "swapper"
		}
		t.processes[pid] = p
	}
	return p
}

func (t *tasks) thread(pid, tid int32) *thread {
	if th := t.last; th != nil && th.tid == tid && th.process.pid == pid {
		return th
	}
	th := t.threads[tid]
	if th == nil || th.process.pid != pid {
		p := t.process(pid)
		th = &thread{tid: tid, process: p, comm: p.name}
		t.threads[tid] = th
	}
	t.last = th
	return th
}

func (t *tasks) fork(f perfdata.Task, time uint64) {
	var comm string
	if parent := t.threads[f.ParentTID]; parent != nil && parent.process.pid == f.ParentPID {
		comm = parent.comm
	}
	if f.PID != f.ParentPID && f.PID == f.TID && !f.Preexisting {
		parent := t.process(f.ParentPID)
		t.processes[f.PID] = &process{pid: f.PID, name: comm, space: parent.space, loaded: parent.loaded, parent: parent, forked: time}
	}
	t.threads[f.TID] = &thread{tid: f.TID, process: t.process(f.PID), comm: comm}
	t.last = nil
}

func (t *tasks) rename(c perfdata.Comm) {
	th := t.thread(c.PID, c.TID)
	th.comm = c.Name
	if c.PID == c.TID {
		th.process.name = c.Name
	}
	// The old mappings stay: until execve returns, samples have the registers of the old program.
	if c.IsExec {
		th.process.jit, th.process.loaded = nil, nil
		th.exited = false // a thread that calls execve takes over the number of the leader, which exits
	}
}

func (t *tasks) exit(e perfdata.Task) {
	if th := t.threads[e.TID]; th != nil {
		th.exited = true
	}
	if p := t.processes[e.PID]; p != nil && e.PID == e.TID {
		p.exited = true
	}
}

func (t *tasks) mmap(m perfdata.Mmap, time uint64) {
	p, limit := t.process(m.PID), endOf(m.Start, m.Size)
	if isJITDump(m.Name) {
		p.generated().announce(string(m.Name), time)
	}
	var mapped *mapping
	switch {
	case m.IsData: // holds no code, but may replace some
	case isGenerated(m):
		mapped = p.generated().mapping(string(m.Name), m.Start, limit)
		mapped = cmp.Or(p.movedCode(m.Start, limit, mapped), mapped)
	default:
		binary := symbol.Binary{
			Kind: symbol.UserFile, Name: string(m.Name), BuildID: m.BuildID,
			Device: m.Device, Inode: m.Inode, Generation: m.Generation,
		}
		if binary.Name == "[vdso]" {
			m.Offset = 0 // old kernels record its address here
		}
		mapped = t.file(fileKey{binary, m.Start, limit, m.Offset}, p)
	}
	p.space = p.space.with(m.Start, limit, mapped)
	if mapped != nil && mapped.jit == nil && mapped.anonymous == nil {
		p.loaded = p.loaded.with(m.Start, limit, mapped)
		p.rejoinMovedCode(m.Start)
	}
}

// isGenerated tells generated code from a binary. Either can lie in a memfd: a runtime shares its
// mapping with one that it writes to, and a loader maps privately.
func isGenerated(m perfdata.Mmap) bool {
	if m.BuildID != "" || m.IsPrivate && bytes.HasPrefix(m.Name, []byte("/memfd:")) {
		return false
	}
	return len(m.Name) == 0 || model.IsAnonymous(string(m.Name))
}

func (t *tasks) file(key fileKey, p *process) *mapping {
	m := t.files[key]
	if m == nil {
		m = newMapping(key.binary, key.start, key.limit, key.offset)
		m.holder = p
		t.files[key] = m
		t.shareGeneration(m)
	}
	return m
}

// shareGeneration keeps one file from becoming two binaries. perf takes the mappings of running processes
// from /proc, which has no generations. While one of those lives, no other file can have its inode.
func (t *tasks) shareGeneration(m *mapping) {
	file := m.Binary
	file.Generation = 0
	if m.Binary.Generation == 0 {
		if file.Inode != 0 {
			t.withoutGeneration[file] = append(t.withoutGeneration[file], m)
		}
		return
	}
	earlier := t.withoutGeneration[file]
	delete(t.withoutGeneration, file)
	if slices.ContainsFunc(earlier, func(e *mapping) bool { return !e.holder.exited }) {
		for _, e := range earlier {
			e.Binary.Generation = m.Binary.Generation
		}
	}
}

// taskOf returns the thread's task as it is now.
func (t *tasks) taskOf(th *thread, cgroup uint64, b *model.Builder) model.TaskID {
	source := taskSource{true, th.comm, th.process.name, cgroup}
	if source != th.taskMade {
		task := model.Task{PID: int(th.process.pid), TID: int(th.tid), Comm: th.comm, Process: th.process.name}
		if task.PID < 0 && task.TID < 0 {
			task.PID, task.TID = 0, 0
		}
		if name := t.cgroups[cgroup]; name != "" {
			task.Labels = []model.Label{{Key: "cgroup", Text: name}}
		}
		th.task, th.taskMade = b.Task(task), source
	}
	return th.task
}
