package ko

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sort"
	"strings"

	"github.com/profsym/profsym/internal/object"
)

const (
	// base is where a module's first section is put. Debug info takes address 0 for discarded code.
	base = 1 << 28
	// maxCode is more code than a module can have, and keeps every address within 32 bits.
	maxCode = 1 << 30
)

// A Layout relates a module's code in memory to its file. The file's sections get addresses that
// only keep them apart; where each lay in memory is known apart from that, and may be learned later.
type Layout struct {
	file  *object.File
	parts []part // in the order of their sections' addresses
	known []part // those whose place is known, by offset
}

// A part is a section of code that stays in memory while the module is loaded.
type part struct {
	section *object.Section
	offset  uint64 // from the module's start
	placed  bool
}

// Lay gives a module's code sections addresses. The kernel puts them one after another in the file's
// order, each at its alignment, and leaves out what it frees after loading: .init, and .exit too if
// it cannot unload modules. Linux 6.4 moved the data elsewhere, and changed nothing in this.
func Lay(file *object.File, unloadable bool) Layout {
	l := Layout{file: file}
	address, offset, certain := uint64(base), uint64(0), true
	for _, s := range file.Sections {
		if sizedByLoader(s.Name) && file.Arch != "x86_64" && file.Arch != "i386" {
			certain = false
		}
		if !s.Allocated || !s.Executable {
			continue
		}
		if s.Size > maxCode || s.Align > maxCode || address+s.Size > base+maxCode {
			s.Addr, certain = 0, false
			continue
		}
		s.Addr, address = address, (address+s.Size)&^15+16 // the gap keeps a label at one's end out of the next
		if strings.HasPrefix(s.Name, ".init") || !unloadable && strings.HasPrefix(s.Name, ".exit") {
			continue
		}
		offset += -offset % max(s.Align, 1)
		if s.Size > 0 && !sizedByLoader(s.Name) {
			l.parts = append(l.parts, part{s, offset, certain})
		}
		offset += s.Size
	}
	l.index()
	return l
}

// sizedByLoader reports whether a section is a stand-in for stubs that the kernel makes while loading.
// Their number depends on the processor and the kernel's options, so the file cannot place what follows.
func sizedByLoader(name string) bool {
	return name == ".plt" || name == ".text.ftrace_trampoline" || name == ".stubs"
}

func (l *Layout) index() {
	l.known = slices.DeleteFunc(slices.Clone(l.parts), func(p part) bool { return !p.placed })
	slices.SortStableFunc(l.known, func(a, b part) int { return cmp.Compare(a.offset, b.offset) })
}

// Complete reports whether the place of all the code is known.
func (l *Layout) Complete() bool { return len(l.known) == len(l.parts) }

// Address returns the address in the file of the code at an offset from the module's start.
func (l *Layout) Address(offset uint64) (uint64, bool) {
	n := sort.Search(len(l.known), func(i int) bool { return l.known[i].offset > offset })
	if n == 0 || offset-l.known[n-1].offset >= l.known[n-1].section.Size {
		return 0, false
	}
	return l.known[n-1].section.Addr + offset - l.known[n-1].offset, true
}

// Pin places the sections by the run-time addresses of their functions, counting from start.
// It fails, and changes nothing, if the file cannot be the one that had its functions there.
func (l *Layout) Pin(functions map[string]uint64, start uint64) error {
	if len(functions) == 0 || !l.file.HasSymtab {
		return nil
	}
	count := map[string]int{}
	var symbols []object.Symbol
	for s := range l.file.Symbols() {
		if functions[s.Name] != 0 && s.Kind != object.Data {
			count[s.Name]++
			symbols = append(symbols, s)
		}
	}
	if len(symbols) == 0 {
		return errors.New("they have no function in common")
	}
	pins := map[int]uint64{}
	for _, s := range symbols {
		n := sort.Search(len(l.parts), func(i int) bool { return l.parts[i].section.Addr > s.Addr }) - 1
		if n < 0 || count[s.Name] > 1 || s.Addr-l.parts[n].section.Addr >= l.parts[n].section.Size {
			continue
		}
		at := functions[s.Name] - (s.Addr - l.parts[n].section.Addr)
		if before, pinned := pins[n]; pinned && before != at {
			return fmt.Errorf("%s lies elsewhere among its neighbours", s.Name)
		}
		pins[n] = at
	}
	// A section without a listed function keeps its calculated place only while the calculation holds.
	holds := true
	for n := range l.parts {
		p := &l.parts[n]
		if at, pinned := pins[n]; pinned {
			holds = p.placed && p.offset == at-start
			p.offset, p.placed = at-start, at-start < maxCode
		} else {
			p.placed = p.placed && holds
		}
	}
	l.index()
	return nil
}
