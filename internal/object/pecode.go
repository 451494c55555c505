package object

import (
	"encoding/binary"

	"golang.org/x/arch/x86/x86asm"
)

// maxFollowed bounds the code that is decoded for one function.
const maxFollowed = 16 << 10

// An instruction is what one says about the extent of its function.
type instruction struct {
	size   int  // 0 if it cannot be decoded
	skips  int  // how far past its end it may branch within the function
	mayEnd bool // nothing need follow it; that holds of a call too, which may not return
}

// followCode returns how many bytes from a function's start are surely its own. They end with the first
// instruction that may be the last, and that no branch passes over.
func followCode(code []byte, arch string) uint64 {
	var end, reached int
	for end < len(code) {
		next := decodeInstruction(code[end:], arch)
		end += next.size
		if next.skips > 0 {
			reached = max(reached, end+next.skips)
		}
		if next.size == 0 || next.mayEnd && reached < end {
			break
		}
	}
	return uint64(end)
}

func decodeInstruction(code []byte, arch string) instruction {
	switch arch {
	case "x86_64":
		return decodeX86(code, 64)
	case "i386":
		return decodeX86(code, 32)
	case "aarch64":
		return decodeArm64(code)
	}
	return instruction{}
}

// decodeX86 trusts only short branches. Compilers for Windows leave those between functions to the linker, in the long form.
func decodeX86(code []byte, bits int) instruction {
	var window [32]byte // the decoder reads past the end of a cut AVX instruction
	copy(window[:], code)
	decoded, err := x86asm.Decode(window[:], bits)
	if err != nil || decoded.Op == 0 || decoded.Len > len(code) {
		return instruction{}
	}
	result := instruction{size: decoded.Len}
	if distance, isBranch := decoded.Args[0].(x86asm.Rel); isBranch && decoded.PCRel == 1 {
		result.skips = int(distance)
	}
	switch decoded.Op {
	case x86asm.RET, x86asm.LRET, x86asm.IRETD, x86asm.IRETQ, x86asm.JMP, x86asm.LJMP, x86asm.CALL, x86asm.INT, x86asm.UD1, x86asm.UD2, x86asm.HLT:
		result.mayEnd = true
	}
	return result
}

// decodeArm64 trusts only conditional branches, since B is also a tail call.
func decodeArm64(code []byte) instruction {
	const size = 4
	if len(code) < size {
		return instruction{}
	}
	word := binary.LittleEndian.Uint32(code)
	result := instruction{size: size}
	switch {
	case word>>24 == 0x54, word>>25&0x3f == 0x1a: // B.cond; CBZ and CBNZ
		result.skips = size*int(int32(word<<8)>>13) - size
	case word>>25&0x3f == 0x1b: // TBZ and TBNZ
		result.skips = size*int(int32(word<<13)>>18) - size
	case word>>26&0x1f == 0x05, word>>25 == 0x6b, word>>21 == 0x6a1, word>>16 == 0: // B and BL; BR, BLR and RET; BRK; UDF
		result.mayEnd = true
	}
	return result
}

// LeafSize returns how many bytes surely belong to a function of a PE file that the exception table lacks, at most limit.
func (f *File) LeafSize(start, limit uint64) uint64 {
	rva := start - f.pe.base
	if next := f.pe.searchRuntimeFunctions(rva) + 1; next < f.pe.runtimeFunctionCount() {
		limit = min(limit, f.pe.runtimeFunction(next).begin-rva)
	}
	code := f.pe.at(uint32(rva))
	return followCode(code[:min(uint64(len(code)), limit, maxFollowed)], f.Arch)
}
