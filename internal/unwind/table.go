package unwind

import (
	"slices"
	"sync"

	"github.com/profsym/profsym/internal/base/binread"
	"github.com/profsym/profsym/internal/base/mmap"
	"github.com/profsym/profsym/internal/object"
)

// A Table holds the unwinding rules of one binary. It is safe for concurrent use, and reads no
// more of the files than the addresses that it is asked for need.
type Table struct {
	arch   *Arch
	binary *object.File // the file that has the code, or nil
	stubs  []*object.Section

	mu      sync.Mutex
	sources []lazySource // the best first
	machine machine
}

// A source knows the rules of some of a binary's addresses, and returns nil for the others.
type source interface {
	ruleAt(m *machine, address uint64) *rule
}

type lazySource struct {
	source
	open func() source
}

// NewTable returns the table of a binary, given its file, its debug file or both; nil files are
// passed over. They must stay open while the table is in use. A file that is damaged, or shrinks
// meanwhile, only ends the stacks that run through it.
func NewTable(files ...*object.File) *Table {
	t := &Table{}
	var late []lazySource
	seen := map[*object.File]bool{nil: true}
	for _, file := range files {
		if seen[file] || file.BigEndian || file.AddrSize != 8 || tableArch(file.Arch) == nil {
			continue
		}
		seen[file] = true
		if t.arch == nil || t.binary == nil && !file.DebugOnly {
			t.arch = tableArch(file.Arch)
		}
		if t.binary == nil && !file.DebugOnly {
			t.binary = file
		}
		t.sources = append(t.sources, lazySource{open: func() source { return ehFrame(file) }})
		late = append(late, lazySource{open: func() source { return debugFrame(file) }})
	}
	t.sources = append(t.sources, late...)
	t.machine = machine{arch: t.arch, rules: map[rule]*rule{}}
	if t.binary != nil && t.arch != &ppc64 {
		t.sources = slices.Insert(t.sources, 0, lazySource{open: func() source { return openGoRuntime(t.binary) }})
		for _, section := range t.binary.Sections {
			if section.IsPLT() {
				t.stubs = append(t.stubs, section)
			}
		}
	}
	return t
}

// siteAt describes an exact address, or the last byte before a return address.
func (t *Table) siteAt(address uint64, exact bool) (found site) {
	if !t.read(func() { found = t.describe(address, exact) }) {
		return site{rule: &t.arch.needsBinary}
	}
	return found
}

// read runs a function that reads the files, and reports whether they could be read.
func (t *Table) read(run func()) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return mmap.Guard(func() error {
		run()
		return nil
	}) == nil
}

func (t *Table) describe(address uint64, exact bool) site {
	pc := address
	if !exact {
		pc++
	}
	code := t.codeAround(pc)
	if t.arch.returnsFromSignal(code, exact) {
		return site{rule: &t.arch.signalReturn}
	}
	found := site{rule: t.recordedRule(address)}
	switch {
	case found.rule != nil:
		found.recorded = true
	case t.binary == nil:
		found.rule = &t.arch.needsBinary
	case exact:
		found.rule = t.machine.intern(t.ruleFromCode(address, code))
	case !t.arch.endsInCall(code.before) && t.recordedRule(pc) != nil:
		return site{rule: t.machine.intern(rule{kind: outermost}), noCall: true, planted: true}
	default:
		found.rule = &t.arch.framePointer
	}
	if kind := found.rule.kind; !exact && t.binary != nil && kind != signalFrame && kind != outermost {
		found.noCall = !t.arch.endsInCall(code.before)
	}
	return found
}

func (t *Table) recordedRule(address uint64) *rule {
	for i := range t.sources {
		s := &t.sources[i]
		if s.source == nil {
			s.source = s.open()
		}
		if r := s.ruleAt(&t.machine, address); r != nil {
			return r
		}
	}
	return nil
}

func (s *section) ruleAt(m *machine, address uint64) *rule {
	offset, ok := s.search(address)
	if !ok {
		return nil
	}
	f := s.functions[offset]
	if f == nil {
		f = &function{}
		if d, ok := s.description(offset); ok && len(d.instructions) <= s.budget {
			s.budget -= len(d.instructions)
			f = m.run(d)
		}
		s.functions[offset] = f
	}
	return f.ruleAt(address)
}

// ruleFromCode serves an interrupted instruction that has no rule.
func (t *Table) ruleFromCode(address uint64, code window) rule {
	if offset, isStub := t.stubOffset(address); isStub {
		return t.arch.stubRule(code, offset)
	}
	if r, ok := t.arch.edgeRule(code); ok {
		return r
	}
	return t.arch.framePointer
}

// stubOffset returns the offset of an address into its procedure linkage table, if it lies in one.
func (t *Table) stubOffset(address uint64) (uint64, bool) {
	for _, section := range t.stubs {
		if offset := address - section.Addr; offset < section.Size {
			return offset, true
		}
	}
	return 0, false
}

// A window is the code on both sides of an address, as far as the file has it.
type window struct{ before, after string }

func (t *Table) codeAround(address uint64) window {
	const reach = 16
	if t.binary == nil {
		return window{}
	}
	for back := min(reach, address); ; back-- {
		if code := t.binary.Loaded(address - back); len(code) > 0 && uint64(len(code)) >= back {
			text := binread.View(code[:min(uint64(len(code)), back+reach)])
			return window{text[:back], text[back:]}
		}
		if back == 0 {
			return window{}
		}
	}
}
