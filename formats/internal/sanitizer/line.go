package sanitizer

import (
	"slices"
	"strconv"
	"strings"

	"github.com/profsym/profsym/symbol"
)

// A form is a way in which a runtime prints a place in code.
type form int

const (
	otherText   form = iota
	pcFrame          // #1 0x55a5f  (/bin/app+0x1a5f) (BuildId: 98e1)
	threadFrame      // #1 <null> <null> (app+0x1a5f) (BuildId: 98e1)
	summary          // SUMMARY: AddressSanitizer: heap-use-after-free (/bin/app+0x1a5f) (BuildId: 98e1)
)

const (
	summaryMark = "SUMMARY: "
	null        = "<null>"
)

// An address is a link-time address in a binary.
type address struct {
	module
	offset uint64
}

type module struct {
	path, arch string
	buildID    symbol.BuildID
}

// A line is a line of a log. Its strings are parts of text.
type line struct {
	text string // all of it, with its end
	form form

	before, after string // what surrounds the frame or the summary's place: time stamps, colours, the line's end
	number        int
	rest          string // what follows the number
	pc            string
	place, id     string // "(/bin/app+0x1a5f)" and " (BuildId: 98e1)"

	address address      // zero if the line has none, or has its source position already
	given   symbol.Frame // what the line says already
}

func (l *line) isFrame() bool { return l.form == pcFrame || l.form == threadFrame }
func (l *line) open() bool    { return l.address.path != "" }

func parse(text string) line {
	body := trimEnd(text)
	l := line{text: text, after: text[len(body):]}
	if !l.parseSummary(body) && !l.parseFrame(body) {
		return line{text: text}
	}
	return l
}

// trimEnd removes white space and colour codes from the end of a line.
func trimEnd(text string) string {
	for {
		text = strings.TrimRight(text, " \t\r\n")
		if !strings.HasSuffix(text, "m") && !strings.HasSuffix(text, "K") {
			return text
		}
		rest, isCode := strings.CutSuffix(strings.TrimRight(text[:len(text)-1], digits+";"), "\x1b[")
		if !isCode {
			return text
		}
		text = rest
	}
}

const (
	digits    = "0123456789"
	hexDigits = digits + "abcdefABCDEF"
)

// findNumber finds the first "#N " that accept agrees to. What a CI system puts before a line may look like one.
func (l *line) findNumber(body string, accept func(before, rest string) bool) bool {
	for at := 0; ; at++ {
		next := strings.IndexByte(body[at:], '#')
		if next < 0 {
			return false
		}
		at += next
		rest := strings.TrimLeft(body[at+1:], digits)
		if !strings.HasPrefix(rest, " ") || !accept(body[:at], rest[1:]) {
			continue
		}
		if number, err := strconv.ParseUint(body[at+1:len(body)-len(rest)], 10, 24); err == nil {
			l.before, l.number, l.rest = body[:at], int(number), rest
			return true
		}
	}
}

func (l *line) parseFrame(body string) bool {
	if l.findNumber(body, func(_, rest string) bool { return hasHexPrefix(rest) || strings.HasPrefix(rest, null+" ") }) {
		if hasHexPrefix(l.rest[1:]) {
			return l.parsePCFrame()
		}
		return l.parseThreadFrame()
	}
	indented := func(before, _ string) bool { return strings.HasSuffix(before, "    ") }
	return l.findNumber(body, indented) && l.parseThreadFrame()
}

func hasHexPrefix(s string) bool { return strings.HasPrefix(s, "0x") || strings.HasPrefix(s, "0X") }

func (l *line) parsePCFrame() bool {
	l.form = pcFrame
	var rest string
	l.pc, rest, _ = strings.Cut(l.rest[1:], " ")
	if len(l.pc) == len("0x") || strings.TrimLeft(l.pc[len("0x"):], hexDigits) != "" {
		return false
	}
	if described, named := strings.CutPrefix(rest, "in "); named {
		if name, ok := l.cutPlace(described, openingParen); ok {
			l.given.LinkageName = strings.TrimSpace(name)
		} else {
			l.given = parsePosition(described)
		}
		return true
	}
	rest = strings.TrimLeft(rest, " ")
	if strings.HasPrefix(rest, "(") {
		_, ok := l.cutPlace(rest, func(string) int { return 0 })
		return ok || rest == "(<unknown module>)"
	}
	l.given = parsePosition(" " + rest) // a position without a function
	return l.given.Line != 0
}

