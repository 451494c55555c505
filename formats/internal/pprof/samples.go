package pprof

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/formats/internal/wire"
	"github.com/profsym/profsym/internal/base/limit"
	"github.com/profsym/profsym/symbol"
)

// The labels that say who ran.
const (
	pidLabel        = "pid"
	tidLabel        = "tid"
	commLabel       = "comm"
	processLabel    = "process"
	cpuLabel        = "cpu"
	threadCommLabel = "thread_comm" // perf_to_profile's; its comm is then the process's
)

func (r *reader) readSamples() error {
	tasks, err := r.readTasks()
	if err != nil {
		return err
	}
	kept := r.selectTasks()
	r.stacks = make([]model.StackID, len(tasks))
	r.Samples = make([]model.Sample, 0, min(len(tasks), mostReserved))
	var ids, values []uint64
	var stack []model.LocationID
	index := -1
	err = r.each(profileSample, "sample", func(message []byte) error {
		index++
		if !kept[tasks[index]] {
			r.stacks[index] = filteredOut
			return nil
		}
		ids = ids[:0]
		values = values[:0]
		stack = stack[:0]
		in := wire.Walk(message)
		whole := true
		for whole && in.Next() {
			switch in.Number {
			case sampleLocation:
				ids, whole = in.AppendVarints(ids)
			case sampleValue:
				values, whole = in.AppendVarints(values)
			}
		}
		switch {
		case !whole: // readTasks has checked the fields themselves
			return wire.ErrMalformed
		case len(values) != len(r.Columns) || len(values) == 0:
			return fmt.Errorf("it has %d values for %d sample types", len(values), len(r.Columns))
		case len(ids) > limit.StackDepth:
			return fmt.Errorf("it has more than %d frames", limit.StackDepth)
		}
		for _, id := range ids {
			at, known := r.locationIDs.find(id)
			if !known {
				return fmt.Errorf("it refers to location %d, which the profile lacks", id)
			}
			stack = append(stack, model.LocationID(at))
		}
		r.stacks[index] = r.Stacks.Intern(stack)
		totals := r.totals(r.stacks[index], tasks[index])
		for column, value := range values {
			totals[column] += int64(value)
		}
		return nil
	})
	if err == nil {
		r.findJITProcesses()
	}
	return err
}

// totals is Builder.Values, without its map for the first task of each stack, which is mostly the only one.
func (r *reader) totals(stack model.StackID, task model.TaskID) []int64 {
	if int(stack) == len(r.firstSample) {
		r.firstSample = append(r.firstSample, len(r.Samples))
		r.Samples = append(r.Samples, model.Sample{Stack: stack, Task: task, Values: make([]int64, len(r.Columns))})
	}
	if first := &r.Samples[r.firstSample[stack]]; first.Task == task {
		return first.Values
	}
	return r.Values(stack, task)
}

// readTasks returns the task of each sample.
func (r *reader) readTasks() ([]model.TaskID, error) {
	tasks := make([]model.TaskID, 0, len(r.starts[profileSample]))
	byLabels := map[string]model.TaskID{}
	var labels []byte
	err := r.each(profileSample, "sample", func(message []byte) error {
		labels = labels[:0]
		in := wire.Walk(message)
		for in.Next() {
			if in.Number == sampleLabel {
				labels = append(labels, in.Raw()...)
			}
		}
		id, known := byLabels[string(labels)]
		if !known {
			task, err := r.task(labels)
			if err != nil {
				return err
			}
			id = model.TaskID(len(r.Tasks))
			r.Tasks, byLabels[string(labels)] = append(r.Tasks, task), id
		}
		tasks = append(tasks, id)
		return in.Err()
	})
	return tasks, err
}

