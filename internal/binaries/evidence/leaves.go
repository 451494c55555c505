package evidence

import (
	"slices"

	"golang.org/x/arch/x86/x86asm"

	"github.com/profsym/profsym/internal/base/spans"
	"github.com/profsym/profsym/internal/object"
)

// JudgeLeaves adds to a verdict whether instructions begin at the link-time addresses where samples were taken.
// That covers functions that call nothing. It tells only on x86, whose instructions differ in length. Call it under mmap.Guard.
func (v *Verdict) JudgeLeaves(file *object.File, leaves []uint64) {
	mode := map[string]int{"x86_64": 64, "i386": 32}[file.Arch]
	if mode == 0 || file.DebugOnly {
		return
	}
	leaves = spans.Sort(leaves)
	step := (len(leaves) + maxAddresses - 1) / maxAddresses
	for at := 0; at < len(leaves); at += step {
		v.Leaves++
		if !mayBeginInstruction(file, leaves[at], mode) {
			v.Strays++
		}
	}
}

// mayBeginInstruction decodes up to an address from each place at which an earlier instruction could begin.
// Those ways soon join, and in another build they miss about one address in four.
func mayBeginInstruction(file *object.File, address uint64, mode int) bool {
	const window, longest = 64, 15
	code := file.Loaded(address - window)
	if len(code) < window+longest || !file.InCode(address-window) {
		return true
	}
	var begins [window + longest + 1]bool
	anyLength := func(at int) {
		for length := range longest {
			begins[at+length] = true
		}
	}
	anyLength(0)
	for at := range window {
		if !begins[at] {
			continue
		}
		instruction, err := x86asm.Decode(code[at:at+longest], mode)
		// The decoder lacks most of VEX, EVEX and XOP, and zeros may be padding of any length.
		if err != nil || instruction.Op == 0 || slices.Contains([]byte{0xc4, 0xc5, 0x62, 0x8f, 0}, code[at]) {
			anyLength(at + 1)
		} else {
			begins[at+instruction.Len] = true
		}
	}
	return begins[window]
}
