package perfdata

import (
	"fmt"
	"strconv"
	"strings"
)

// Name returns the event's name as the file gives it, or else as perf would spell it.
func (e *Event) Name() string {
	switch {
	case e.name != "":
		return e.name
	case e.tracepoint != nil:
		return e.tracepoint.name
	}
	return genericName(e.kind, e.config)
}

func genericName(kind uint32, config uint64) string {
	hardware := [...]string{
		"cycles", "instructions", "cache-references", "cache-misses", "branches", "branch-misses",
		"bus-cycles", "stalled-cycles-frontend", "stalled-cycles-backend", "ref-cycles",
	}
	software := [...]string{
		"cpu-clock", "task-clock", "page-faults", "context-switches", "cpu-migrations", "minor-faults",
		"major-faults", "alignment-faults", "emulation-faults", "dummy", "bpf-output", "cgroup-switches",
	}
	switch {
	case kind == kindHardware && config < uint64(len(hardware)):
		return hardware[config]
	case kind == kindSoftware && config < uint64(len(software)):
		return software[config]
	case kind == kindTracepoint:
		return fmt.Sprintf("tracepoint-%d", config)
	}
	return fmt.Sprintf("event-%d-%#x", kind, config)
}

// BareName returns the name without PMU, terms and modifiers: "cycles" for cycles:u,
// cycles/period=1000/ and cpu_core/cycles/P.
func (e *Event) BareName() string {
	if e.name == "" && e.extendedType() != 0 {
		return genericName(e.kind, uint64(uint32(e.config)))
	}
	prefix, rest, hasTerms := strings.Cut(e.Name(), "/")
	terms, _, _ := strings.Cut(rest, "/")
	first, _, _ := strings.Cut(terms, ",")
	switch {
	case !hasTerms, terms == "", e.kind == kindSoftware, e.kind == kindTracepoint:
		return e.withoutModifiers(prefix)
	case !strings.Contains(first, "=") && prefix != genericName(e.kind, e.config):
		return e.withoutModifiers(first)
	case isCorePMU(prefix):
		return terms // a raw event, such as event=0x3c,umask=0
	}
	return prefix
}

func (e *Event) withoutModifiers(name string) string {
	const modifiers = "ukhIGHpPSDWebRX" // from perf-list(1)
	colon := strings.LastIndexByte(name, ':')
	endsSubsystem := e.kind == kindTracepoint && colon == strings.IndexByte(name, ':')
	if colon <= 0 || endsSubsystem || strings.Trim(name[colon+1:], modifiers) != "" {
		return name
	}
	return name[:colon]
}

func (e *Event) namesSchedSwitch() bool {
	const name = "sched:sched_switch"
	return e.tracepoint != nil && e.tracepoint.name == name || strings.HasPrefix(e.name, name) && e.BareName() == name
}

// isCorePMU reports whether a PMU counts the events of a processor's cores, or of one kind of them.
func isCorePMU(name string) bool {
	return name == "cpu" || strings.HasPrefix(name, "cpu_") || strings.HasPrefix(name, "armv") || strings.HasPrefix(name, "apple_")
}

// extendedType returns the PMU that a generic event names in its config (PERF_PMU_TYPE_SHIFT), or 0.
func (e *Event) extendedType() uint64 {
	if e.kind != kindHardware && e.kind != kindCache {
		return 0
	}
	return e.config >> 32
}

// CorePMU identifies the kind of core that the event was opened on. It is empty if the event does not say.
func (e *Event) CorePMU() string {
	if prefix, _, hasTerms := strings.Cut(e.name, "/"); hasTerms && isCorePMU(prefix) {
		return prefix
	}
	if pmu := e.extendedType(); pmu != 0 {
		return strconv.FormatUint(pmu, 10)
	}
	return ""
}

// Exclusions returns the privilege levels that the event does not count, as bits.
func (e *Event) Exclusions() uint64 { return e.flags & flagExclusions }
