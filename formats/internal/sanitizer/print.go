package sanitizer

import (
	"bufio"
	"cmp"
	"io"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/internal/base/text"
	"github.com/profsym/profsym/symbol"
)

// A printer prints blocks as the runtime would have, had it had a symbolizer.
type printer struct {
	out     *bufio.Writer
	options model.WriteOptions
	names   map[string]string

	next, shift int    // the number that continues the stack, and how many inlined frames it has gained
	function    string // the last one printed
	newline     string
	report      []located // the frames since the last summary, which chooses among them
}

// A located line has the frames that were found for it, or none.
type located struct {
	line
	frames []symbol.Frame
}

// Bounds on what is remembered in a log of any length.
const (
	maxReportFrames = 1 << 10
	maxRemembered   = 1 << 16
)

func newPrinter(w io.Writer, options model.WriteOptions) *printer {
	return &printer{out: bufio.NewWriterSize(w, chunkSize), options: options, names: map[string]string{}, newline: "\n"}
}

func (p *printer) plain(data []byte) error {
	_, err := p.out.Write(data)
	return err
}

func (p *printer) write(parts ...string) {
	for _, part := range parts {
		_, _ = p.out.WriteString(part) // the writer keeps its first error
	}
}

func (p *printer) block(lines []line, find func(*line) []symbol.Frame) error {
	for i := range lines {
		l := located{line: lines[i]}
		if l.open() {
			l.frames = find(&lines[i])
		}
		if !symbol.HasLines(l.frames) && (!symbol.HasName(l.frames) || l.given.LinkageName != "") {
			l.frames = nil
		} else if p.options.NoInline {
			l.frames = l.frames[len(l.frames)-1:]
		}
		if strings.HasSuffix(l.text, "\r\n") {
			p.newline = "\r\n"
		} else if strings.HasSuffix(l.text, "\n") {
			p.newline = "\n"
		}
		switch l.form {
		case otherText:
			p.write(l.text)
		case summary:
			p.summary(l)
		default:
			p.frame(l, i+1 == len(lines) || !lines[i+1].isFrame() || lines[i+1].number != l.number+1)
		}
	}
	return p.plain(nil)
}

func (p *printer) frame(l located, last bool) {
	if l.number == 0 || l.number != p.next {
		p.shift, p.function = 0, ""
	}
	if p.next = l.number + 1; len(p.report) == maxReportFrames {
		p.report = p.report[:0]
	}
	p.report = append(p.report, l)
	if last && p.hides(l) {
		return
	}
	if len(l.frames) == 0 {
		if p.function = ""; p.shift == 0 {
			p.write(l.text)
		} else {
			p.write(l.before, "#", strconv.Itoa(l.number+p.shift), l.rest, l.after)
		}
		return
	}
	before := l.before
	for i := range l.frames {
		if i > 0 {
			if p.shift++; !strings.HasSuffix(l.after, "\n") {
				p.write(p.newline)
			}
			before = strings.TrimPrefix(before, "\ufeff")
		}
		p.write(before, "#", strconv.Itoa(l.number+p.shift), " ")
		p.function = p.name(&l, i)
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
	if l.form != threadFrame || l.number == 0 || !l.open() || len(l.frames) > 1 {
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
	report := p.report
	p.report, p.next = p.report[:0], 0
	if len(l.frames) == 0 {
		p.write(l.text)
		return
	}
	chosen, frame := culprit(l, report)
	p.write(l.before, cmp.Or(position(&chosen.frames[frame]), chosen.placeOf(frame)))
	after := l.after
	if function := p.name(&chosen, frame); function != "" {
		p.write(" ", in(function))
		after = strings.TrimPrefix(after, " ") // it stood before the missing function
	}
	p.write(after)
}

// culprit returns the frame that a summary names: the first of its stack outside the runtime and the C++ library.
func culprit(summary located, report []located) (located, int) {
	candidates := []located{summary}
	if at := slices.IndexFunc(report, func(l located) bool {
		return l.address.offset == summary.address.offset && path.Base(l.address.path) == path.Base(summary.address.path)
	}); at >= 0 {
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
	folders := []string{"/compiler-rt/lib/", "/libsanitizer/", "/include/c++/", "/include/g++"}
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
		if where += ":" + strconv.Itoa(frame.Line); frame.Column > 0 {
			where += ":" + strconv.Itoa(frame.Column)
		}
	}
	return where
}

// name returns the function of one of the line's frames.
func (p *printer) name(l *located, frame int) string {
	linkage := l.frames[frame].LinkageName
	if linkage == "" && frame == len(l.frames)-1 {
		return l.given.LinkageName
	}
	name, known := p.names[linkage]
	if !known {
		name = p.demangle(linkage)
		name = text.Printable(strings.TrimPrefix(strings.TrimPrefix(name, "___interceptor_"), "__interceptor_"))
		if len(p.names) == maxRemembered {
			clear(p.names)
		}
		p.names[linkage] = name
	}
	return name
}

// demangle spells a name as LLVM does, unless the user chose a style.
func (p *printer) demangle(linkage string) string {
	return symbol.Demangle(linkage, cmp.Or(p.options.Demangle, symbol.DemangleLLVM))
}
