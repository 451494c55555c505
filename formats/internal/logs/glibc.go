package logs

import (
	"path"
	"strings"
)

// This file recognises the lines of glibc's backtrace_symbols and backtrace_symbols_fd:
//
//	FILE(SYMBOL+0xOFFSET)[0xADDRESS]   from an exported symbol
//	FILE(+0xOFFSET)[0xADDRESS]         a link-time address
//	FILE[0xADDRESS]                    a program that is not position-independent; also FILE() [0xADDRESS]

const pageSize = 4096

type glibcState struct {
	lastLine int // the number in the log of the last frame's line
	depth    int
}

func (g *glibcState) parse(l *line, body string, lineNumber int) bool {
	body, closed := strings.CutSuffix(body, "]")
	place, number, _ := cutLast(body, "[")
	runTime, isHex := parseHex(number)
	const lowestCode = 0x8000
	if !closed || !isHex || runTime < lowestCode {
		return false
	}
	continues := g.lastLine != 0 && lineNumber == g.lastLine+1
	inNoFile := continues && strings.TrimSpace(place) == ""
	if !inNoFile && !parseGlibcPlace(l, place, runTime) {
		return false
	}
	if !continues {
		g.depth = 0
	}
	l.form = glibcFrame
	l.number = g.depth
	g.depth++
	g.lastLine = lineNumber
	return true
}

func parseGlibcPlace(l *line, place string, runTime uint64) bool {
	inside := ""
	if rest, closed := strings.CutSuffix(strings.TrimSuffix(place, " "), ")"); closed {
		open := openingParen(rest)
		if open < 0 {
			return false
		}
		place, inside = rest[:open], rest[open+1:]
	}
	at := address{module: module{path: lastPath(place)}, offset: runTime}
	name, number, _ := cutLast(inside, "+")
	offset, isHex := parseHex(number)
	if number == "0" { // printf's %#tx
		isHex = true
	}
	switch {
	case at.path == "":
		return false
	case inside == "":
	case !isHex, name == "" && (runTime-offset)%pageSize != 0:
		return false
	case name == "":
		at.offset = offset
	case !consistsOf(name, symbolBytes): // the program has demangled it
		l.logName = name
		return true
	default:
		// The page is left out, so that all runs of a program have the same addresses.
		at.base = base{symbol: name, start: pageSize + (runTime-offset)%pageSize}
		at.offset = offset
	}
	at.offset--
	l.address = at
	l.logName = name
	return true
}

// lastPath returns the path that ends s. It may hold spaces if it begins with a folder.
func lastPath(s string) string {
	s = s[strings.LastIndexByte(s, '\t')+1:]
	for _, prefixEnd := range []string{": ", "] ", "| "} {
		if _, after, found := cutLast(s, prefixEnd); found {
			s = after
		}
	}
	start := -1
	for _, folder := range []string{"/", "./", "../"} {
		if strings.HasPrefix(s, folder) {
			start = max(start, 0)
		}
		for _, lead := range []string{" ", ":"} {
			if at := strings.LastIndex(s, lead+folder); at >= 0 {
				start = max(start, at+len(lead))
			}
		}
	}
	if start < 0 {
		start = strings.LastIndexByte(s, ' ') + 1
	}
	if strings.HasSuffix(s, " ") {
		return ""
	}
	return s[start:]
}

// markInterruptions undoes the moving back for a signal's trampoline and for the frame that the signal interrupted.
// Neither made a call, and glibc does not mark them.
func markInterruptions(block []line) {
	var handler, trampoline *line
	for i := range block {
		l := &block[i]
		if l.form != glibcFrame {
			continue
		}
		if l.number >= 2 && handler != nil && l.hasAddress() && isTrampoline(handler, trampoline, l) {
			trampoline.address.offset++
			l.address.offset++
		}
		handler, trampoline = trampoline, l
	}
}

// isTrampoline reports whether a frame is where a signal handler returns to. That is the vdso's sigreturn or
// the C library's __restore_rt, which is aligned and not exported. Other such functions are called from inside the library.
func isTrampoline(callee, frame, caller *line) bool {
	const alignment = 16
	at := frame.address
	if strings.HasPrefix(at.path, "linux-vdso") || strings.HasPrefix(at.path, "linux-gate") {
		return at.symbol == "" || strings.HasSuffix(at.symbol, "sigreturn")
	}
	return inLibc(frame) && at.symbol == "" && (at.offset+1)%alignment == 0 && !inLibc(callee) && !inLibc(caller)
}

func inLibc(l *line) bool {
	name := path.Base(l.address.path)
	return strings.HasPrefix(name, "libc.so") || strings.HasPrefix(name, "libpthread.so")
}
