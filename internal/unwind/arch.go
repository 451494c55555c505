package unwind

import (
	"strings"

	"github.com/profsym/profsym/internal/object"
)

// An Arch is what unwinding needs to know of a processor and of Linux on it.
type Arch struct {
	sp, fp, link, pc uint8   // DWARF numbers; the general registers are those below pc
	linkColumn       uint64  // if not 0, the column of the CFI that is kept under the number pc
	addressBits      []uint8 // the widths that an address may have, the widest first
	recordEndsFrame  bool    // the frame record lies just below the caller's stack pointer

	// The system call that ends a signal handler, as two instructions, and its rule.
	signalCode   [2]string
	signalReturn rule

	// endsInCall reports whether code may end with a call.
	endsInCall func(code string) bool
	// directCall returns the distance from the end of code to the target of a call that ends it.
	// It is nil where calls leave no return address on the stack.
	directCall func(code string) (distance int64, ok bool)
	// stubRule is the rule at an offset into a procedure linkage table.
	stubRule func(code window, offset uint64) rule
	// edgeRule knows the instructions at which a function's frame pointer is not yet, or no longer, its own.
	edgeRule func(code window) (rule, bool)

	trampoline rule // at the call in one that has no frame record; unusable where all have one

	framePointer, needsBinary, notCode rule
}

// ArchOf returns the architecture that has a name, or nil if its stacks cannot be unwound.
func ArchOf(name string) *Arch {
	switch object.NormalArch(name) {
	case "x86_64":
		return &amd64
	case "aarch64":
		return &arm64
	}
	return nil
}

// column returns the place in a state of a column of the CFI. It is past pc for one that is of no use.
func (a *Arch) column(number uint64) uint64 {
	switch {
	case a.linkColumn == 0, number < uint64(a.pc):
		return number
	case number == a.linkColumn:
		return uint64(a.pc)
	}
	return uint64(a.pc) + 1
}

// returnsFromSignal recognises the code by its bytes: musl, Go and arm64's vdso give it no rule.
func (a *Arch) returnsFromSignal(code window, exact bool) bool {
	first, second := a.signalCode[0], a.signalCode[1]
	if rest, ok := strings.CutPrefix(code.after, first); ok {
		return strings.HasPrefix(rest, second)
	}
	return exact && (strings.HasSuffix(code.before, first) && strings.HasPrefix(code.after, second) ||
		strings.HasSuffix(code.before, first+second))
}

// recordRule is the rule for a frame record that a register points to.
func recordRule(register, fp uint8) rule {
	return rule{
		kind: framePointer, cfaRegister: register, cfaOffset: 16, returnIn: onStack, returnAt: -8,
		slotCount: 1, slots: [maxSlots]slot{{fp, -16}},
	}
}

// contextRule is the rule for the registers that the kernel saved at an offset from the stack
// pointer, in the given order and followed by the PC.
func contextRule(sp uint8, offset int32, order ...uint8) rule {
	rare := &rareRule{returnTo: location{how: atOffset, number: int64(8 * len(order))}}
	for i, register := range order {
		rare.registers = append(rare.registers, registerLocation{register, location{how: atOffset, number: int64(8 * i)}})
	}
	return rule{kind: signalFrame, cfaRegister: sp, cfaOffset: offset, rare: rare}
}
