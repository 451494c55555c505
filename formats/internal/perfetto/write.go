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
}

// plainSequence holds the packets that need no interned data.
const plainSequence = 1

func (t *traceWriter) noteLeftOut() {
	p := t.profile
	if slices.ContainsFunc(p.Tasks, func(task model.Task) bool { return len(task.Labels) > 0 }) {
		t.options.LeftOut(model.Note{Code: "left-out", Text: "a trace has no place for the samples' labels", Remedy: "write pprof to keep them"})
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

// writeProcesses names processes and threads. A trace has one name for each, so the last stands.
func (t *traceWriter) writeProcesses(tasks []model.Task, now uint64) {
	var processes, threads table[int]
	processNames, threadTasks := map[int]string{}, map[int]model.Task{}
	renamed := int64(0)
	for _, task := range tasks {
		wholeProcess := task.TID == 0 && task.PID != 0 // to Perfetto, thread 0 is the idle task
		if name := task.Process; name != "" || (wholeProcess || task.TID == task.PID) && task.Comm != "" {
			processes.id(task.PID)
			processNames[task.PID] = cmp.Or(name, task.Comm)
		}
		if task.Comm != "" && !wholeProcess {
			threads.id(task.TID)
			if before, known := threadTasks[task.TID]; known && before.Comm != task.Comm {
				renamed++
			}
			threadTasks[task.TID] = task
		}
	}
	if renamed > 0 {
		t.options.LeftOut(model.Note{
			Code: "left-out", Count: renamed,
			Text: fmt.Sprintf("a trace has one name for a thread; earlier names left out: %d", renamed),
		})
	}
	var tree wire.Message
	for _, pid := range processes.values {
		tree = tree.Bytes(treeProcesses, wire.Message{}.Uint(treePID, uint64(pid)).Text(treeCommand, processNames[pid]))
	}
	for _, tid := range threads.values {
		task := threadTasks[tid]
		tree = tree.Bytes(treeThreads, wire.Message{}.Uint(treeTID, uint64(tid)).Text(treeThreadName, task.Comm).Uint(treeThreadPID, uint64(task.PID)))
	}
	t.packets.write(wire.Message{}.Uint(packetTimestamp, now).Uint(packetSequence, plainSequence).Bytes(packetProcessTree, tree))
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
	return p.Timeline.Replay(func(timed model.Tick) error {
		s := sequences[timed.Event]
		if t.samples == 0 {
			t.writeProcesses(p.Tasks, timed.Time)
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
	t.writeProcesses(tasks, step)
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
		context = context[:0].Uint(taskPID, uint64(uint32(task.PID))).Optional(taskTID, uint64(uint32(task.TID)))
		sample = sample[:0].Bytes(sampleTask, context).Uint(sampleStack, s.stack(total.Stack))
		followers = followers[:0]
		for column := range p.Columns {
			weight := total.Value(column)
			if weight < 0 {
				weight = 0
				negative = negative + 1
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
		if err := t.writeSample(s, uint64(i+1)*step, packetStackSample, sample); err != nil {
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
