package lookup

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/profsym/profsym/internal/base/binread"
	"github.com/profsym/profsym/internal/base/limit"
	"github.com/profsym/profsym/internal/base/text"
)

type kind uint8

const (
	code kind = iota
	data
	frame
)

// A request is one line of input.
type request struct {
	address uint64
	source  *source // consecutive requests share one
}

// A source is all of a request but its address.
type source struct {
	kind   kind
	module string // as it was written, or BUILDID: and an ID
	fault  error  // set if the line cannot be understood
}

const buildIDPrefix = "BUILDID:"

// parser turns lines into requests.
type parser struct {
	*Options
	last *source
}

// followsCode reports whether a bare address has the last request's source: code in the binary of --obj or --build-id.
func (p *parser) followsCode() bool {
	return p.last != nil && p.last.kind == code && p.last.fault == nil && (p.object != "" || p.buildID != "")
}

func (p *parser) parse(line string) request {
	if p.followsCode() {
		if address, isPlain := plainAddress(line); isPlain {
			return request{address, p.last}
		}
	}
	line = strings.TrimSpace(strings.TrimPrefix(line, "\ufeff"))
	s, rest := source{module: p.object}, line
	if p.buildID != "" {
		s.module = buildIDPrefix + p.buildID
	}
	var address uint64
	if p.Tool == Addr2line {
		address, s.fault = parseHexAddress(line)
	} else {
		if rest == "" || rest[0] > '9' {
			s.kind, rest = cutKind(rest)
		}
		if s.module == "" {
			s.module, rest, s.fault = cutModule(rest)
		}
		if s.fault == nil {
			address, s.fault = parseAddress(rest)
		}
	}
	if s.fault != nil {
		s.fault = fmt.Errorf("%q: %w", line[:min(len(line), 200)], s.fault)
	}
	if p.last == nil || *p.last != s {
		s.module = strings.Clone(s.module)
		p.last = new(s)
	}
	return request{address, p.last}
}

// plainAddress reads a line of just 0x and hex digits, as nearly all are, without a branch on each digit.
func plainAddress(line string) (address uint64, isPlain bool) {
	digits, isHex := strings.CutPrefix(strings.TrimSuffix(line, "\n"), "0x")
	if !isHex || digits == "" || len(digits) > 16 {
		return 0, false
	}
	const valid = 0x3ff | 0x3f<<('a'-'0') // a bit for each digit, counted from '0'
	all := uint64(1)
	for _, digit := range []byte(digits) {
		all &= valid >> (digit - '0')
		address = address<<4 | uint64(digit&15+9*(digit>>6))
	}
	return address, all == 1
}

func cutKind(line string) (kind, string) {
	for k, word := range [...]string{code: "CODE ", data: "DATA ", frame: "FRAME "} {
		if rest, ok := strings.CutPrefix(line, word); ok {
			return kind(k), strings.TrimSpace(rest)
		}
	}
	return code, line
}

func cutModule(line string) (module, rest string, err error) {
	prefix := ""
	if rest, ok := strings.CutPrefix(line, buildIDPrefix); ok {
		prefix, line = buildIDPrefix, rest
	}
	line = strings.TrimSpace(strings.TrimPrefix(line, "FILE:"))
	if line != "" && (line[0] == '"' || line[0] == '\'') {
		module, rest, closed := strings.Cut(line[1:], line[:1])
		if !closed {
			return "", "", errors.New("a quote is not closed")
		}
		return prefix + module, strings.TrimSpace(rest), nil
	}
	// pprof does not quote a path with spaces, so the address is the last word.
	at := strings.LastIndexAny(line, " \t")
	if at < 0 {
		return "", "", errors.New("want a binary and an address, or --obj")
	}
	return prefix + strings.TrimSpace(line[:at]), line[at+1:], nil
}

func cutHexPrefix(number string) (string, bool) {
	if len(number) > 2 && number[0] == '0' && number[1]|0x20 == 'x' {
		return number[2:], true
	}
	return number, false
}

