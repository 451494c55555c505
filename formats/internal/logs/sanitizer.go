package logs

import (
	"bytes"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/profsym/profsym/symbol"
)

// This file recognises the lines of ASan, LSan, MSan, TSan and UBSan.

const (
	summaryMark = "SUMMARY: "
	null        = "<null>"
)

// sanitizerParts are the parts of a line that it is printed again from. They are substrings of its text.
type sanitizerParts struct {
	before, after string // what surrounds the frame or the summary's place: time stamps, colours, the line's end
	rest          string // what follows the number
	pc            string
	place, id     string // "(/bin/app+0x1a5f)" and " (BuildId: 98e1)"
}

type sanitizerState struct {
	previous line // the last frame
}

func (s *sanitizerState) parse(text string) *line {
	body := trimEnd(text)
	l := parseSummary(body)
	if l == nil {
		l = parseFrame(body)
	}
	if l == nil {
		return nil
	}
	l.text = text
	l.after = text[len(body):]
	if l.form == summary {
		return l
	}
	previous := &s.previous
	continues := previous.form == l.form && l.number == previous.number+1
	if !l.hasAddress() && l.number != 0 && !continues { // a debugger's backtrace, say
		return nil
	}
	samePlace := l.pc == previous.pc && (l.pc != "" || l.place == previous.place)
	if continues && samePlace && l.given.LinkageName != "" && !previous.hasAddress() {
		l.address = address{} // its inlined frames are there already
	}
	s.previous = *l
	return l
}

// isBanner reports whether a line opens a sanitizer's report.
func isBanner(text []byte) bool {
	if before, _, ok := bytes.Cut(text, []byte("Sanitizer:")); ok {
		before = bytes.TrimRight(before, letters)
		return bytes.HasSuffix(before, []byte("ERROR: ")) || bytes.HasSuffix(before, []byte("WARNING: "))
	}
	// UBSan's follows a source position; Go's panic has none.
	before, _, ok := bytes.Cut(text, []byte(" runtime error: "))
	if !ok {
		return false
	}
	position, ok := strings.CutSuffix(trimEnd(string(before)), ":")
	file := strings.TrimRight(position, digits)
	return ok && file != position && strings.HasSuffix(file, ":")
}

// addModulePaths gives TSan's frames, which have only a base name, the path in the summary that ends their report.
func addModulePaths(block []line) {
	last := &block[len(block)-1]
	if last.form != summary || !last.hasAddress() {
		return
	}
	for i := range block {
		m := &block[i].address.module
		if block[i].form == threadFrame && m.path == path.Base(last.address.path) && m.buildID == last.address.buildID {
			*m = last.address.module
		}
	}
}

// findNumber returns a line for the first "#N " that accept agrees to, or nil. What a CI system puts before a line may look like one.
func findNumber(body string, accept func(before, rest string) bool) *line {
	for at := 0; ; at++ {
		next := strings.IndexByte(body[at:], '#')
		if next < 0 {
			return nil
		}
		at += next
		rest := strings.TrimLeft(body[at+1:], digits)
		if !strings.HasPrefix(rest, " ") || !accept(body[:at], rest[1:]) {
			continue
		}
		number, err := strconv.ParseUint(body[at+1:len(body)-len(rest)], 10, 24)
		if err == nil {
			return &line{number: int(number), sanitizerParts: sanitizerParts{before: body[:at], rest: rest}}
		}
	}
}

func parseFrame(body string) *line {
	l := findNumber(body, func(_, rest string) bool { return hasHexPrefix(rest) || strings.HasPrefix(rest, null+" ") })
	if l == nil {
		l = findNumber(body, func(before, _ string) bool { return strings.HasSuffix(before, "    ") })
	}
	switch {
	case l == nil:
		return nil
	case hasHexPrefix(l.rest[1:]):
		return parsePCFrame(*l)
	}
	return parseThreadFrame(*l)
}

