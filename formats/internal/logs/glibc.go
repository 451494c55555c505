package logs

import (
	"path"
	"strings"

	"github.com/profsym/profsym/symbol"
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

func (g *glibcState) parse(body string, lineNumber int) *line {
	body, closed := strings.CutSuffix(body, "]")
	where, number, _ := cutLast(body, "[")
	runTime, isHex := parseHex(number)
	const lowestCode = 0x8000
	if !closed || !isHex || runTime < lowestCode {
		return nil
	}
	continues := g.lastLine != 0 && lineNumber == g.lastLine+1
	l := parseGlibcPlace(where, runTime)
	if continues && strings.TrimSpace(where) == "" { // code in no file
		l = &line{}
	}
	if l == nil {
		return nil
	}
	if !continues {
		g.depth = 0
	}
	l.form = glibcFrame
	l.number = g.depth
	g.depth++
	g.lastLine = lineNumber
	return l
}

// parseGlibcPlace reads what stands before the run-time address, or returns nil.
func parseGlibcPlace(where string, runTime uint64) *line {
	inside := ""
	if rest, closed := strings.CutSuffix(strings.TrimSuffix(where, " "), ")"); closed {
		open := openingParen(rest)
		if open < 0 {
			return nil
		}
		where, inside = rest[:open], rest[open+1:]
	}
	at := address{module: module{path: lastPath(where)}, offset: runTime}
	name, number, _ := cutLast(inside, "+")
	offset, isHex := parseHex(number)
	if number == "0" { // printf's %#tx
		isHex = true
	}
	switch {
	case at.path == "":
		return nil
	case inside == "":
	case !isHex, name == "" && (runTime-offset)%pageSize != 0:
		return nil
	case name == "":
		at.offset = offset
	case !consistsOf(name, symbolBytes): // the program has demangled it
		return &line{logName: name}
	default:
		// The page is left out, so that all runs of a program have the same addresses.
		at.base = base{symbol: name, start: pageSize + (runTime-offset)%pageSize}
		at.offset = offset
	}
	at.offset--
	return &line{address: at, logName: name, mayRestore: at.symbol == "" && isPlaceOfRestorer(runTime)}
}

// lastPath returns the path that ends s. It may hold spaces if it begins with a folder.
func lastPath(s string) string {
	if strings.HasSuffix(s, " ") {
		return ""
	}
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
	return s[start:]
}

// markInterruptions undoes the moving back for a signal's trampoline and for the frame that the signal interrupted.
// Neither made a call, and glibc does not mark them.
func markInterruptions(block []line) {
	var frames []*line
	for i := range block {
		if block[i].form == glibcFrame {
			frames = append(frames, &block[i])
		}
	}
	for i := 1; i < len(frames); i++ {
		trampoline, interrupted := frames[i-1], frames[i]
		followsLibc := trampoline.number > 0 && i > 1 && inLibc(frames[i-2]) // a handler is the program's, or is left out
		if interrupted.number == 0 || followsLibc || !isTrampoline(trampoline) {
			continue
		}
		// What called main or a thread's function may look the same.
		isLast := i+1 == len(frames) || frames[i+1].number == 0
		if inLibc(interrupted) && (isLast || interrupted.address.symbol == "__libc_start_main") {
			continue
		}
		trampoline.trampoline = true
		trampoline.noCall = true
		interrupted.noCall = true
		trampoline.address.offset++
		if interrupted.hasAddress() {
			interrupted.address.offset++
		}
	}
}

// isTrampoline reports whether a frame may be where a signal handler returns to. That is the vdso's sigreturn or
// the C library's __restore_rt, which is aligned and not exported.
func isTrampoline(frame *line) bool {
	at := frame.address
	if strings.HasPrefix(at.path, "linux-vdso") || strings.HasPrefix(at.path, "linux-gate") {
		return at.symbol == "" || strings.HasSuffix(at.symbol, "sigreturn")
	}
	return inLibc(frame) && frame.mayRestore
}

// isPlaceOfRestorer reports whether a run-time address is aligned, and where x86-64 or a 32-bit system loads libraries.
// Other systems return through the vdso, and on arm64 every fourth return address is aligned.
func isPlaceOfRestorer(runTime uint64) bool {
	const alignment = 16
	return runTime%alignment == 0 && (runTime < 1<<32 || 1<<44 <= runTime && runTime < 1<<47)
}

// isOrdinaryCode reports whether symbols show that a frame is no trampoline. One in sixteen of the C library's callbacks looks like one.
func isOrdinaryCode(frames []symbol.Frame) bool {
	if len(frames) == 0 {
		return false
	}
	name := frames[len(frames)-1].LinkageName
	return name != "" && !strings.Contains(name, "restore") && !strings.Contains(name, "sigreturn") && !strings.Contains(name, "sigtramp")
}

func inLibc(l *line) bool {
	name := path.Base(l.address.path)
	return strings.HasPrefix(name, "libc.so") || strings.HasPrefix(name, "libpthread.so")
}
