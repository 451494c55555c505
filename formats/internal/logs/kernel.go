package logs

import (
	"cmp"
	"slices"
	"strings"

	"github.com/profsym/profsym/symbol"
)

// This file recognises the stack traces of Linux, whose printk formats %pS and %pB give
//
//	SYMBOL+0xOFFSET/0xSIZE [MODULE BUILD_ID]

const (
	bannerMark     = "Linux version "
	unreliableMark = " (unreliable)" // PowerPC's "?"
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
	mention                  // a return address outside a trace: where a lock was taken
	framePC                  // x86's RIP, which stands in the place of a frame
	registerPC               // the program counter elsewhere, which the trace repeats
	registerLink             // the link register
)

func (k *kernelState) parse(body string) *line {
	at, before, exact := k.parsePlace(body)
	role := roleOf(before)
	if role == caller && strings.HasSuffix(body, unreliableMark) {
		role = unreliable
	}
	if at.symbol == "" || role == prose {
		k.otherLine(body)
		return nil
	}
	l := &line{form: kernelFrame, logName: at.symbol}
	if !k.inTrace() {
		k.depth = 0
	}
	switch role {
	case caller:
		// Only some traces mark the frame that an exception interrupted.
		exact = exact || at == k.pc || isExceptionEntry(cmp.Or(calleeIn(before), k.previous))
		k.pc = address{}
		k.previous = at.symbol
		k.patience = 1
	case unreliable:
		l.outside = true
		k.patience = max(k.patience, 1)
	case framePC:
		exact = true
		k.previous = ""
		l.outside = k.depth == 0 && at == k.first // an oops ends by printing the registers again
		if !l.outside {
			k.patience = registerLines
		}
	case registerPC:
		exact = true
		l.outside = true
		k.pc = at
	case registerLink, mention:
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
	l.address = at
	return l
}

// parsePlace reads the symbol that ends a line, and returns a zero address if there is none.
func (k *kernelState) parsePlace(body string) (at address, before string, exact bool) {
	// arm64 says where each frame came from: P is the program counter of an exception.
	if rest, source, _ := cutLast(body, " ("); len(source) <= len("PFK)") && consistsOf(source, "CTPLFKU)") {
		body = rest
		exact = strings.Contains(source, "P")
	}
	body = strings.TrimSuffix(strings.TrimSuffix(body, unreliableMark), ")")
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
	label := withoutAddresses(strings.Join(strings.Fields(words), " "))
	endsIn := func(labels ...string) bool {
		return slices.ContainsFunc(labels, func(s string) bool {
			rest, found := strings.CutSuffix(label, s)
			return found && strings.TrimRight(rest, letters) == rest
		})
	}
	switch {
	case endsIn("key at:"): // lockdep's keys are data
		return prose
	case endsIn("at:", "in:", "hint:"), strings.HasSuffix(label, "):") && strings.Contains(label, "abled at ("):
		return mention
	case strings.HasSuffix(words, "?"):
		return unreliable
	case endsIn("RIP:", "EIP:", "EIP is at"):
		return framePC
	case endsIn("pc :", "PC is at", "epc :", "ERA:", "IP:", "RIP", "NIP"):
		return registerPC
	case endsIn("lr :", "LR is at", "ra :", "ra:", "LR"):
		return registerLink
	case endsIn("from"), words == "", len(before)-len(words) >= 2, strings.HasSuffix(before, "\t"):
		return caller
	case strings.ContainsAny(words[len(words)-1:], "]:>;|"):
		return caller
	}
	return prose
}

// withoutAddresses removes what may stand between a register's name and its symbol:
// "[<ffffffff81000000>]", the same without brackets, and x86's code segment "0010:".
func withoutAddresses(s string) string {
	for range 3 {
		beforeBracket, inside, _ := cutLast(s, "[")
		beforeWord, word, _ := cutLast(s, " ")
		switch {
		case len(inside) > len("00000000") && consistsOf(inside, hexDigits+"<>]"):
			s = strings.TrimRight(beforeBracket, " ")
		case len(word) == len("0010:") && consistsOf(word, hexDigits+":"), len(word) >= len("00000000") && consistsOf(word, hexDigits):
			s = beforeWord
		}
	}
	return s
}

// calleeIn returns the function before "from" in a line of 32-bit Arm, which is "[<ADDRESS>] (CALLEE) from [<ADDRESS>] (" or "CALLEE from ".
func calleeIn(before string) string {
	words, _, found := cutLast(before, " from ")
	if !found {
		return ""
	}
	callee, _, _ := strings.Cut(strings.TrimSuffix(words[strings.LastIndexAny(words, " (")+1:], ")"), "+")
	return callee
}

// isExceptionEntry reports whether the frame below a function was interrupted, and so made no call.
func isExceptionEntry(function string) bool {
	switch function {
	case "el1h_64_sync", "el1h_64_irq", "el1h_64_fiq", "el1h_64_error", "__irq_svc", "__dabt_svc", "__pabt_svc", "asm_common_interrupt":
		return true
	}
	return strings.HasPrefix(function, "asm_sysvec_") || strings.HasPrefix(function, "asm_exc_")
}

// otherLine takes the kernel's release from a header, and ends a stack at a line that cannot stand inside one.
func (k *kernelState) otherLine(body string) {
	k.previous = ""
	if named, isHeader := parseHeader(body, k.machine); isHeader {
		k.machine = named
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

// parseHeader returns the machine after a line that names the running kernel:
//
//	Linux version RELEASE (builder) ...
//	CPU: 1 PID: 93 Comm: sh Not tainted RELEASE #1 VERSION BUILD_ID
//	RELEASE #1 Not tainted
func parseHeader(body string, known machine) (_ machine, isHeader bool) {
	if _, rest, found := strings.Cut(body, bannerMark); found {
		release, rest, _ := strings.Cut(rest, " ")
		if isRelease(release) && strings.HasPrefix(rest, "(") {
			return machine{release: release}, true
		}
	}
	if !strings.Contains(body, "Not tainted") && !strings.Contains(body, "Tainted: ") {
		return machine{}, false
	}
	words := strings.Fields(body)
	for i := len(words) - 1; i > 0; i-- {
		if words[i][0] != '#' || !isRelease(words[i-1]) {
			continue
		}
		if words[i-1] != known.release {
			known = machine{release: words[i-1]}
		}
		const idLength = 40 // with CONFIG_STACKTRACE_BUILD_ID
		if id := words[len(words)-1]; len(id) == idLength && consistsOf(id, hexDigits) {
			known.kernelID = symbol.ParseBuildID(id)
		}
		return known, true
	}
	return machine{}, false
}

func isRelease(s string) bool {
	major, rest, _ := strings.Cut(s, ".")
	return consistsOf(major, digits) && strings.TrimLeft(rest, digits) != rest && consistsOf(rest, symbolBytes+"+-~")
}
