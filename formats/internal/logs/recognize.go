package logs

import (
	"bytes"
	"strconv"
	"strings"
)

// A recognizer tells the form of each line of a log, and remembers what earlier lines said.
type recognizer struct {
	lines int // how many it has seen

	sanitizerFrame line // the last one
	glibc          glibcState
	android        androidState
	kernel         kernelState
	markup         markupState
}

// recognize returns a line that has a place in code, or else nil. Its text leaves out the first bytes, which have been passed on.
// Most lines of a log are neither, so each kind is tried only where a mark of it occurs.
func (r *recognizer) recognize(data []byte, passed int) *line {
	r.lines++
	has := func(mark string) bool { return bytes.Contains(data, []byte(mark)) }
	numbered := bytes.IndexByte(data, '#') >= 0
	hex := has("0x") || has("0X")
	if numbered || has(summaryMark) {
		if l := (&line{text: string(data[passed:])}); r.sanitizerLine(l) {
			return l
		}
	}
	markup := has("{{{")
	android := numbered && has(" pc ") || has(abiMark)
	kernel := hex && (has("/0x") || has("/0X")) || numbered && has("ainted") || has(bannerMark) || r.kernel.inTrace()
	glibc := hex && (has("[0x") || has("[0X"))
	if !markup && !android && !kernel && !glibc {
		return nil
	}
	text := string(data)
	body := plainText(text)
	l := &line{text: text[passed:]}
	if kernel && r.kernel.parse(l, body) || markup && r.markup.parse(l, body) ||
		android && r.android.parse(l, body) || glibc && r.glibc.parse(l, body, r.lines) {
		return l
	}
	return nil
}

const (
	digits        = "0123456789"
	hexDigits     = digits + "abcdefABCDEF"
	letters       = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	symbolBytes   = letters + digits + "_.$"
	byteOrderMark = "\ufeff"
	idMark        = " (BuildId: "
)

// plainText returns a line without its end, its colour codes and a byte order mark.
func plainText(text string) string {
	text = strings.TrimPrefix(text, byteOrderMark)
	if strings.IndexByte(text, '\x1b') >= 0 {
		var plain strings.Builder
		for more := true; more; {
			var before string
			before, text, more = strings.Cut(text, "\x1b[")
			plain.WriteString(before)
			text = strings.TrimLeft(text, digits+";")
			text = text[min(1, len(text)):] // the letter that ends the code
		}
		text = plain.String()
	}
	return strings.TrimRight(text, " \t\r\n")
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

func hasHexPrefix(s string) bool { return strings.HasPrefix(s, "0x") || strings.HasPrefix(s, "0X") }

// parseHex reads a number that begins with 0x.
func parseHex(s string) (uint64, bool) {
	if !hasHexPrefix(s) {
		return 0, false
	}
	value, err := strconv.ParseUint(s[len("0x"):], 16, 64)
	return value, err == nil
}

// consistsOf reports whether s has only bytes of a set, and at least one.
func consistsOf(s, set string) bool { return s != "" && strings.TrimLeft(s, set) == "" }

// cutLast is strings.Cut at the last separator.
func cutLast(s, separator string) (before, after string, found bool) {
	at := strings.LastIndex(s, separator)
	if at < 0 {
		return s, "", false
	}
	return s[:at], s[at+len(separator):], true
}
