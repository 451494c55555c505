package demangle

import "strings"

// A scanner reads a mangled name. After an error it is at the end, so that a parser reads straight
// through and checks once.
type scanner struct {
	input  string
	pos    int
	failed bool
}

func (s *scanner) fail() {
	s.failed = true
	s.pos = len(s.input)
}

func (s *scanner) rest() string { return s.input[s.pos:] }

// peek returns the next byte, or 0 at the end.
func (s *scanner) peek() byte { return s.peekAt(0) }

func (s *scanner) peekAt(offset int) byte {
	if s.pos+offset < len(s.input) {
		return s.input[s.pos+offset]
	}
	return 0
}

func (s *scanner) next() byte {
	if s.pos == len(s.input) {
		s.fail()
		return 0
	}
	s.pos++
	return s.input[s.pos-1]
}

// accept consumes c if it comes next.
func (s *scanner) accept(c byte) bool {
	if s.peek() != c {
		return false
	}
	s.pos++
	return true
}

// acceptText consumes text if it comes next.
func (s *scanner) acceptText(text string) bool {
	if !strings.HasPrefix(s.rest(), text) {
		return false
	}
	s.pos += len(text)
	return true
}

func (s *scanner) expect(c byte) {
	if !s.accept(c) {
		s.fail()
	}
}

func (s *scanner) expectOneOf(choices string) {
	c := s.next()
	if strings.IndexByte(choices, c) < 0 {
		s.fail()
	}
}

// before reports whether a list that ends with the given byte has another item. If not, it consumes the end.
func (s *scanner) before(end byte) bool { return !s.failed && !s.accept(end) }

// take consumes n bytes.
func (s *scanner) take(n int) string {
	if n > len(s.input)-s.pos {
		s.fail()
		return ""
	}
	s.pos += n
	return s.input[s.pos-n : s.pos]
}

// upTo consumes the text before a terminator, and the terminator.
func (s *scanner) upTo(terminator byte) string {
	length := strings.IndexByte(s.rest(), terminator)
	if length < 0 {
		s.fail()
		return ""
	}
	return s.take(length + 1)[:length]
}

// digits consumes any number of decimal digits.
func (s *scanner) digits() string {
	start := s.pos
	for isDigit(s.peek()) {
		s.pos++
	}
	return s.input[start:s.pos]
}

// decimal consumes a number of one to eight digits.
func (s *scanner) decimal() int {
	digits := s.digits()
	if digits == "" || len(digits) > 8 {
		s.fail()
		return 0
	}
	value := 0
	for i := range len(digits) {
		value = value*10 + int(digits[i]-'0')
	}
	return value
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }
func isLower(c byte) bool { return 'a' <= c && c <= 'z' }
func isUpper(c byte) bool { return 'A' <= c && c <= 'Z' }
