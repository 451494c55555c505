package top

import (
	"math"
	"strconv"
	"strings"
)

// A step is a unit to show and its size in the profile's unit.
type step struct {
	suffix string
	size   float64
}

// unitSteps returns the units in which to show a time or a size, smallest first.
func unitSteps(unit string) (steps []step, known bool) {
	times := func(ns float64) []step {
		return []step{{"ns", 1 / ns}, {"us", 1e3 / ns}, {"ms", 1e6 / ns}, {"s", 1e9 / ns}}
	}
	sizes := func(b float64) []step {
		return []step{{"B", 1 / b}, {"KiB", 0x1p10 / b}, {"MiB", 0x1p20 / b}, {"GiB", 0x1p30 / b}, {"TiB", 0x1p40 / b}}
	}
	switch strings.ToLower(unit) {
	case "nanoseconds", "nanosecond", "ns":
		return times(1), true
	case "microseconds", "microsecond", "us":
		return times(1e3), true
	case "milliseconds", "millisecond", "ms":
		return times(1e6), true
	case "seconds", "second", "s":
		return times(1e9), true
	case "bytes", "byte":
		return sizes(1), true
	case "kilobytes", "kilobyte", "kb":
		return sizes(1 << 10), true
	}
	return []step{{"", 1}, {"M", 1e6}, {"G", 1e9}, {"T", 1e12}}, false
}

// formatAmount shows a value in the largest unit that it fills, to three digits. Counts below a million are exact.
func formatAmount(value int64, unit string) string {
	if value == 0 {
		return "0"
	}
	steps, _ := unitSteps(unit)
	size, best := math.Abs(float64(value)), steps[0]
	for _, s := range steps {
		if size >= s.size {
			best = s
		}
	}
	decimals := 0
	switch scaled := size / best.size; {
	case best == steps[0]:
	case scaled < 9.995:
		decimals = 2
	case scaled < 99.95:
		decimals = 1
	}
	return strconv.FormatFloat(float64(value)/best.size, 'f', decimals, 64) + best.suffix
}
