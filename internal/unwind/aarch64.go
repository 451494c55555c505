package unwind

import "encoding/binary"

const (
	armFP   = 29
	armLink = 30
	armSP   = 31
	armPC   = 32
)

var arm64 = Arch{
	sp: armSP, fp: armFP, link: armLink, pc: armPC,
	addressBits: []uint8{48, 47, 42, 39},
	signalCode:  [2]string{"\x68\x11\x80\xd2", "\x01\x00\x00\xd4"}, // mov x8, #139; svc #0
	// struct sigcontext, after its fault address, inside the ucontext that follows siginfo
	signalReturn: contextRule(armSP, 128+176+8,
		0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31),
	endsInCall:   armEndsInCall,
	stubRule:     armStubRule,
	edgeRule:     armEdgeRule,
	framePointer: recordRule(armFP, armFP),
	needsBinary:  rule{kind: needsBinary},
	notCode:      rule{kind: notCode},
}

// armLeaf is the rule where the return address is still in its register, under a frame of some size.
func armLeaf(size int32) rule {
	return rule{kind: ordinary, cfaRegister: armSP, cfaOffset: size, returnIn: armLink}
}

// armWord returns the instruction at an offset, or 0 if there is none.
func armWord(code string, at int) uint32 {
	if at < 0 || at+4 > len(code) {
		return 0
	}
	return binary.LittleEndian.Uint32([]byte(code[at : at+4]))
}

func armEndsInCall(code string) bool {
	word := armWord(code, len(code)-4)
	return word&0xfc000000 == 0x94000000 || word&0xfefff000 == 0xd63f0000 // bl; blr and its authenticating forms
}

// armStubRule knows that only the table's head, which binds lazily, touches the stack.
func armStubRule(code window, offset uint64) rule {
	const push = 0xa9bf7bf0 // stp x16, x30, [sp, #-16]!
	for back := 4; back <= 16 && uint64(back) <= offset; back += 4 {
		if armWord(code.before, len(code.before)-back) == push {
			return armLeaf(16)
		}
	}
	return armLeaf(0)
}

func armEdgeRule(code window) (rule, bool) {
	const (
		ret, retA, retB      = 0xd65f03c0, 0xd65f0bff, 0xd65f0fff
		signA, signB         = 0xd503233f, 0xd503237f
		checkA, checkB       = 0xd50323bf, 0xd50323ff
		callTarget           = 0xd503245f             // bti c
		setFP                = 0x910003fd             // mov x29, sp
		pushRecord, pushMask = 0xa9a07bfd, 0xffe07fff // stp x29, x30, [sp, #-n]!
	)
	switch word := armWord(code.after, 0); word {
	case ret, retA, retB, signA, signB, checkA, checkB, callTarget:
		return armLeaf(0), true
	case setFP:
		return recordRule(armSP, armFP), true
	default:
		return armLeaf(0), word&pushMask == pushRecord
	}
}
