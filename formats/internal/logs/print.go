package logs

import (
	"bufio"
	"cmp"
	"io"
	"strconv"
	"strings"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/internal/base/text"
	"github.com/profsym/profsym/internal/demangle"
	"github.com/profsym/profsym/symbol"
)

const (
	annotationMark = "    at "
	// maxRemembered bounds the names, and the answers, that are kept in a log of any length.
	maxRemembered = 1 << 16
)

// A printer prints a log with its symbols.
type printer struct {
	out     *bufio.Writer
	options model.WriteOptions
	names   map[string]string // demangled
	newline string            // as the last frame's line ended

	report
}

// A located line has the frames that were found for it, or none.
type located struct {
	line
	frames []symbol.Frame
}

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
	mistaken := false // the last frame that looked like a signal's trampoline is none
	for i := range lines {
		l := located{line: lines[i]}
		if l.trampoline {
			mistaken = isOrdinaryCode(find(&lines[i]))
		}
		if l.noCall && mistaken {
			l.line = *lines[i].movedBack()
		}
		if (l.hasAddress() || l.logFile != "") && !l.annotated {
			l.frames = find(&l.line)
		}
		if !symbol.HasLines(l.frames) && (!symbol.HasName(l.frames) || l.given.LinkageName != "") {
			l.frames = nil
		} else if p.options.NoInline {
			l.frames = l.frames[len(l.frames)-1:]
		}
		p.newline = cmp.Or(endOf(l.text), p.newline)
		switch {
		case l.form == summary:
			p.summary(l)
		case l.isRewritten():
			continued := i+1 < len(lines) && lines[i+1].inStack() && lines[i+1].number == l.number+1
			p.sanitizerFrame(l, !continued)
		default:
			p.annotate(&l)
		}
	}
	return p.plain(nil)
}

// annotate prints a line as it is, and then one line for each of its frames.
func (p *printer) annotate(l *located) {
	p.write(l.text)
	ended := endOf(l.text) != ""
	for i := range l.frames {
		frame := &l.frames[i]
		if !ended {
			p.write(p.newline)
		}
		p.write(annotationMark, cmp.Or(p.name(l, i), "??"))
		if frame.File != "" {
			p.write(" ", text.Printable(strings.TrimPrefix(frame.File, "./")), ":", strconv.Itoa(frame.Line))
		}
		if i < len(l.frames)-1 {
			p.write(" (inlined)")
		}
		if ended {
			p.write(p.newline)
		}
	}
}

// name returns the function of one of the line's frames. It is demangled as LLVM does, unless the user chose a style.
func (p *printer) name(l *located, frame int) string {
	linkage := l.frames[frame].LinkageName
	if linkage == "" && frame == len(l.frames)-1 {
		return l.given.LinkageName
	}
	name, known := p.names[linkage]
	if !known {
		style := symbol.DemangleLLVM
		if demangle.IsInAndroidLinker(linkage) { // which LLVM leaves alone
			style = symbol.DemangleFull
		}
		name = text.Printable(symbol.Demangle(linkage, cmp.Or(p.options.Demangle, style)))
		if len(p.names) == maxRemembered {
			clear(p.names)
		}
		p.names[linkage] = name
	}
	return name
}
