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

func (r *reader) totalSamples(ctx context.Context, filter model.Filter, c *columns) error {
	p := r.profile
	layout := r.layOut(c)
	r.setSpan()
	if r.log.last == 0 {
		r.ignoreFilter(len(filter.Times) > 0, "--time", "the samples have no times")
		filter.Times = nil
	}
	filter.SetSpan(r.log.first, r.log.last)
	tasks := r.selectTasks(filter, r.log.threads, "the samples")
	p.Timeline = &model.Timeline{}
	seen := 0
	err := r.log.replay(func(s sample) error {
		seen++
		if seen%(1<<16) == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		task, t := tasks.at(s.thread, s.time), &layout.targets[s.measure]
		if task == undefined || !filter.KeepsTime(s.time) {
			return nil
		}
		values := p.Values(s.stack, task)
		for _, column := range t.counts {
			values[column]++
		}
		for _, column := range t.weights {
			values[column] += int64(s.weight)
		}
		t.addWeight(s.weight)
		if t.event != undefined {
			p.Timeline.Append(model.TimedSample{Time: s.time, Stack: s.stack, Task: task, CPU: int(s.cpu), Event: int(t.event), Period: s.weight})
		}
		return nil
	})
	layout.finish()
	return err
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
	if len(p.CountColumns) == 0 && len(r.log.measures) > 0 {
		p.CountColumns = []int{p.DefaultColumn}
	}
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