// parsePCFrame returns a numbered line with the rest of it read, or nil.
func parsePCFrame(l line) *line {
	l.form = pcFrame
	var rest string
	l.pc, rest, _ = strings.Cut(l.rest[1:], " ")
	if !consistsOf(l.pc[len("0x"):], hexDigits) {
		return nil
	}
	if described, named := strings.CutPrefix(rest, "in "); named {
		name, found := cutPlace(described, openingParen)
		l.setPlace(found)
		if l.hasAddress() {
			l.given.LinkageName = strings.TrimSpace(name)
		} else {
			l.given = parsePosition(described)
		}
		return &l
	}
	rest = strings.TrimLeft(rest, " ")
	if strings.HasPrefix(rest, "(") {
		_, found := cutPlace(rest, func(string) int { return 0 })
		l.setPlace(found)
	} else {
		l.given = parsePosition(" " + rest) // a position without a function
	}
	if !l.hasAddress() && l.given.Line == 0 && rest != "(<unknown module>)" {
		return nil
	}
	return &l
}

// parseThreadFrame returns a numbered line with the rest of it read, or nil.
func parseThreadFrame(l line) *line {
	l.form = threadFrame
	const noFile = " " + null + " ("
	described, found := cutPlace(l.rest, func(s string) int {
		if at := strings.LastIndex(s, noFile); at >= 0 {
			return at + len(noFile) - 1
		}
		return openingParen(s)
	})
	l.setPlace(found)
	name, bare := strings.CutSuffix(strings.TrimSpace(described), " "+null)
	switch {
	case !l.hasAddress():
		if !strings.HasPrefix(l.rest, " "+null+noFile) { // an address in no module
			return nil
		}
	case !bare:
		l.address = address{}
		l.given = parsePosition(name)
	case name != null:
		l.given.LinkageName = name
	}
	return &l
}

func parseSummary(body string) *line {
	_, rest, isSummary := strings.Cut(body, summaryMark)
	tool, _, _ := strings.Cut(rest, ": ")
	if !isSummary || !strings.HasSuffix(tool, "Sanitizer") && tool != "libFuzzer" {
		return nil
	}
	// The kind of error may hold parentheses too.
	before, found := cutPlace(rest, func(s string) int {
		if at := strings.Index(s, " (/"); at >= 0 {
			return at + 1
		}
		if at := driveLetter(s, " ("); at >= 0 {
			return at - 1
		}
		return openingParen(s)
	})
	l := &line{form: summary}
	l.setPlace(found)
	l.before = body[:len(body)-len(rest)+len(before)]
	return l
}

// A place is an address and its text.
type place struct {
	address  address
	text, id string
}

func (l *line) setPlace(p place) {
	l.address = p.address
	l.place = p.text
	l.id = p.id
}

// cutPlace reads "(path+0xOFFSET) (BuildId: ID)" from the end of s, and returns what comes before it. Without one, both results are zero.
// A path may hold anything, so start must find its opening parenthesis in the text before the plus sign.
func cutPlace(s string, start func(string) int) (before string, _ place) {
	var found address
	end := len(s)
	if at := strings.LastIndex(s, idMark); at >= 0 && strings.TrimLeft(s[at+len(idMark):], hexDigits) == ")" {
		found.buildID = symbol.ParseBuildID(s[at+len(idMark) : len(s)-1])
		end = at
	}
	plus := strings.LastIndexByte(s[:end], '+')
	if plus < 0 || !hasHexPrefix(s[plus+1:end]) || s[end-1] != ')' {
		return "", place{}
	}
	offset, isHex := parseHex(s[plus+1 : end-1])
	open := start(s[:plus])
	if !isHex || open < 0 || open+1 >= plus {
		return "", place{}
	}
	found.offset = offset
	found.path, found.arch = cutArch(s[open+1 : plus])
	return s[:open], place{found, s[open:end], s[end:]}
}

// openingParen returns the last parenthesis that s leaves open, or -1.
func openingParen(s string) int {
	depth := 0
	for i := len(s) - 1; i >= 0; i-- {
		switch s[i] {
		case ')':
			depth++
		case '(':
			if depth == 0 {
				return i
			}
			depth--
		}
	}
	return -1
}

// driveLetter returns where the first Windows path in s begins if it follows lead, or -1.
func driveLetter(s, lead string) int {
	at := strings.Index(s, `:\`) - 1
	if at < 0 || !strings.HasSuffix(s[:at], lead) {
		return -1
	}
	return at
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
	} else if at := driveLetter(s, " "); at >= 0 {
		frame.LinkageName, frame.File = s[:at-1], s[at:]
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
		frame.File = frame.File[:colon]
		frame.Line, frame.Column = int(number), frame.Line
	}
	return frame
}
