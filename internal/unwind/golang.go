package unwind

import (
	"github.com/profsym/profsym/internal/object"
	"github.com/profsym/profsym/internal/source/gopcln"
)

// goRuntime gives the rules of Go code from the runtime's own tables. Unlike .debug_frame they
// survive stripping, and say where a stack begins or is switched.
type goRuntime struct{ table *gopcln.Table }

// The flags of a function, from Go's internal/abi.
const (
	goTopFrame = 1 << iota
	goWritesSP
)

func openGoRuntime(file *object.File) source {
	table, _ := gopcln.Open(file) // without it, Go code is unwound like any other
	return goRuntime{table}
}

func (g goRuntime) ruleAt(m *machine, address uint64) *rule {
	stack, ok := g.table.StackAt(address)
	if !ok {
		return nil
	}
	switch name, size := stack.Function, int32(stack.Size); {
	case stack.Flags&goTopFrame != 0, name == "runtime.mcall", name == "runtime.morestack":
		return m.intern(rule{kind: outermost})
	case name == "runtime.asyncPreempt", name == "runtime.sigpanic":
		return m.intern(rule{kind: unusable}) // the caller made no call
	case stack.Flags&goWritesSP != 0:
		return m.intern(rule{kind: switchesStack})
	case m.arch == &amd64:
		return m.intern(x86Pushed(size / 8))
	case size == 0:
		return m.intern(armLeaf(0))
	default:
		return m.intern(rule{kind: ordinary, cfaRegister: armSP, cfaOffset: size, returnIn: onStack, returnAt: -size})
	}
}
