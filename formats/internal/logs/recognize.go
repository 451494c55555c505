package logs

import (
	"bytes"
	"strconv"
	"strings"
)

// A recognizer tells the form of each line of a log, and remembers what earlier lines said.
// Each producer's parse method returns nil for a line that is none of its frames.
type recognizer struct {
	lines int // how many it has seen

	sanitizer sanitizerState
	glibc     glibcState
	android   androidState
	kernel    kernelState
	markup    markupState
}

// recognize returns a line that has a place in code, or else nil. Its text leaves out the first bytes, which have been passed on.
// Most lines of a log have none, so each form is tried only where a mark of it occurs.
func (r *recognizer) recognize(data []byte, passed int) *line {
	r.lines++
	has := func(mark string) bool { return bytes.Contains(data, []byte(mark)) }
	numbered := bytes.IndexByte(data, '#') >= 0
	hex := has("0x") || has("0X")
	markup := has("{{{")
	markupHasFrame := markup && has("{{{bt:") // also in a sanitizer's summary
	if (numbered || has(summaryMark)) && !markupHasFrame {
		if l := r.sanitizer.parse(string(data[passed:])); l != nil {
			return l
		}
	}
	android := numbered && has(" pc ") || has(abiMark)
	kernel := hex && (has("/0x") || has("/0X")) || numbered && has("ainted") || has(bannerMark) || r.kernel.inTrace()
	glibc := hex && (has("[0x") || has("[0X"))
	if !markup && !android && !kernel && !glibc {
		return nil
	}
	text := string(data)
	body := plainText(text)
	var l *line
	if kernel {
		l = r.kernel.parse(body)
	}
	if l == nil && markup {
		l = r.markup.parse(body)
	}
	if l == nil && android {
		l = r.android.parse(body)
	}
	if l == nil && glibc {
		l = r.glibc.parse(body, r.lines)
	}
	if l != nil {
		l.text = text[passed:]
	}
	return l
}

// isAnnotation reports whether a line after a frame was added by an earlier run. Java and JavaScript begin their frames alike.
func isAnnotation(data []byte) bool {
	rest, marked := bytes.CutPrefix(data, []byte(annotationMark))
	if !marked {
		return false
	}
	call, closed := strings.CutSuffix(plainText(string(rest)), ")")
	method, _, _ := strings.Cut(call, "(")
	_, lineNumber, _ := cutLast(call, ":")
	isJava := strings.Contains(method, ".") && consistsOf(method, symbolBytes+"<>-/")
	return !closed || strings.HasSuffix(call, " (inlined") || !isJava && !consistsOf(lineNumber, digits)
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
