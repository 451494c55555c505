package model

import (
	"cmp"
	"slices"
)

// longestComm is what Linux keeps of a command's name: TASK_COMM_LEN less its NUL.
const longestComm = 15

// ProcessNames returns the name of each task's process. Where the input has none, the process's main thread
// names it, or else its first thread.
func ProcessNames(tasks []Task) []string {
	byPID := map[int]string{}
	for _, t := range tasks {
		if t.PID != 0 && t.Comm != "" && (t.TID == t.PID || byPID[t.PID] == "") {
			byPID[t.PID] = t.Comm
		}
	}
	names := make([]string, len(tasks))
	for id, t := range tasks {
		if t.TID == t.PID { // its name changes with each exec
			names[id] = cmp.Or(t.Process, t.Comm, byPID[t.PID])
		} else {
			names[id] = cmp.Or(t.Process, byPID[t.PID], t.Comm)
		}
	}
	return names
}

// KeepsProcess reports whether the filter selects a process of this name, which may be a path.
func (f *Filter) KeepsProcess(name string) bool {
	return len(f.Processes) == 0 || slices.ContainsFunc(f.Processes, func(wanted string) bool {
		return wanted == name || wanted == BaseName(name) || len(wanted) > longestComm && wanted[:longestComm] == name
	})
}

// SelectProcesses returns, by task, whether the filter selects its process. If the filter asks for names
// and no task has one, it selects all and adds a note to the profile.
func (f *Filter) SelectProcesses(p *Profile) []bool {
	kept := slices.Repeat([]bool{true}, len(p.Tasks))
	if len(f.Processes) == 0 {
		return kept
	}
	names := ProcessNames(p.Tasks)
	if len(names) > 0 && cmp.Or(names...) == "" {
		p.Notes = append(p.Notes, IgnoredFilter("--process", "the samples do not name their processes"))
		return kept
	}
	for id, name := range names {
		kept[id] = f.KeepsProcess(name)
	}
	return kept
}

// Keep removes the samples that keeps does not select, also from the timeline.
// It changes neither in place, so it is safe on a copy of a Profile.
func (p *Profile) Keep(keeps func(StackID, TaskID) bool) {
	p.Samples = slices.DeleteFunc(slices.Clone(p.Samples), func(s Sample) bool { return !keeps(s.Stack, s.Task) })
	if p.Timeline != nil {
		timeline := *p.Timeline
		timeline.filters = append(slices.Clip(timeline.filters), keeps)
		p.Timeline = &timeline
	}
}
