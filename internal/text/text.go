// Package text reads text files as people save them, and keeps names from inputs harmless in output.
package text

import (
	"bufio"
	"io"
	"strings"
	"unicode"
	"unicode/utf8"

	xunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/profsym/profsym/internal/limit"
)

// Reader returns r without a byte order mark, and as UTF-8 if the mark said UTF-16.
func Reader(r io.Reader) io.Reader {
	return transform.NewReader(r, xunicode.BOMOverride(transform.Nop))
}

// Lines scans the lines of Reader(r), without their LF or CRLF. A line above limit.Line is an error.
func Lines(r io.Reader) *bufio.Scanner {
	lines := bufio.NewScanner(Reader(r))
	lines.Buffer(make([]byte, 64<<10), limit.Line)
	return lines
}

// Printable replaces control characters and invalid UTF-8, so that a name from an input stays
// on its line and cannot command a terminal.
func Printable(s string) string {
	for i := range len(s) {
		if s[i] < ' ' || s[i] > '~' {
			return strings.Map(printable, s)
		}
	}
	return s
}

func printable(r rune) rune {
	if unicode.IsControl(r) || unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp) {
		return utf8.RuneError
	}
	return r
}
