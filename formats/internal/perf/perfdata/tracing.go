package perfdata

import (
	"strconv"
	"strings"

	"github.com/profsym/profsym/internal/base/binread"
)

// A tracepoint is what is needed of a format file of tracefs.
type tracepoint struct {
	name             string // with its subsystem
	prevPID, nextPID uint64 // offsets of sched_switch's fields in the raw data; 0 in other tracepoints
}

const tracingMagic = "\x17\x08Dtracing"

// readTracingData names the tracepoint events. The layout is that of tools/perf/util/trace-event-info.c.
func (info *Info) readTracingData(c *binread.Cursor) {
	if string(c.Bytes(uint64(len(tracingMagic)))) != tracingMagic {
		c.Fail()
	}
	c.CString()       // version
	c.Skip(1 + 1 + 4) // byte order, size of a long, page size
	for range 2 {     // header_page and header_event
		c.CString()
		c.Skip(c.U64())
	}
	byID := map[uint64]*tracepoint{}
	readFormats := func(subsystem string) {
		for count := c.U32(); count > 0 && !c.Failed(); count-- {
			id, format := parseFormat(subsystem, string(c.Bytes(c.U64())))
			byID[id] = format
		}
	}
	readFormats("ftrace")
	for count := c.U32(); count > 0 && !c.Failed(); count-- {
		const maxSubsystem = 255 // it is a folder's name
		subsystem := c.CString()
		readFormats(string(subsystem[:min(len(subsystem), maxSubsystem)]))
	}
	for _, event := range info.Events {
		if format := byID[event.config]; event.kind == kindTracepoint && format != nil && !c.Failed() {
			event.tracepoint = format
		}
	}
}

func parseFormat(subsystem, format string) (id uint64, _ *tracepoint) {
	between := func(start, end string) string {
		_, rest, _ := strings.Cut(format, start)
		value, _, _ := strings.Cut(rest, end)
		return value
	}
	number := func(start, end string) uint64 {
		value, _ := strconv.ParseUint(between(start, end), 10, 32) // 0 if there is none
		return value
	}
	return number("\nID: ", "\n"), &tracepoint{
		name:    subsystem + ":" + between("name: ", "\n"),
		prevPID: number(" prev_pid;\toffset:", ";"),
		nextPID: number(" next_pid;\toffset:", ";"),
	}
}

// SwitchedThreads returns the threads that a sample of sched:sched_switch stops and starts. They are
// numbered as in the initial PID namespace, which need not be the capture's.
func (r *Record) SwitchedThreads(s *Sample) (prev, next int32, ok bool) {
	format := r.Event.tracepoint
	if format == nil || format.prevPID == 0 || format.nextPID == 0 {
		return 0, 0, false
	}
	c := binread.At(s.raw, format.prevPID, r.big)
	prev = int32(c.U32())
	c.Seek(format.nextPID)
	next = int32(c.U32())
	return prev, next, !c.Failed()
}
