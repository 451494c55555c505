package unwind

import (
	"encoding/binary"
	"strings"
)

const (
	x86FP = 6
	x86SP = 7
	x86PC = 16
)

var amd64 = Arch{
	sp: x86SP, fp: x86FP, link: x86PC, pc: x86PC,
	addressBits:     []uint8{64},
	recordEndsFrame: true,
	signalCode:      [2]string{"\x48\xc7\xc0\x0f\x00\x00\x00", "\x0f\x05"}, // mov $15, %rax; syscall
	// struct sigcontext, inside struct ucontext
	signalReturn: contextRule(x86SP, 40, 8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7),
	endsInCall:   x86EndsInCall,
	directCall:   x86DirectCall,
	stubRule:     x86StubRule,
	edgeRule:     x86EdgeRule,
	trampoline:   x86Pushed(1), // the word that aligns the stack
	framePointer: recordRule(x86FP, x86FP),
	needsBinary:  rule{kind: needsBinary},
	notCode:      rule{kind: notCode},
}

// x86Pushed is the rule where so many words lie on top of the return address.
func x86Pushed(words int32) rule {
	return rule{kind: ordinary, cfaRegister: x86SP, cfaOffset: 8 + 8*words, returnIn: onStack, returnAt: -8}
}

func x86DirectCall(code string) (distance int64, ok bool) {
	if len(code) < 5 || code[len(code)-5] != 0xe8 {
		return 0, false
	}
	return int64(int32(binary.LittleEndian.Uint32([]byte(code[len(code)-4:])))), true
}

func x86EndsInCall(code string) bool {
	if _, direct := x86DirectCall(code); direct {
		return true
	}
	for size := 2; size <= min(7, len(code)); size++ {
		if call := code[len(code)-size:]; call[0] == 0xff && call[1]>>3&7 == 2 && x86OperandSize(call[1:]) == size-1 {
			return true
		}
	}
	return false
}

// x86OperandSize returns the length of a ModRM byte with all that it brings along.
func x86OperandSize(operand string) int {
	mode, base, size := operand[0]>>6, operand[0]&7, 1
	if mode != 3 && base == 4 {
		size++
		if len(operand) > 1 {
			base = operand[1] & 7
		}
	}
	switch {
	case mode == 1:
		return size + 1
	case mode == 2, mode == 0 && base == 5:
		return size + 4
	}
	return size
}

// x86StubRule follows lazy binding: an entry pushes its number and jumps to the table's head,
// which pushes one more word.
func x86StubRule(code window, offset uint64) rule {
	const pushMemory, pushNumber = "\xff\x35", 0x68
	pushed := func(size int) string { return code.before[max(0, len(code.before)-size):] }
	switch {
	case offset == 0 && strings.HasPrefix(code.after, pushMemory):
		return x86Pushed(1)
	case offset == 6 && strings.HasPrefix(pushed(6), pushMemory):
		return x86Pushed(2)
	case len(code.before) >= 5 && pushed(5)[0] == pushNumber && hasAnyPrefix(code.after, "\xe9", "\xf2\xe9"):
		return x86Pushed(1)
	}
	return x86Pushed(0)
}

func x86EdgeRule(code window) (rule, bool) {
	const endbr, pushFP, setFP, ret, repRet = "\xf3\x0f\x1e\xfa", "\x55", "\x48\x89\xe5", "\xc3", "\xf3\xc3"
	switch {
	case hasAnyPrefix(code.after, endbr+pushFP, pushFP+setFP, ret, repRet):
		return x86Pushed(0), true
	case strings.HasSuffix(code.before, pushFP) && strings.HasPrefix(code.after, setFP):
		return x86Pushed(1), true
	}
	return rule{}, false
}

func hasAnyPrefix(code string, prefixes ...string) bool {
	for _, prefix := range prefixes {
		if strings.HasPrefix(code, prefix) {
			return true
		}
	}
	return false
}
