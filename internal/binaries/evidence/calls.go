package evidence

import (
	"encoding/binary"

	"github.com/profsym/profsym/internal/object"
	"github.com/profsym/profsym/internal/source/dwarf"
)

// longestCall is the size of x86's call through [base+index*scale+disp32], less any prefix.
const longestCall = 7

// callBefore tells whether the instruction that ends at an address is a call.
func callBefore(file *object.File, address uint64) dwarf.CallSite {
	if !file.InCode(address - 1) {
		return dwarf.CallAbsent
	}
	code := file.Loaded(address - longestCall)
	if len(code) < longestCall {
		return dwarf.CallUnknown
	}
	var order binary.ByteOrder = binary.LittleEndian
	if file.BigEndian && file.Arch != "aarch64" {
		order = binary.BigEndian
	}
	word, half := order.Uint32(code[longestCall-4:]), order.Uint16(code[longestCall-2:])
	var found bool
	switch file.Arch {
	case "x86_64", "i386":
		found = code[longestCall-5] == 0xe8 && file.InCode(address+uint64(int32(word))) || endsInIndirectCall(code[:longestCall])
	case "aarch64": // BL; BLR, also with pointer authentication
		found = address%4 == 0 && (word>>26 == 0b100101 || word&0xfefff000 == 0xd63f0000)
	case "arm": // BL, BLX to a label and to a register; then the same in Thumb
		found = address%4 == 0 && (word>>24&0xf == 0xb || word>>25 == 0x7d || word&0x0ffffff0 == 0x012fff30) ||
			address%2 == 0 && (word&0xc000f800 == 0xc000f000 || half&0xff87 == 0x4780 || insideThumbCall(file, address))
	case "riscv64", "riscv32": // JAL and JALR that write ra; C.JALR
		found = address%2 == 0 && (word&0xfff == 0x0ef || word&0x7fff == 0x00e7 || half&0xf07f == 0x9002)
	case "ppc64", "ppc": // b, bclr and bcctr with the link bit
		found = address%4 == 0 && word&1 == 1 && (word>>26 == 18 || word>>26 == 19)
	case "s390x": // BRASL and BASR that write r14
		found = address%2 == 0 && (order.Uint16(code[longestCall-6:]) == 0xc0e5 || half&0xfff0 == 0x0de0)
	default:
		return dwarf.CallUnknown
	}
	if found {
		return dwarf.CallFound
	}
	return dwarf.CallAbsent
}

// insideThumbCall reports whether an address is the second half of a BL or BLX. Android's unwinder moves a caller back
// by the length of its call, two or four bytes, so no one distance leads to all return addresses.
func insideThumbCall(file *object.File, address uint64) bool {
	code := file.Loaded(address - 2)
	return len(code) >= 4 && binary.LittleEndian.Uint32(code)&0xc000f800 == 0xc000f000
}

// endsInIndirectCall looks for x86's opcode FF /2, whose ModRM and SIB bytes give its length.
func endsInIndirectCall(code []byte) bool {
	for at := 0; at+2 <= len(code); at++ {
		modRM := code[at+1]
		if code[at] != 0xff || modRM>>3&7 != 2 {
			continue
		}
		mode, base, length := modRM>>6, modRM&7, 2
		if mode != 3 && base == 4 && at+2 < len(code) { // a SIB byte follows, and has the base
			base = code[at+2] & 7
			length++
		}
		switch {
		case mode == 1:
			length++
		case mode == 2, mode == 0 && base == 5:
			length += 4
		}
		if at+length == len(code) {
			return true
		}
	}
	return false
}
