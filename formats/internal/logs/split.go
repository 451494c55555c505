package logs

import (
	"bufio"
	"bytes"
	"context"
	"io"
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
// A block is a stack or a summary, with the other lines that lie inside it. ThreadSanitizer's frames have only
// a base name, and its summary the whole path, so there a block goes on to the summary.
type splitter struct {
	plain func([]byte) error
	block func([]line) error

	ends       lineEnds
	recognizer recognizer
	spacing    spacing

	partial  []byte // a line that has not ended
	passed   int    // how much of it has been passed on already
	overlong bool   // the line is beyond limit.Line, and passes through

	held      []line
	heldBytes int
	needsPath bool
	released  int // counts calls of plain and block
}

// decoded returns a log as UTF-8. Only UTF-16, as PowerShell saves it, changes.
func decoded(r io.Reader) io.Reader {
	buffered := bufio.NewReaderSize(r, chunkSize)
	first, err := buffered.Peek(1)
	if err != nil {
		return failedReader{err}
	}
	if first[0] >= 0xfe {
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
	for piece, ended := range s.ends.cut(data) {
		if err := s.addPiece(piece, ended); err != nil {
			return err
		}
	}
	return nil
}

func (s *splitter) addPiece(piece []byte, ended bool) (err error) {
	switch {
	case s.overlong || len(s.partial)+len(piece) > limit.Line:
		s.partial = append(s.partial, piece...)
		s.overlong = !ended
		err = s.releasePartial()
		s.dropPartial()
	case !ended:
		s.partial = append(s.partial, piece...)
	case len(s.partial) > 0:
		err = s.add(append(s.partial, piece...))
		s.dropPartial()
	default:
		err = s.add(piece)
	}
	return err
}

func (s *splitter) finish() error {
	for range s.ends.undecided {
		if err := s.addPiece([]byte("\r"), true); err != nil {
			return err
		}
	}
	if len(s.partial) > 0 {
		if err := s.add(s.partial); err != nil {
			return err
		}
	}
	return s.releaseBlock()
}

func (s *splitter) dropPartial() {
	s.partial = s.partial[:0]
	s.passed = 0
}

// add takes a whole line, of which the first s.passed bytes have been passed on.
func (s *splitter) add(data []byte) error {
	if s.endsInAnnotatedForm() && isAnnotation(data) {
		s.held[len(s.held)-1].annotated = true
		return s.hold(line{text: string(data[s.passed:]), form: annotation})
	}
	isSpacer := s.spacing.take(data)
	var l *line
	if !isSpacer {
		l = s.recognizer.recognize(data, s.passed)
	}
	switch {
	case l != nil:
		return s.hold(*l)
	case s.needsPath || len(s.held) > 0 && (isSpacer || s.recognizer.kernel.inTrace()):
		return s.hold(line{text: string(data[s.passed:])})
	}
	return s.pass(data[s.passed:])
}

// spacing tells the blank lines that end a stack from those of a double-spaced log, as a console's "\r\r\n" makes it.
type spacing struct {
	run int // how many lines with text have come since the last blank one
}

// take reports whether a line is blank and follows a single line of text.
func (s *spacing) take(data []byte) (isSpacer bool) {
	if len(bytes.TrimSpace(data)) > 0 {
		s.run++
		return false
	}
	isSpacer = s.run == 1
	s.run = 0
	return isSpacer
}

// endsInAnnotatedForm reports whether the last line that is held is one that an annotation may follow.
func (s *splitter) endsInAnnotatedForm() bool {
	return len(s.held) > 0 && s.held[len(s.held)-1].form >= glibcFrame
}

func (s *splitter) hold(l line) error {
	// A full block ends before a line, since only the next one shows whether a frame is annotated.
	if s.heldBytes >= maxBlock {
		if err := s.releaseBlock(); err != nil {
			return err
		}
	}
	s.held = append(s.held, l)
	s.heldBytes += len(l.text)
	s.needsPath = s.needsPath || l.form == threadFrame && l.hasAddress()
	if l.form == summary || l.form == otherText && strings.Contains(l.text, "==================") {
		return s.releaseBlock()
	}
	return nil
}

func (s *splitter) pass(data []byte) error {
	if err := s.releaseBlock(); err != nil {
		return err
	}
	s.released++
	return s.plain(data)
}

// releasePartial passes on an unfinished line as it is. It is still recognised once it has ended.
func (s *splitter) releasePartial() error {
	data := s.partial[s.passed:]
	s.passed = len(s.partial)
	return s.pass(data)
}

func (s *splitter) releaseBlock() error {
	block := s.held
	if len(block) == 0 {
		return nil
	}
	s.held = s.held[:0]
	s.heldBytes = 0
	s.needsPath = false
	addModulePaths(block)
	markInterruptions(block)
	s.released++
	return s.block(block)
}
