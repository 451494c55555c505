package perf

import (
	"math/bits"

	"github.com/profsym/profsym/formats/internal/perf/perfdata"
	"github.com/profsym/profsym/internal/object"
	"github.com/profsym/profsym/internal/unwind"
)

// A registerOrder is how perf numbers an architecture's registers: its asm/perf_regs.sample.
type registerOrder struct {
	arch  *unwind.Arch // nil where only the program counter is of use
	pc    int
	dwarf []int8 // the DWARF number of each; -1 for none
}

// registerOrderOf returns the order of a machine, or nil if it is unknown.
// A capture that was killed does not name its machine, but perf asks for all registers that it has.
func registerOrderOf(arch string, mask uint64) *registerOrder {
	const allOfAMD64, allOfARM64 = 0xff0fff, 1<<33 - 1
	switch arch = object.NormalArch(arch); {
	case arch == "x86_64", arch == "" && mask == allOfAMD64:
		// AX BX CX DX SI DI BP SP, IP FLAGS CS SS DS ES FS GS, R8 to R15
		dwarf := []int8{0, 3, 2, 1, 4, 5, 6, 7, -1, -1, -1, -1, -1, -1, -1, -1, 8, 9, 10, 11, 12, 13, 14, 15}
		return &registerOrder{unwind.ArchOf("x86_64"), 8, dwarf}
	case arch == "aarch64", arch == "" && mask&(1<<46-1) == allOfARM64:
		dwarf := make([]int8, 32) // X0 to X30, SP
		for i := range dwarf {
			dwarf[i] = int8(i)
		}
		return &registerOrder{unwind.ArchOf("aarch64"), 32, dwarf}
	case arch == "i386":
		return &registerOrder{pc: 8}
	case arch == "arm":
		return &registerOrder{pc: 15}
	case arch == "riscv64":
		return &registerOrder{pc: 0}
	}
	return nil
}

// decode reads the values of the registers in a mask. It reports whether the program counter is among them.
func (o *registerOrder) decode(mask uint64, values perfdata.Words, into *unwind.Registers) bool {
	*into = unwind.Registers{}
	c := values.Cursor()
	for rest := mask; rest != 0; rest &= rest - 1 {
		switch number, value := bits.TrailingZeros64(rest), c.U64(); {
		case number == o.pc:
			into.PC = value
		case number < len(o.dwarf) && o.dwarf[number] >= 0:
			into.Set(int(o.dwarf[number]), value)
		}
	}
	return mask>>o.pc&1 != 0
}

// stackPointer returns the stack pointer among decoded registers.
func (o *registerOrder) stackPointer(registers *unwind.Registers) uint64 {
	return registers.Values[o.dwarf[o.pc-1]] // both orders have it just before the program counter
}
