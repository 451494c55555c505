package perfetto

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/formats/internal/wire"
	"github.com/profsym/profsym/symbol"
)

// Write writes a profile as a trace: a timeline as PerfSample packets, and totals as StackSample packets with weights.
func Write(w io.Writer, p *model.Profile, options model.WriteOptions) error {
	t := &traceWriter{
		packets: newPacketWriter(w), profile: p, options: options,
		frames: &frameWriter{profile: p, names: model.NewNames(options, symbol.DemangleLLVM)},
	}
	t.noteLeftOut()
	t.writeSystem()
	write := t.writeTotals
	if p.Timeline != nil {
		write = t.writeTimeline
	}
	if err := write(); err != nil {
		return err
	}
	writeSymbols(t.packets, t.frames.modules.values, t.frames.entries)
	return t.packets.Flush()
}

type traceWriter struct {
	packets *packetWriter
	profile *model.Profile
	options model.WriteOptions
	frames  *frameWriter
	packet  wire.Message // scratch
	samples int

	// The names that the trace has given so far, by PID and TID.
	processNames map[int]string
	threads      map[int]namedThread
}

type namedThread struct {
	pid  int
	name string
}

// plainSequence holds the packets that need no interned data.
const plainSequence = 1

func (t *traceWriter) noteLeftOut() {
	p := t.profile
	if slices.ContainsFunc(p.Tasks, func(task model.Task) bool { return len(task.Labels) > 0 }) {
		t.options.LeftOut(model.Note{Code: "left-out", Text: "a trace has no place for the samples' labels", Remedy: "write pprof to keep them"})
	}
	// Only perf record --off-cpu has the time in its periods. Otherwise it became known after the sample.
	offCPU := slices.IndexFunc(p.Columns, func(c model.ValueType) bool { return c.Name == "off_cpu" })
	inPeriods := func(event string) bool { return parseEvent(event).name == offCPUEvent }
	if p.Timeline != nil && offCPU >= 0 && !slices.ContainsFunc(p.Heading(offCPU).Events, inPeriods) {
		t.options.LeftOut(model.Note{
			Code: "left-out", Text: "a trace's samples have no place for the time off CPU, so it only counts the switches",
			Remedy: "write pprof to keep it",
		})
	}
	if len(p.Envs) > 1 {
		t.options.LeftOut(model.Note{Code: "left-out", Text: fmt.Sprintf("the samples of %d machines are written as those of the first", len(p.Envs))})
	}
}

func (t *traceWriter) writeSystem() {
	packet := wire.Message{}.Uint(packetSequence, plainSequence)
	if env := t.profile.Envs[0]; env.OSRelease != "" || env.Arch != "" {
		utsname := wire.Message{}.Text(utsnameRelease, env.OSRelease).Text(utsnameMachine, env.Arch)
		packet = packet.Bytes(packetSystemInfo, wire.Message{}.Bytes(systemUtsname, utsname))
	}
	t.packets.write(packet) // even without it, so that a profile with no samples gives a trace
}

// writeNames gives a task's process and thread their names from a time on, unless they have them.
func (t *traceWriter) writeNames(task *model.Task, now uint64) {
	var tree wire.Message
	wholeProcess := task.TID == 0 && task.PID != 0 // to Perfetto, thread 0 is the idle task
	process := task.Process
	if wholeProcess || task.TID == task.PID {
		process = cmp.Or(process, task.Comm)
	}
	if process != "" && process != t.processNames[task.PID] {
		put(&t.processNames, task.PID, process)
		tree = tree.Bytes(treeProcesses, wire.Message{}.Uint(treePID, uint64(task.PID)).Text(treeCommand, process))
	}
	if named := (namedThread{task.PID, task.Comm}); task.Comm != "" && !wholeProcess && named != t.threads[task.TID] {
		put(&t.threads, task.TID, named)
		thread := wire.Message{}.Uint(treeTID, uint64(task.TID)).Text(treeThreadName, task.Comm).Uint(treeThreadPID, uint64(task.PID))
		tree = tree.Bytes(treeThreads, thread)
	}
	if tree != nil {
		t.packets.write(wire.Message{}.Uint(packetTimestamp, now).Uint(packetSequence, plainSequence).Bytes(packetProcessTree, tree))
	}
}

// startSequence begins a sequence of samples.
func (t *traceWriter) startSequence(id uint64, kind protowire.Number, defaults wire.Message) *interner {
	t.packets.write(wire.Message{}.Uint(packetSequence, id).Uint(packetFlags, flagCleared).Bytes(packetDefaults, wire.Message{}.Bytes(kind, defaults)))
	return &interner{sequence: id, source: t.frames}
}

// writeSample writes a sample, along with what it made s intern.
func (t *traceWriter) writeSample(s *interner, now uint64, kind protowire.Number, sample wire.Message) error {
	t.packet = t.packet[:0].Uint(packetTimestamp, now).Uint(packetSequence, s.sequence).Uint(packetFlags, flagNeedsState)
	if len(s.pending) > 0 {
		t.packet = t.packet.Bytes(packetInterned, s.pending)
		s.pending = s.pending[:0]
	}
	t.packet = t.packet.Bytes(kind, sample)
	t.packets.write(t.packet)
	t.samples++
	if t.samples%(1<<12) == 0 {
		return cmp.Or(t.packets.err, t.options.Context.Err())
	}
	return nil
}

