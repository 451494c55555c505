package perfetto

import "strings"

// offCPUEvent is the event of perf record --off-cpu, whose periods are the time that a thread waited.
const offCPUEvent = "offcpu-time"

// A perfEvent is the parts of an event's name, as in cpu-clock:u or cpu_core/cycles/P.
type perfEvent struct{ pmu, name, modifiers string }

func parseEvent(text string) perfEvent {
	prefix, rest, hasTerms := strings.Cut(text, "/")
	terms, modifiers, _ := strings.Cut(rest, "/")
	first, _, _ := strings.Cut(terms, ",")
	e := perfEvent{name: prefix, modifiers: modifiers}
	if hasTerms && first != "" && !strings.Contains(first, "=") && !isClock(prefix) {
		e.pmu = prefix
		e.name = first
	}
	const modifierLetters = "ukhIGHpPSDWebRX" // from perf-list(1)
	if colon := strings.LastIndexByte(e.name, ':'); colon > 0 && strings.Trim(e.name[colon+1:], modifierLetters) == "" {
		e.modifiers += e.name[colon+1:]
		e.name = e.name[:colon]
	}
	return e
}

func isClock(event string) bool { return event == "cpu-clock" || event == "task-clock" }

func isSwitch(event string) bool {
	return event == "sched:sched_switch" || event == "context-switches" || event == "cs"
}
