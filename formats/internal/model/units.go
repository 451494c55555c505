package model

import "strings"

// A UnitStep is a unit in which to show values, and its size in the unit of their column.
type UnitStep struct {
	Suffix string
	Size   float64
}

// UnitSteps returns the steps for a column's unit, smallest first. What is neither a time nor
// a size is a count, whose first step has no suffix.
func UnitSteps(unit string) []UnitStep {
	times := func(ns float64) []UnitStep {
		return []UnitStep{{"ns", 1 / ns}, {"us", 1e3 / ns}, {"ms", 1e6 / ns}, {"s", 1e9 / ns}}
	}
	sizes := func(b float64) []UnitStep {
		return []UnitStep{{"B", 1 / b}, {"KiB", 0x1p10 / b}, {"MiB", 0x1p20 / b}, {"GiB", 0x1p30 / b}, {"TiB", 0x1p40 / b}}
	}
	switch strings.ToLower(unit) {
	case "nanoseconds", "nanosecond", "ns":
		return times(1)
	case "microseconds", "microsecond", "us":
		return times(1e3)
	case "milliseconds", "millisecond", "ms":
		return times(1e6)
	case "seconds", "second", "s":
		return times(1e9)
	case "bytes", "byte":
		return sizes(1)
	case "kilobytes", "kilobyte", "kb":
		return sizes(1 << 10)
	}
	return []UnitStep{{"", 1}, {"M", 1e6}, {"G", 1e9}, {"T", 1e12}}
}
