package perfetto

import (
	"context"
	"time"

	"github.com/profsym/profsym/formats/internal/model"
)

// total filters the samples and adds them up, once the whole trace has told its threads' names and its span.
func (r *reader) total(ctx context.Context, filter model.Filter) error {
	var columns columns
	if len(r.log.measures) > 0 {
		if err := r.totalSamples(ctx, filter, &columns); err != nil {
			return err
		}
	}
	if len(r.heaps.dumpers.values) > 0 {
		r.totalHeaps(filter, &columns)
	}
	if len(r.profile.Columns) == 0 {
		r.profile.Columns = []model.ValueType{samplesColumn()}
		if len(r.profile.Locations) == 0 {
			r.profile.Notes = append(r.profile.Notes, model.Note{
				Code: "no-stacks", Text: "the trace holds no call stacks",
				Remedy: "record with the linux.perf data source and callstack_sampling, or with android.heapprofd",
			})
		}
	}
	return nil
}

func samplesColumn() model.ValueType { return model.ValueType{Name: "samples", Unit: "count"} }

// columns numbers a profile's columns.
type columns = table[model.ValueType]

// A target is a measure in the terms of the finished profile. A part that does not apply is undefined.
type target struct{ event, samples, eventSamples, weight int32 }

// targets lays out the events and columns that have samples.
func (r *reader) targets(c *columns) []target {
	targets := make([]target, len(r.measures.values))
	var events table[string]
	count, counted := samplesColumn(), false
	for i, m := range r.measures.values {
		if r.log.measures[int32(i)] && m.column != undefined && r.columns.values[m.column].Name == count.Name {
			count = r.columns.values[m.column] // the trace gives each stack's count as a weight
			counted = true
		}
	}
	samples := c.id(count)
	for i, m := range r.measures.values {
		targets[i] = target{undefined, undefined, undefined, undefined}
		if !r.log.measures[int32(i)] {
			continue
		}
		if m.event != undefined {
			targets[i].event = events.id(r.events.values[m.event])
			targets[i].samples = samples
		}
		if m.column != undefined {
			targets[i].weight = c.id(r.columns.values[m.column])
		}
	}
	r.profile.Events = events.values
	r.profile.CountColumns = []int{int(samples)}
	for i, m := range r.measures.values {
		t := &targets[i]
		if t.event == undefined {
			continue
		}
		event := events.values[t.event]
		if len(events.values) > 1 {
			t.eventSamples = c.id(model.ValueType{Name: event + "_sample", Unit: "count"})
		}
		ownWeight := m.column != undefined && r.columns.values[m.column].Name == event // as StackSample has it
		if counted && ownWeight {
			t.samples = undefined
		}
		switch { // a sum of unlike events, or a count of unequal samples, is a poor default
		case t.event != 0:
		case ownWeight:
			r.profile.DefaultColumn = int(t.weight)
		case t.eventSamples != undefined:
			r.profile.DefaultColumn = int(t.eventSamples)
		}
	}
	r.profile.Columns = c.values
	return targets
}

func (r *reader) totalSamples(ctx context.Context, filter model.Filter, c *columns) error {
	p := r.profile
	targets := r.targets(c)
	r.setSpan()
	if r.log.last == 0 {
		r.ignoreFilter(len(filter.Times) > 0, "--time", "the samples have no times")
		filter.Times = nil
	}
	filter.SetSpan(r.log.first, r.log.last)
	tasks := r.selectTasks(filter, r.log.threads, "the samples")
	p.Timeline = &model.Timeline{}
	seen := 0
	return r.log.replay(func(s sample) error {
		seen++
		if seen%(1<<16) == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		task, t := tasks.at(s.thread, s.time), targets[s.measure]
		if task == undefined || !filter.KeepsTime(s.time) {
			return nil
		}
		values := p.Values(s.stack, task)
		if t.samples != undefined {
			values[t.samples]++
		}
		if t.eventSamples != undefined {
			values[t.eventSamples]++
		}
		if t.weight != undefined {
			values[t.weight] += int64(s.weight)
		}
		if t.event != undefined {
			p.Timeline.Append(model.Tick{Time: s.time, Stack: s.stack, Task: task, CPU: int(s.cpu), Event: int(t.event), Period: s.weight})
		}
		return nil
	})
}

