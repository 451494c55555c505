package logs

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/profsym/profsym/internal/base/text"
	"github.com/profsym/profsym/symbol"
)

// This file prints a sanitizer's lines as its runtime would have, had it had a symbolizer.

// maxReportFrames bounds the frames that are kept for a summary.
const maxReportFrames = 1 << 10

// A report is the state of the sanitizer's report that is being printed.
type report struct {
	next, shift int       // the number that continues the stack, and how many inlined frames it has gained
	function    string    // the last one printed
	frames      []located // those since the last summary, which chooses among them
}

func (p *printer) sanitizerFrame(l located, last bool) {
	if l.number == 0 || l.number != p.next {
		p.shift = 0
		p.function = ""
	}
	p.next = l.number + 1
	if len(p.frames) == maxReportFrames {
		p.frames = p.frames[:0]
	}
	p.frames = append(p.frames, l)
	if last && p.hides(l) {
		return
	}
	if len(l.frames) == 0 {
		p.function = ""
		if p.shift == 0 {
			p.write(l.text)
		} else {
			p.write(l.before, "#", strconv.Itoa(l.number+p.shift), l.rest, l.after)
		}
		return
	}
	before := l.before
	for i := range l.frames {
		if i > 0 {
			p.shift++
			if endOf(l.after) == "" {
				p.write(p.newline)
			}
			before = strings.TrimPrefix(before, byteOrderMark)
		}
		p.write(before, "#", strconv.Itoa(l.number+p.shift), " ")
		p.function = p.runtimeName(&l, i)
		where := position(&l.frames[i])
		if l.form == threadFrame {
			p.write(cmp.Or(p.function, null), " ", cmp.Or(where, null), " ", l.placeOf(i))
		} else {
			p.write(l.pc, " ", in(p.function), " ", cmp.Or(where, l.placeOf(i)))
		}
		p.write(l.after)
	}
}

// hides reports whether ThreadSanitizer leaves out a stack's last frame once it has names: what called main or started a thread.
func (p *printer) hides(l located) bool {
	if l.form != threadFrame || l.number == 0 || !l.hasAddress() || len(l.frames) > 1 {
		return false
	}
	starters := []string{"__tsan_thread_start_func", "__do_global_ctors_aux", "__libc_csu_init"}
	return p.function == "main" || len(l.frames) == 1 && slices.Contains(starters, l.frames[0].LinkageName)
}

// placeOf returns the module and offset of one of the line's frames. The runtime gives only the first a build ID.
func (l *located) placeOf(frame int) string {
	if frame > 0 {
		return l.place
	}
	return l.place + l.id
}

func (p *printer) summary(l located) {
	report := p.frames
	p.frames = p.frames[:0]
	p.next = 0
	if len(l.frames) == 0 {
		p.write(l.text)
		return
	}
	chosen, frame := culprit(l, report)
	p.write(l.before, cmp.Or(position(&chosen.frames[frame]), chosen.placeOf(frame)))
	after := l.after
	if function := p.runtimeName(&chosen, frame); function != "" {
		p.write(" ", in(function))
		after = strings.TrimPrefix(after, " ") // it stood before the missing function
	}
	p.write(after)
}

// culprit returns the frame that a summary names: the first of its stack outside the runtime and the C++ library.
func culprit(summary located, report []located) (located, int) {
	candidates := []located{summary}
	at := slices.IndexFunc(report, func(l located) bool {
		return l.address.offset == summary.address.offset && path.Base(l.address.path) == path.Base(summary.address.path)
	})
	if at >= 0 {
		for at++; at < len(report) && report[at].number == report[at-1].number+1 && len(report[at].frames) > 0; at++ {
			candidates = append(candidates, report[at])
		}
	}
	for _, l := range candidates {
		for i := range l.frames {
			if !isInternal(l.address.path, l.frames[i].File) {
				return l, i
			}
		}
	}
	return summary, 0
}

func isInternal(module, file string) bool {
	folders := []string{"/compiler-rt/lib/", "/libsanitizer/", "/include/c++/", "/include/g++", `\compiler-rt\lib\`}
	return strings.Contains(module, "clang_rt.") || slices.ContainsFunc(folders, func(f string) bool { return strings.Contains(file, f) })
}

func in(function string) string {
	if function == "" {
		return ""
	}
	return "in " + function
}

func position(frame *symbol.Frame) string {
	file := frame.File
	if file == "" && frame.StartLine == 0 { // the symbol table's
		file = frame.StartFile
	}
	where := text.Printable(strings.TrimPrefix(file, "./"))
	if where != "" && frame.Line > 0 {
		where += ":" + strconv.Itoa(frame.Line)
		if frame.Column > 0 {
			where += ":" + strconv.Itoa(frame.Column)
		}
	}
	return where
}

// runtimeName returns the function of one of the line's frames, without the prefix of the runtime's interceptors.
func (p *printer) runtimeName(l *located, frame int) string {
	return strings.TrimPrefix(strings.TrimPrefix(p.name(l, frame), "___interceptor_"), "__interceptor_")
}
