package model

import "slices"

// MeasuresCPUTime reports whether a perf event, named without its PMU and modifiers, is a clock or counts cycles.
func MeasuresCPUTime(event string) bool {
	return slices.Contains([]string{"cpu-clock", "task-clock", "cycles", "cpu-cycles", "cpu_cycles", "ref-cycles"}, event)
}