func (l *line) parseThreadFrame() bool {
	l.form = threadFrame
	const noFile = " " + null + " ("
	described, ok := l.cutPlace(l.rest, func(s string) int {
		if at := strings.LastIndex(s, noFile); at >= 0 {
			return at + len(noFile) - 1
		}
		return openingParen(s)
	})
	if !ok {
		return strings.HasPrefix(l.rest, " "+null+noFile) // an address in no module
	}
	described = strings.TrimSpace(described)
	if name, bare := strings.CutSuffix(described, " "+null); !bare {
		l.address, l.given = address{}, parsePosition(described)
	} else if name != null {
		l.given.LinkageName = name
	}
	return true
}

func (l *line) parseSummary(body string) bool {
	_, rest, found := strings.Cut(body, summaryMark)
	if tool, _, _ := strings.Cut(rest, ": "); !found || !strings.HasSuffix(tool, "Sanitizer") && tool != "libFuzzer" {
		return false
	}
	l.form = summary
	// The kind of error may hold parentheses too.
	before, ok := l.cutPlace(rest, func(s string) int {
		if at := strings.Index(s, " (/"); at >= 0 {
			return at + 1
		}
		return openingParen(s)
	})
	if ok {
		l.before = body[:len(body)-len(rest)+len(before)]
	}
	return true
}

// cutPlace reads "(path+0xOFFSET) (BuildId: ID)" from the end of s, and returns what comes before it.
// A path may hold anything, so start must find its opening parenthesis in the text before the plus sign.
func (l *line) cutPlace(s string, start func(string) int) (before string, ok bool) {
	const idMark = " (BuildId: "
	var found address
	end := len(s)
	if at := strings.LastIndex(s, idMark); at >= 0 && strings.TrimLeft(s[at+len(idMark):], hexDigits) == ")" {
		found.buildID, end = symbol.ParseBuildID(s[at+len(idMark):len(s)-1]), at
	}
	plus := strings.LastIndexByte(s[:end], '+')
	if plus < 0 || !hasHexPrefix(s[plus+1:end]) || s[end-1] != ')' {
		return "", false
	}
	offset, err := strconv.ParseUint(s[plus+len("+0x"):end-1], 16, 64)
	open := start(s[:plus])
	if err != nil || open < 0 || open+1 >= plus {
		return "", false
	}
	found.offset = offset
	found.path, found.arch = cutArch(s[open+1 : plus])
	l.address, l.place, l.id = found, s[open:end], s[end:]
	return s[:open], true
}

// openingParen returns the last parenthesis that s leaves open, or -1.
func openingParen(s string) int {
	depth := 0
	for i := len(s) - 1; i >= 0; i-- {
		switch s[i] {
		case ')':
			depth++
		case '(':
			if depth--; depth < 0 {
				return i
			}
		}
	}
	return -1
}

// cutArch splits off the slice of a Mach-O file.
func cutArch(path string) (file, arch string) {
	known := []string{"i386", "x86_64", "x86_64h", "armv6", "armv7", "armv7s", "armv7k", "arm64", "arm64e"}
	if at := strings.LastIndexByte(path, ':'); at > 0 && slices.Contains(known, path[at+1:]) {
		return path[:at], path[at+1:]
	}
	return path, ""
}

// parsePosition reads "function file:line:column". Both names may hold spaces, so a relative path with one is misread;
// such lines are never rewritten, only converted.
func parsePosition(s string) (frame symbol.Frame) {
	if name, file, absolute := strings.Cut(s, " /"); absolute {
		frame.LinkageName, frame.File = name, "/"+file
	} else if at := strings.LastIndexByte(s, ' '); at >= 0 {
		frame.LinkageName, frame.File = s[:at], s[at+1:]
	} else {
		return symbol.Frame{LinkageName: s}
	}
	for range 2 {
		colon := strings.LastIndexByte(frame.File, ':')
		number, err := strconv.ParseUint(frame.File[colon+1:], 10, 31)
		if colon < 0 || err != nil {
			break
		}
		frame.File, frame.Line, frame.Column = frame.File[:colon], int(number), frame.Line
	}
	return frame
}