func (r *reader) task(labels []byte) (model.Task, error) {
	var task model.Task
	threadComm := ""
	for in := wire.Walk(labels); in.Next(); {
		var v record
		if err := v.decode(in.Bytes()); err != nil {
			return task, err
		}
		label := model.Label{Key: r.text(v[labelKey]), Text: r.text(v[labelText]), Number: int64(v[labelNumber]), Unit: r.text(v[labelUnit])}
		id, isNumber := int(label.Number), true
		if label.Text != "" {
			var err error
			id, err = strconv.Atoi(label.Text)
			isNumber = err == nil
		}
		switch {
		case label.Key == pidLabel && isNumber:
			task.PID = id
		case label.Key == tidLabel && isNumber:
			task.TID = id
		case label.Key == commLabel && label.Text != "":
			task.Comm = label.Text
		case label.Key == processLabel && label.Text != "":
			task.Process = label.Text
		case label.Key == threadCommLabel && label.Text != "":
			threadComm = label.Text
		default:
			task.Labels = append(task.Labels, label)
		}
	}
	if threadComm != "" {
		task.Process = cmp.Or(task.Process, task.Comm)
		task.Comm = threadComm
	}
	return task, nil
}

// selectTasks returns, by task, whether the filter selects it.
func (r *reader) selectTasks() []bool {
	filter := r.usableFilter()
	kept := r.filter.SelectProcesses(r.Profile)
	for id := range r.Tasks {
		task := &r.Tasks[id]
		kept[id] = kept[id] && filter.KeepsTask(task.PID, task.TID, task.Comm) && filter.KeepsCPU(cpuOf(task))
	}
	return kept
}

// cpuOf returns the processor that perf_to_profile's label names, or -1.
func cpuOf(task *model.Task) int {
	for _, label := range task.Labels {
		if label.Key == cpuLabel && label.Text == "" {
			return int(label.Number)
		}
	}
	return -1
}

// usableFilter returns the parts of the filter for which the samples have labels, and notes the others.
func (r *reader) usableFilter() model.Filter {
	var usable model.Filter
	for _, task := range r.Tasks {
		if task.PID != 0 {
			usable.PIDs = r.filter.PIDs
		}
		if task.TID != 0 {
			usable.TIDs = r.filter.TIDs
		}
		if task.Comm != "" {
			usable.Comms = r.filter.Comms
		}
		if cpuOf(&task) >= 0 {
			usable.CPUs = r.filter.CPUs
		}
	}
	note := func(ignored bool, flag, why string) {
		if ignored {
			r.Notes = append(r.Notes, model.IgnoredFilter(flag, why))
		}
	}
	note(len(usable.PIDs) < len(r.filter.PIDs), "--pid", "the samples have no pid label")
	note(len(usable.TIDs) < len(r.filter.TIDs), "--tid", "the samples have no tid label")
	note(len(usable.Comms) < len(r.filter.Comms), "--comms", "the samples have no comm label")
	note(len(usable.CPUs) < len(r.filter.CPUs), "--cpu", "the samples have no cpu label")
	note(len(r.filter.Times) > 0, "--time", "the samples of a pprof profile have no times")
	return usable
}

// findJITProcesses gives each mapping of generated code the process whose samples lie in it, if there is just one.
func (r *reader) findJITProcesses() {
	const several = -1
	pids := map[model.MappingID]int{}
	wanted := func(id model.MappingID) bool {
		return id != model.NoMapping && r.Mappings[id].Binary.Kind == symbol.UserJIT && r.Mappings[id].PID == 0 &&
			r.Mappings[id].Binary.Name != jitDumpName
	}
	if !slices.ContainsFunc(r.Mappings, func(m model.Mapping) bool { return m.Binary.Kind == symbol.UserJIT }) {
		return
	}
	for _, sample := range r.Samples {
		pid := r.Tasks[sample.Task].PID
		for _, location := range r.Stacks.At(sample.Stack) {
			if id := r.Locations[location].Mapping; wanted(id) {
				if earlier, seen := pids[id]; seen && earlier != pid {
					pids[id] = several
				} else {
					pids[id] = pid
				}
			}
		}
	}
	for id, pid := range pids {
		r.Mappings[id].PID = max(pid, 0)
	}
}
