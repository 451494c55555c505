package logs

import (
	"slices"
	"strings"

	"github.com/profsym/profsym/symbol"
)

// This file recognises the stack traces of Linux, whose printk formats %pS and %pB give
//
//	SYMBOL+0xOFFSET/0xSIZE [MODULE BUILD_ID]

const (
	bannerMark = "Linux version "
	// registerLines is more than the lines between a program counter and the call trace that follows it.
	registerLines = 40
)

type kernelState struct {
	machine machine // from the last header

	depth    int     // of the stack so far
	patience int     // how many more lines may come before the stack has ended; 0 outside one
	pc       address // the last program counter of a register dump that has a line of its own in the trace
	first    address // the stack's first frame
	previous string  // the function of the last frame
}

func (k *kernelState) inTrace() bool { return k.patience > 0 }

// A role is what the words before a symbol make of it.
type role int

const (
	prose        role = iota // BUG: KASAN: use-after-free in f+0x1/0x2
	caller                   // a line of a call trace
	unreliable               // the same after "?": a value that lay on the stack
	framePC                  // x86's RIP, which stands in the place of a frame
	registerPC               // the program counter elsewhere, which the trace repeats
	registerLink             // the link register
)

func (k *kernelState) parse(l *line, body string) bool {
	at, before, exact := k.parsePlace(body)
	role := roleOf(before)
	if at.symbol == "" || role == prose {
		k.otherLine(body)
		return false
	}
	if !k.inTrace() {
		k.depth = 0
	}
	switch role {
	case caller:
		// On arm64 before Linux 6.13, nothing marks the frame that an exception interrupted.
		exact = exact || at == k.pc || isExceptionEntry(k.previous)
		k.pc = address{}
		k.previous = at.symbol
		k.patience = 1
	case unreliable:
		l.outside = true
		k.patience = max(k.patience, 1)
	case framePC:
		exact = true
		l.outside = k.depth == 0 && at == k.first // an oops ends by printing the registers again
		if !l.outside {
			k.patience = registerLines
		}
	case registerPC:
		exact = true
		l.outside = true
		k.pc = at
	case registerLink:
		l.outside = true
	}
	if !l.outside {
		if k.depth == 0 {
			k.first = at
		}
		l.number = k.depth
		k.depth++
	}
	if !exact && at.offset > 0 { // at offset 0 it is a pointer to the function
		at.offset--
	}
	l.form = kernelFrame
	l.address = at
	l.logName = at.symbol
	return true
}

// parsePlace reads the symbol that ends a line, and returns a zero address if there is none.
func (k *kernelState) parsePlace(body string) (at address, before string, exact bool) {
	// arm64 says where each frame came from: P is the program counter of an exception.
	if rest, source, _ := cutLast(body, " ("); len(source) <= len("PFK)") && consistsOf(source, "CTPLFKU)") {
		body = rest
		exact = strings.Contains(source, "P")
	}
	body = strings.TrimSuffix(strings.TrimSuffix(body, " (unreliable)"), ")")
	at.module = module{machine: k.machine, kind: symbol.KernelImage, path: "[kernel.kallsyms]", buildID: k.machine.kernelID}
	if rest, closed := strings.CutSuffix(body, "]"); closed {
		var inside string
		body, inside, _ = cutLast(rest, " [")
		name, id, _ := strings.Cut(inside, " ")
		if !consistsOf(name, symbolBytes+"-") || id != "" && !consistsOf(id, hexDigits) {
			return address{}, "", false
		}
		at.module = module{machine: k.machine, kind: symbol.KernelModule, path: "[" + name + "]", buildID: symbol.ParseBuildID(id)}
	}
	body, numerals, _ := cutLast(body, "+")
	offsetNumeral, sizeNumeral, _ := strings.Cut(numerals, "/")
	offset, hasOffset := parseHex(offsetNumeral)
	size, hasSize := parseHex(sizeNumeral)
	if !hasOffset || !hasSize || offset > size {
		return address{}, "", false
	}
	before = strings.TrimRight(body, symbolBytes)
	at.base = base{symbol: body[len(before):], size: size}
	at.offset = offset
	return at, before, exact
}