func (r *reader) setSpan() {
	r.profile.Duration = time.Duration(r.log.last - r.log.first)
	for _, m := range r.machines {
		if wall := m.clocks.byID[realTimeClock]; wall != nil && m.env == 0 {
			r.profile.Start = time.Unix(0, int64(r.log.first-wall.offset)).UTC()
			r.profile.Envs[0].Start = r.profile.Start
		}
	}
}

func (r *reader) totalHeaps(filter model.Filter, c *columns) {
	p := r.profile
	threads := map[int32]bool{}
	var hasART, hasNative bool
	for _, key := range r.heaps.keys.values {
		threads[key.thread] = true
		if r.threads.values[key.thread].heap == artHeap {
			hasART = true
		} else {
			hasNative = true
		}
	}
	kinds := heapColumns()
	switch {
	case hasART && hasNative:
		p.Notes = append(p.Notes, model.Note{
			Code: "no-frees", Text: "the heap " + artHeap + " records no frees, so it counts in no in-use value",
			Remedy: "pass --sample-type alloc_space to see it",
		})
	case hasART:
		kinds = kinds[:allocationColumns]
	}
	var at []int32
	for _, column := range kinds {
		at = append(at, c.id(column))
	}
	if len(p.Columns) == 0 {
		p.DefaultColumn = int(at[len(at)-1])
	}
	p.Columns = c.values
	p.CountColumns = append(p.CountColumns, int(at[0]))
	r.ignoreFilter(len(filter.Times) > 0, "--time", "heap dumps hold totals since the recording began")
	tasks := r.selectTasks(filter, threads, "the heap dumps")
	for i, key := range r.heaps.keys.values {
		if task := tasks.at(key.thread, endOfTime); task != undefined {
			values := p.Values(key.stack, task)
			for j, column := range at {
				values[column] += r.heaps.values[i][j]
			}
		}
	}
}

// A taskSelector gives samples their tasks. They must come in the order of time.
type taskSelector struct {
	reader  *reader
	filter  model.Filter
	current []selectedTask // by thread
}

type selectedTask struct {
	id    model.TaskID // undefined if the filter leaves it out
	until uint64
}

// selectTasks returns a selector for these threads. A part of the filter that none of them could answer is not applied.
func (r *reader) selectTasks(filter model.Filter, threads map[int32]bool, what string) *taskSelector {
	var hasPID, hasTID, hasComm bool
	for id := range threads {
		task, _ := r.threads.values[id].task(endOfTime, false)
		hasPID = hasPID || task.PID != 0
		hasTID = hasTID || task.TID != 0
		hasComm = hasComm || task.Comm != ""
	}
	if r.ignoreFilter(len(filter.PIDs) > 0 && !hasPID, "--pid", what+" name no process") {
		filter.PIDs = nil
	}
	if r.ignoreFilter(len(filter.TIDs) > 0 && !hasTID, "--tid", what+" name no thread") {
		filter.TIDs = nil
	}
	if r.ignoreFilter(len(filter.Comms) > 0 && !hasComm, "--comms", "the trace has no thread names for "+what) {
		filter.Comms = nil
	}
	return &taskSelector{reader: r, filter: filter, current: make([]selectedTask, len(r.threads.values))}
}

// at returns the task of a thread at a time, or undefined.
func (s *taskSelector) at(thread int32, time uint64) model.TaskID {
	current := &s.current[thread]
	if time >= current.until && current.until != endOfTime {
		task, until := s.reader.threads.values[thread].task(time, len(s.reader.machines) > 1)
		*current = selectedTask{undefined, until}
		if s.filter.KeepsTask(task.PID, task.TID, task.Comm) {
			current.id = s.reader.profile.Task(task)
		}
	}
	return current.id
}

func (r *reader) ignoreFilter(ignored bool, flag, why string) bool {
	if ignored {
		r.profile.Notes = append(r.profile.Notes, model.IgnoredFilter(flag, why))
	}
	return ignored
}