// writeTimeline gives each event a sequence. A sample's period goes into the event's running counter.
func (t *traceWriter) writeTimeline() error {
	p := t.profile
	type counterKey struct{ event, cpu int }
	counts := map[counterKey]uint64{}
	sequences := make([]*interner, len(p.Events))
	for i, event := range p.Events { // in this order, for the first is the default
		timebase := wire.Message{}.Text(timebaseName, event)
		sequences[i] = t.startSequence(uint64(plainSequence+1+i), defaultsPerfSample, wire.Message{}.Bytes(perfTimebase, timebase))
	}
	var sample wire.Message
	lastTask := model.TaskID(undefined)
	return p.Timeline.Replay(func(timed model.TimedSample) error {
		s := sequences[timed.Event]
		if timed.Task != lastTask {
			t.writeNames(&p.Tasks[timed.Task], timed.Time)
			lastTask = timed.Task
		}
		sample = sample[:0]
		if timed.CPU >= 0 {
			sample = sample.Uint(perfCPU, uint64(timed.CPU))
		}
		key, task := counterKey{timed.Event, timed.CPU}, &p.Tasks[timed.Task]
		count := counts[key] + timed.Period
		counts[key] = count
		sample = sample.Uint(perfPID, uint64(uint32(task.PID))).Uint(perfTID, uint64(uint32(task.TID))).
			Uint(perfStack, s.stack(timed.Stack)).
			Uint(perfMode, t.mode(timed.Stack)).
			Uint(perfCount, count)
		return t.writeSample(s, timed.Time, packetPerfSample, sample)
	})
}

func (t *traceWriter) mode(id model.StackID) uint64 {
	p := t.profile
	if stack := p.Stacks.At(id); len(stack) > 0 {
		if m := p.Locations[stack[0]].Mapping; m != model.NoMapping && p.Mappings[m].Binary.Kind.InKernel() {
			return modeKernel
		}
	}
	return modeUser
}

// writeTotals writes each total as one sample. The chosen column is its weight, and the others follow it.
func (t *traceWriter) writeTotals() error {
	p := t.profile
	primary, err := p.Column(t.options)
	if err != nil || len(p.Samples) == 0 || len(p.Columns) == 0 {
		return err
	}
	t.options.LeftOut(model.Note{
		Code:   "no-timeline",
		Text:   "the input has no times, so each stack is one weighted sample, and their order on the timeline means nothing",
		Remedy: "open the trace with Perfetto 58 or later",
	})
	tasks := t.totalsTasks()
	step := uint64(max(cmp.Or(p.Duration, time.Second)/time.Duration(len(p.Samples)), 1))
	defaults := wire.Message{}.Text(stackDefaultsSource, "profsym").Bytes(stackDefaultsCounter, describeCounter(p.Columns[primary]))
	for i, column := range p.Columns {
		if i != primary {
			defaults = defaults.Bytes(stackDefaultsFollowers, describeCounter(column))
		}
	}
	s := t.startSequence(plainSequence+1, defaultsStackSample, defaults)
	var negative int64
	var sample, context, followers wire.Message
	for i, total := range p.Samples {
		task := &tasks[total.Task]
		now := uint64(i+1) * step
		t.writeNames(task, now)
		context = context[:0].Uint(taskPID, uint64(uint32(task.PID))).Optional(taskTID, uint64(uint32(task.TID)))
		sample = sample[:0].Bytes(sampleTask, context).Uint(sampleStack, s.stack(total.Stack))
		followers = followers[:0]
		for column := range p.Columns {
			weight := total.Value(column)
			if weight < 0 {
				weight = 0
				negative++
			}
			if column == primary {
				sample = sample.Uint(sampleWeight, uint64(weight))
			} else {
				followers = protowire.AppendVarint(followers, uint64(weight))
			}
		}
		if len(followers) > 0 {
			sample = sample.Bytes(sampleFollowerWeights, followers)
		}
		if err := t.writeSample(s, now, packetStackSample, sample); err != nil {
			return err
		}
	}
	if negative > 0 {
		t.options.LeftOut(model.Note{
			Code: "left-out", Count: negative, Remedy: "write pprof to keep them",
			Text: fmt.Sprintf("a trace has no negative weights; values written as 0: %d", negative),
		})
	}
	return nil
}

// totalsTasks returns the profile's tasks. Perfetto shows samples under a process, so if none has one, the input is one.
func (t *traceWriter) totalsTasks() []model.Task {
	tasks := t.profile.Tasks
	if slices.ContainsFunc(tasks, func(task model.Task) bool { return task.PID != 0 || task.TID != 0 }) {
		return tasks
	}
	return slices.Repeat([]model.Task{{PID: 1, Process: t.options.Title}}, max(1, len(tasks)))
}

func describeCounter(column model.ValueType) wire.Message {
	m := wire.Message{}.Text(counterName, column.Name)
	for _, unit := range [...]uint64{unitNanoseconds, unitBytes, unitCount} {
		if unitName(unit) == column.Unit {
			return m.Uint(counterUnit, unit)
		}
	}
	return m.Text(counterUnitText, column.Unit)
}