// parseHexAddress reads the leading hex digits, as addr2line does. Punctuation is address 0, which perf relies on
// for its end mark. A symbol is refused, since its first letters may be digits, as in add+4.
func parseHexAddress(line string) (uint64, error) {
	digits, _ := cutHexPrefix(line)
	rest := strings.TrimLeft(digits, "0123456789abcdefABCDEF")
	startsAsName := line != "" && (line[0] == '_' || unicode.IsLetter(rune(line[0])))
	if startsAsName && rest != "" && !unicode.IsSpace(rune(rest[0])) {
		return 0, errors.New("want an address in hex, not a symbol")
	}
	address, _ := strconv.ParseUint(digits[:len(digits)-len(rest)], 16, 64)
	return address, nil
}

// parseAddress reads the first word as llvm-symbolizer does: without 0x it is not hex.
func parseAddress(line string) (uint64, error) {
	word, base := line, 0
	if digits, isHex := cutHexPrefix(word); isHex {
		word, base = digits, 16
	}
	address, err := strconv.ParseUint(word, base, 64)
	if at := strings.IndexAny(word, " \t"); err != nil && at > 0 {
		address, err = strconv.ParseUint(word[:at], base, 64)
	}
	if err != nil {
		return 0, errors.New("want an address, with 0x if it is hex")
	}
	return address, nil
}

const (
	// maxBatch bounds the input that is answered at once.
	maxBatch = 8 << 20
	// burst is the size of a read that tells of a caller who is not waiting for an answer.
	burst = 2 << 10
	// patience is how long such a caller is given to send more.
	patience = 2 * time.Millisecond
)

// A batcher hands out whatever whole lines are waiting, and never waits while it has one.
type batcher struct {
	r        io.Reader
	isFile   bool
	buffer   []byte
	pending  []byte
	overlong bool       // the rest of the current line is dropped
	reading  chan chunk // a read that outlasted our patience
	err      error
}

type chunk struct {
	size int
	err  error
}

func newBatcher(r io.Reader) *batcher {
	b := &batcher{r: text.Reader(r), buffer: make([]byte, 64<<10)}
	if file, ok := r.(*os.File); ok {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			b.isFile = true
			b.pending = make([]byte, 0, min(info.Size(), maxBatch))
		}
	}
	return b
}

// next returns some lines, the last of them perhaps without its newline, or nothing and an error.
func (b *batcher) next() (string, error) {
	hasLine := false
	for more := true; b.err == nil && (!hasLine || more && len(b.pending) < maxBatch); {
		got, arrived := b.read(hasLine && !b.isFile)
		if !arrived {
			break
		}
		b.err, more = got.err, b.isFile || got.size >= burst
		hasLine = b.add(b.buffer[:got.size]) || hasLine
	}
	end := len(b.pending)
	if b.err == nil {
		end = bytes.LastIndexByte(b.pending, '\n') + 1
	} else if end == 0 {
		return "", b.err
	}
	lines := binread.View(b.pending[:end]) // those bytes are never written again
	b.pending = b.pending[end:]
	return lines, nil
}

// add keeps a piece of input, cutting a line that is too long, and reports whether a line ends in it.
func (b *batcher) add(piece []byte) bool {
	end := bytes.IndexByte(piece, '\n')
	switch {
	case b.overlong && end < 0:
		return false
	case b.overlong:
		piece, b.overlong = piece[end:], false
	}
	b.pending = append(b.pending, piece...)
	b.overlong = end < 0 && len(b.pending)-bytes.LastIndexByte(b.pending, '\n') > limit.Line
	return end >= 0
}

func (b *batcher) read(impatient bool) (got chunk, arrived bool) {
	if b.reading == nil && !impatient {
		got.size, got.err = b.r.Read(b.buffer)
		return got, true
	}
	if b.reading == nil {
		reading := make(chan chunk, 1)
		b.reading = reading
		go func() {
			size, err := b.r.Read(b.buffer)
			reading <- chunk{size, err}
		}()
	}
	var timeout <-chan time.Time
	if impatient {
		timeout = time.After(patience)
	}
	select {
	case got = <-b.reading:
		b.reading = nil
		return got, true
	case <-timeout:
		return got, false
	}
}
