package sanitizer

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"path"
	"strings"

	"github.com/profsym/profsym/internal/base/limit"
	"github.com/profsym/profsym/internal/base/text"
)

const (
	chunkSize = 64 << 10
	maxBlock  = 1 << 20 // bytes; a longer block is handled in parts
)

// A splitter cuts a log into blocks of lines that may need symbols, and the text between them.
//
// A block is a stack or a summary. But ThreadSanitizer's frames have only a base name, and its summary the whole path,
// so there a block goes on to the summary.
type splitter struct {
	plain func([]byte) error
	block func([]line) error

	partial  []byte // a line that has not ended
	overlong bool   // the line is beyond limit.Line, and passes through

	held      []line
	heldBytes int
	needsPath bool
	previous  line // the last frame
	released  int  // counts calls of plain and block
}

// decoded returns a log as UTF-8. Only UTF-16, as PowerShell saves it, changes.
func decoded(r io.Reader) io.Reader {
	buffered := bufio.NewReaderSize(r, chunkSize)
	if first, err := buffered.Peek(1); err != nil {
		return failedReader{err}
	} else if first[0] >= 0xfe {
		return text.Reader(buffered)
	}
	return buffered
}

type failedReader struct{ err error }

func (r failedReader) Read([]byte) (int, error) { return 0, r.err }

// run splits a whole log.
func (s *splitter) run(ctx context.Context, r io.Reader) error {
	r = decoded(r)
	for buffer := make([]byte, chunkSize); ctx.Err() == nil; {
		n, readErr := r.Read(buffer)
		if err := s.feed(buffer[:n]); err != nil {
			return err
		}
		if readErr == io.EOF {
			return s.finish()
		} else if readErr != nil {
			return readErr
		}
	}
	return ctx.Err()
}

func (s *splitter) feed(data []byte) error {
	for piece := range bytes.Lines(data) {
		ended := piece[len(piece)-1] == '\n'
		var err error
		switch {
		case s.overlong || len(s.partial)+len(piece) > limit.Line:
			s.partial, s.overlong = append(s.partial, piece...), !ended
			err = s.releasePartial()
		case !ended:
			s.partial = append(s.partial, piece...)
		case len(s.partial) > 0:
			err = s.add(append(s.partial, piece...))
			s.partial = s.partial[:0]
		default:
			err = s.add(piece)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *splitter) finish() error {
	if len(s.partial) > 0 {
		if err := s.add(s.partial); err != nil {
			return err
		}
	}
	return s.releaseBlock()
}

func (s *splitter) add(data []byte) error {
	var l line
	if s.needsPath || bytes.IndexByte(data, '#') >= 0 || bytes.Contains(data, []byte(summaryMark)) {
		l = s.inContext(parse(string(data)))
	}
	if l.form == otherText && !s.needsPath {
		return s.pass(data)
	}
	s.held, s.heldBytes = append(s.held, l), s.heldBytes+len(data)
	s.needsPath = s.needsPath || l.form == threadFrame && l.open()
	if l.form == summary || s.heldBytes >= maxBlock || l.form == otherText && strings.Contains(l.text, "==================") {
		return s.releaseBlock()
	}
	return nil
}

// inContext settles what a line cannot tell by itself.
func (s *splitter) inContext(l line) line {
	if !l.isFrame() {
		return l
	}
	continues := s.previous.form == l.form && l.number == s.previous.number+1
	if !l.open() && l.number != 0 && !continues { // a debugger's backtrace, say
		return line{text: l.text}
	}
	if continues && l.given.LinkageName != "" && !s.previous.open() && l.pc == s.previous.pc && (l.pc != "" || l.place == s.previous.place) {
		l.address = address{} // its inlined frames are there already
	}
	s.previous = l
	return l
}

func (s *splitter) pass(data []byte) error {
	if err := s.releaseBlock(); err != nil {
		return err
	}
	s.released++
	return s.plain(data)
}

// releasePartial passes on an unfinished line as it is.
func (s *splitter) releasePartial() error {
	data := s.partial
	s.partial = s.partial[:0]
	return s.pass(data)
}

func (s *splitter) releaseBlock() error {
	block := s.held
	if len(block) == 0 {
		return nil
	}
	s.held, s.heldBytes, s.needsPath = s.held[:0], 0, false
	if whole := block[len(block)-1]; whole.form == summary && whole.open() {
		for i := range block {
			if m := &block[i].address.module; m.path == path.Base(whole.address.path) && m.buildID == whole.address.buildID {
				*m = whole.address.module
			}
		}
	}
	s.released++
	return s.block(block)
}
