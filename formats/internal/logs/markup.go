package logs

import (
	"cmp"
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/profsym/profsym/symbol"
)

// This file recognises LLVM's symbolizer markup, as in llvm/docs/SymbolizerMarkupFormat.rst.

// maxMarkupContext bounds the modules, and the segments, that are known between two resets.
const maxMarkupContext = 1 << 14

type markupState struct {
	modules  map[uint64]module
	segments []segment // by address, and without overlaps
}

type segment struct {
	start, end uint64
	module     module
	linkTime   uint64 // of start
}

// parse reads every element of a line. The first one with a code address makes the line a frame.
func (m *markupState) parse(body string) (frame *line) {
	repeats := strings.Contains(body, summaryMark) // a sanitizer's summary has a frame of its first stack
	for {
		before, rest, found := strings.Cut(body, "}}}")
		if !found {
			return frame
		}
		body = rest
		_, element, _ := cutLast(before, "{{{")
		tag, fields, _ := strings.Cut(element, ":")
		switch {
		case tag == "reset":
			*m = markupState{}
		case tag == "module":
			m.addModule(strings.Split(fields, ":"))
		case tag == "mmap":
			m.addSegment(strings.Split(fields, ":"))
		case frame != nil:
		case tag == "bt":
			numeral, where, _ := strings.Cut(fields, ":")
			number, err := strconv.ParseUint(numeral, 10, 24)
			if at, ok := m.locate(where, "ra"); ok && err == nil {
				frame = &line{form: markupFrame, number: int(number), outside: repeats, address: at}
			}
		case tag == "pc":
			if at, ok := m.locate(fields, "pc"); ok {
				frame = &line{form: markupFrame, outside: true, address: at}
			}
		}
	}
}

// addModule reads ID:NAME:elf:BUILD_ID. The name may hold colons.
func (m *markupState) addModule(fields []string) {
	n := len(fields)
	if n < 4 || fields[n-2] != "elf" || len(m.modules) >= maxMarkupContext {
		return
	}
	id, err := strconv.ParseUint(fields[0], 0, 64)
	if err != nil {
		return
	}
	if m.modules == nil {
		m.modules = map[uint64]module{}
	}
	name := strings.Join(fields[1:n-2], ":")
	m.modules[id] = module{path: cmp.Or(name, fields[n-1]), buildID: symbol.ParseBuildID(fields[n-1])}
}

// addSegment reads ADDRESS:SIZE:load:MODULE:FLAGS:LINK_TIME_ADDRESS. It replaces the segments that it overlaps.
func (m *markupState) addSegment(fields []string) {
	if len(fields) < 6 || fields[2] != "load" {
		return
	}
	start, badStart := strconv.ParseUint(fields[0], 0, 64)
	size, badSize := strconv.ParseUint(fields[1], 0, 64)
	id, badID := strconv.ParseUint(fields[3], 0, 64)
	linkTime, badLinkTime := strconv.ParseUint(fields[5], 0, 64)
	if cmp.Or(badStart, badSize, badID, badLinkTime) != nil || start+size <= start {
		return
	}
	first := m.firstEndingAfter(start)
	last := sort.Search(len(m.segments), func(i int) bool { return m.segments[i].start >= start+size })
	if first < last || len(m.segments) < maxMarkupContext {
		m.segments = slices.Replace(m.segments, first, last, segment{start, start + size, m.modules[id], linkTime})
	}
}

func (m *markupState) firstEndingAfter(address uint64) int {
	return sort.Search(len(m.segments), func(i int) bool { return m.segments[i].end > address })
}

// locate reads ADDRESS, ADDRESS:ra or ADDRESS:pc. The result is zero for an address in no segment.
func (m *markupState) locate(fields, defaultKind string) (at address, ok bool) {
	numeral, kind, _ := strings.Cut(fields, ":")
	kind, _, _ = strings.Cut(kind, ":") // later versions may add fields
	kind = cmp.Or(kind, defaultKind)
	value, err := strconv.ParseUint(numeral, 0, 64)
	if err != nil || kind != "ra" && kind != "pc" {
		return address{}, false
	}
	if kind == "ra" {
		value--
	}
	i := m.firstEndingAfter(value)
	if i == len(m.segments) || m.segments[i].start > value {
		return address{}, true
	}
	s := &m.segments[i]
	return address{module: s.module, offset: value - s.start + s.linkTime}, true
}