// roleOf judges what precedes a symbol, which begins with any prefix that dmesg, a journal or a CI system has added.
func roleOf(before string) role {
	words := strings.TrimRight(before, " \t(")
	label := withoutAddresses(words)
	endsIn := func(labels ...string) bool {
		return slices.ContainsFunc(labels, func(s string) bool {
			rest, found := strings.CutSuffix(label, s)
			return found && strings.TrimRight(rest, letters) == rest
		})
	}
	switch {
	case strings.HasSuffix(words, "?"):
		return unreliable
	case endsIn("RIP:", "EIP:", "EIP is at"):
		return framePC
	case endsIn("pc :", "PC is at", "epc :", "IP:", "RIP", "NIP"):
		return registerPC
	case endsIn("lr :", "LR is at", "ra :", "LR"):
		return registerLink
	case endsIn("from"), words == "", len(before)-len(words) >= 2, strings.HasSuffix(before, "\t"):
		return caller
	case strings.ContainsAny(words[len(words)-1:], "]:>;|"):
		return caller
	}
	return prose
}

// withoutAddresses removes what may stand between a register's name and its symbol: "[<ffffffff81000000>]", and x86's code segment "0010:".
func withoutAddresses(s string) string {
	for range 3 {
		if rest, inside, _ := cutLast(s, "["); len(inside) > len("00000000") && consistsOf(inside, hexDigits+"<>]") {
			s = strings.TrimRight(rest, " ")
		} else if rest, segment, _ := cutLast(s, " "); len(segment) == len("0010:") && consistsOf(segment, hexDigits+":") {
			s = rest
		}
	}
	return s
}

func isExceptionEntry(function string) bool {
	switch function {
	case "el1h_64_sync", "el1h_64_irq", "el1h_64_fiq", "el1h_64_error":
		return true
	}
	return false
}

// otherLine takes the kernel's release from a header, and ends a stack at a line that cannot stand inside one.
func (k *kernelState) otherLine(body string) {
	k.previous = ""
	if k.readHeader(body) {
		k.patience = 0
		k.first = address{}
		return
	}
	last := body[strings.LastIndexAny(body, " ;")+1:]
	switchesStack := slices.Contains([]string{"<IRQ>", "</IRQ>", "<EOI>", "<NMI>", "</NMI>", "<TASK>", "<#DF>", "</#DF>"}, last)
	_, unnamed := parseHex(last)
	if !switchesStack && !unnamed {
		k.patience = max(k.patience-1, 0)
	}
}

// readHeader reads the lines that name the running kernel:
//
//	Linux version RELEASE (builder) ...
//	CPU: 1 PID: 93 Comm: sh Not tainted RELEASE #1 VERSION BUILD_ID
//	RELEASE #1 Not tainted
func (k *kernelState) readHeader(body string) bool {
	if _, rest, found := strings.Cut(body, bannerMark); found {
		release, rest, _ := strings.Cut(rest, " ")
		if isRelease(release) && strings.HasPrefix(rest, "(") {
			k.machine = machine{release: release}
			return true
		}
	}
	if !strings.Contains(body, "Not tainted") && !strings.Contains(body, "Tainted: ") {
		return false
	}
	words := strings.Fields(body)
	for i := len(words) - 1; i > 0; i-- {
		if words[i][0] != '#' || !isRelease(words[i-1]) {
			continue
		}
		if words[i-1] != k.machine.release {
			k.machine = machine{release: words[i-1]}
		}
		const idLength = 40 // with CONFIG_STACKTRACE_BUILD_ID
		if id := words[len(words)-1]; len(id) == idLength && consistsOf(id, hexDigits) {
			k.machine.kernelID = symbol.ParseBuildID(id)
		}
		return true
	}
	return false
}

func isRelease(s string) bool {
	major, rest, _ := strings.Cut(s, ".")
	return consistsOf(major, digits) && strings.TrimLeft(rest, digits) != rest && consistsOf(rest, symbolBytes+"+-~")
}
