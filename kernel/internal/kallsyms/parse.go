// Package kallsyms reads the kernel's symbol list, as /proc/kallsyms and System.map have it.
package kallsyms

import (
	"bufio"
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"math"
	"unsafe"

	"github.com/profsym/profsym/internal/base/binread"
	"github.com/profsym/profsym/internal/base/text"
)

// A large kernel with all its modules has some 400,000 symbols in 20 MB.
const (
	maxSymbols = 4 << 20
	maxBytes   = 256 << 20
)

var (
	// ErrZeroed refuses what the kernel shows to a reader without privileges.
	ErrZeroed = errors.New("every address in it is zero")
	// ErrPlaceholder refuses the one line that Debian installs in place of System.map.
	ErrPlaceholder = errors.New("it is a placeholder without symbols")
	// ErrELF refuses a vmlinux that was taken for a list.
	ErrELF = errors.New("it is an ELF file, not a list of symbols")
)

// Parse reads a list. Text before the first symbol and after the last, such as a shell's prompt, is
// passed over. Among the symbols it is an error, since a lost line would lend its code to a neighbour.
func Parse(r io.Reader) (*Table, error) {
	p := parser{table: &Table{Outline: Outline{Landmarks: Landmarks{}}, modules: []string{""}}, moduleNumbers: map[string]uint32{}}
	buffered := bufio.NewReader(r)
	if magic, _ := buffered.Peek(len(elf.ELFMAG)); string(magic) == elf.ELFMAG {
		return nil, ErrELF
	}
	bounded := &io.LimitedReader{R: buffered, N: maxBytes}
	lines := text.Lines(bounded)
	number, stray := 1, 0
	for ; lines.Scan(); number++ {
		l, ok := split(lines.Bytes())
		switch {
		case !ok:
			if stray == 0 && p.symbols > 0 && !harmless(lines.Bytes()) {
				stray = number
			}
		case stray != 0:
			return nil, fmt.Errorf("line %d is not of the form \"address type name\"", stray)
		case p.symbols == maxSymbols:
			return nil, fmt.Errorf("it has more than %d symbols", maxSymbols)
		default:
			p.add(l)
		}
	}
	switch {
	case lines.Err() != nil:
		return nil, fmt.Errorf("line %d: %w", number, lines.Err())
	case bounded.N == 0:
		return nil, fmt.Errorf("it is longer than %d MiB", maxBytes>>20)
	case p.placeholder && p.symbols == 1:
		return nil, ErrPlaceholder
	case p.symbols == 0:
		return nil, errors.New("it has no line of the form \"address type name\"")
	case !p.hasCode:
		return nil, errors.New("it names no code")
	case !p.hasAddress:
		return nil, ErrZeroed
	}
	p.table.names = binread.View(p.names)
	p.table.settle()
	return p.table, nil
}

type line struct {
	address      uint64
	kind         byte
	name, module []byte
}

// split reads "address type name [module]". A name may be empty.
func split(s []byte) (l line, ok bool) {
	if l.address, s, ok = cutAddress(skipBlanks(s)); !ok {
		return l, false
	}
	if s = skipBlanks(s); len(s) == 0 || len(s) > 1 && s[1] > ' ' {
		return l, false
	}
	l.kind, s = s[0], skipBlanks(s[1:])
	for len(s) > 0 && s[len(s)-1] <= ' ' {
		s = s[:len(s)-1]
	}
	if len(s) > 0 && s[len(s)-1] == ']' {
		open := bytes.LastIndexByte(s, '[')
		if open < 0 {
			return l, false
		}
		l.module, s = s[open+1:len(s)-1], bytes.TrimRight(s[:open], " \t")
	}
	l.name = s
	// Debian's placeholder has a sentence for a name.
	return l, bytes.IndexByte(s, ' ') < 0 || l.address == math.MaxUint64
}

func skipBlanks(s []byte) []byte {
	for len(s) > 0 && s[0] <= ' ' {
		s = s[1:]
	}
	return s
}

// hexDigits has the value of each byte that is a hex digit. Comparing ranges instead would mispredict at every other digit.
const hexDigits = none16 + none16 + none16 + "\x00\x01\x02\x03\x04\x05\x06\x07\x08\x09------" + letters + none16 + letters + none16 +
	none16 + none16 + none16 + none16 + none16 + none16 + none16 + none16

const (
	none16  = "----------------"
	letters = "-\x0a\x0b\x0c\x0d\x0e\x0f---------"
)

// cutAddress reads the hex number at the start of s, up to a blank. strconv would take most of the parsing time.
func cutAddress(s []byte) (address uint64, rest []byte, ok bool) {
	if len(s) > 2 && s[0] == '0' && s[1]|0x20 == 'x' {
		s = s[2:]
	}
	for i, c := range s {
		switch digit := hexDigits[c]; {
		case digit != '-':
			address = address<<4 | uint64(digit)
		case c <= ' ':
			return address, s[i:], i > 0 && i <= 16
		default: // older kernels print a hidden address so
			rest, ok = bytes.CutPrefix(s, []byte("(null)"))
			return 0, rest, ok
		}
	}
	return 0, nil, false
}

// harmless reports whether a line is blank, a comment, or an undefined symbol as nm lists it.
func harmless(s []byte) bool {
	s = skipBlanks(s)
	return len(s) == 0 || s[0] == '#' || len(s) > 2 && s[1] == ' ' && (s[0] == 'U' || s[0] == 'w' || s[0] == 'v')
}

type parser struct {
	table         *Table
	names         []byte
	moduleNumbers map[string]uint32
	symbols       int

	hasCode, hasAddress, placeholder bool
}

func (p *parser) add(l line) {
	p.symbols++
	name := binread.View(l.name)
	if len(l.module) == 0 {
		p.table.Landmarks.Note(name, l.address)
	}
	e := entry{address: l.address, binding: bindingOf(l.kind)}
	switch {
	case l.address == math.MaxUint64:
		p.placeholder = true
		return
	case l.kind|0x20 == 'a', l.kind|0x20 == 'n', l.kind == 'U': // these lie in no section
		return
	case name != "" && (name[0] == '$' || len(name) > 1 && name[:2] == ".L"): // the assembler's marks inside functions
		return
	case e.binding != data:
		p.hasCode, p.hasAddress = true, p.hasAddress || l.address != 0
		e.nameStart = uint32(len(p.names))
		p.names = append(grown(p.names, len(name)), name...)
		e.nameEnd = uint32(len(p.names))
	}
	if len(l.module) == 0 {
		p.table.core = append(grown(p.table.core, 1), e)
		return
	}
	e.module = p.numberOf(l.module)
	p.table.loaded = append(grown(p.table.loaded, 1), e)
}

func (p *parser) numberOf(module []byte) uint32 {
	t := p.table
	if last := len(t.modules) - 1; t.modules[last] == string(module) { // a module's lines come together
		return uint32(last)
	}
	number, known := p.moduleNumbers[string(module)]
	if !known {
		number, t.modules = uint32(len(t.modules)), append(t.modules, string(module))
		p.moduleNumbers[t.modules[number]] = number
	}
	return number
}

// grown makes room for n more. Append's small steps would copy everything five times over,
// while room that is never touched costs nothing.
func grown[T byte | entry](s []T, n int) []T {
	if n <= cap(s)-len(s) {
		return s
	}
	const step = 16 << 20
	more := max(min(7*len(s), step/int(unsafe.Sizeof(s[0]))), len(s)/2)
	return append(make([]T, 0, len(s)+more+n+1024), s...)
}
