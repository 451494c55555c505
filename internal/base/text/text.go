// Package text reads text files as people save them, and keeps names from inputs harmless in output.
package text

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf8"

	xunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/profsym/profsym/internal/base/limit"
)

// Reader returns r without a byte order mark, and as UTF-8 if the mark said UTF-16.
// It waits for more bytes only after one that begins a mark, so it can serve a caller on a pipe.
func Reader(r io.Reader) io.Reader { return &reader{source: r} }

type reader struct {
	source  io.Reader
	started bool
}

func (r *reader) Read(p []byte) (int, error) {
	n, err := r.source.Read(p)
	if r.started || n == 0 {
		return n, err
	}
	r.started = true
	if p[0] != 0xef && p[0] != 0xfe && p[0] != 0xff || err != nil && !errors.Is(err, io.EOF) {
		return n, err
	}
	whole := io.MultiReader(strings.NewReader(string(p[:n])), r.source)
	r.source = transform.NewReader(whole, xunicode.BOMOverride(transform.Nop))
	return r.source.Read(p)
}

// Lines scans the lines of Reader(r), without their LF or CRLF. A line above limit.Line is an error.
func Lines(r io.Reader) *bufio.Scanner {
	lines := bufio.NewScanner(Reader(r))
	lines.Buffer(make([]byte, 64<<10), 2*limit.Line)
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		advance, line, err := bufio.ScanLines(data, atEOF)
		if len(line) > limit.Line || advance == 0 && len(data) > limit.Line+len("\r") {
			return 0, nil, fmt.Errorf("a line is longer than %d bytes", limit.Line)
		}
		return advance, line, err
	})
	return lines
}

// Printable replaces control characters and invalid UTF-8, so that a name from an input stays
// on its line and cannot command a terminal.
func Printable(s string) string {
	if IsPlain(s) {
		return s
	}
	return strings.Map(printable, s)
}

// PrintableJSON escapes the control characters that JSON allows in its strings, which keep their values.
func PrintableJSON(document string) string {
	var escaped strings.Builder
	for _, r := range document {
		if r > '~' && printable(r) != r {
			fmt.Fprintf(&escaped, `\u%04x`, r)
		} else {
			escaped.WriteRune(r)
		}
	}
	return escaped.String()
}

// IsPlain reports whether s is all printable ASCII. Names are long and many, so it tests a word at a time.
func IsPlain(s string) bool {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	marks := func(s string) uint64 {
		word := uint64(s[0]) | uint64(s[1])<<8 | uint64(s[2])<<16 | uint64(s[3])<<24 |
			uint64(s[4])<<32 | uint64(s[5])<<40 | uint64(s[6])<<48 | uint64(s[7])<<56
		return word | (word + ones) | (word - ' '*ones) // a byte above 127, 127 itself, or one below the space
	}
	if len(s) < 8 {
		return !strings.ContainsFunc(s, func(r rune) bool { return r < ' ' || r > '~' })
	}
	all := marks(s[len(s)-8:])
	for ; len(s) > 8; s = s[8:] {
		all |= marks(s[:8])
	}
	return all&highs == 0
}

func printable(r rune) rune {
	if unicode.IsControl(r) || unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp) {
		return utf8.RuneError
	}
	return r
}
