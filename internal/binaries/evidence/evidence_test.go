package evidence

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/profsym/profsym/internal/base/testenv"
	"github.com/profsym/profsym/internal/object"
	"github.com/profsym/profsym/internal/source/dwarf"
)

// fixture returns a program and the addresses to which its calls return, by llvm-objdump.
func fixture(t *testing.T, name string) (file *object.File, returns []uint64) {
	file, err := object.Parse(name, testenv.Read(t, "evidence/"+name), object.Options{})
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(testenv.Read(t, "evidence/"+name+".returns"))) {
		returns = append(returns, 0)
		if _, err := fmt.Sscanf(line, "%x", &returns[len(returns)-1]); err != nil {
			t.Fatal(err)
		}
	}
	return file, returns
}

func TestCallsAreThoseOfTheDisassembler(t *testing.T) {
	for _, name := range []string{"shop-1", "i386", "aarch64", "armv7", "thumbv7", "riscv64", "powerpc64le", "s390x"} {
		file, returns := fixture(t, name)
		text := file.Section(".text")
		lookalikes := 0
		if name == "i386" {
			lookalikes = 1 // x86 cannot be decoded backwards: ff 55 57 is a call, or the end of a lea and two pushes
		}
		for address := text.Addr + longestCall; address <= text.Addr+text.Size; address++ {
			got, want := callBefore(file, address) == dwarf.CallFound, slices.Contains(returns, address)
			if name == "thumbv7" && !want && slices.Contains(returns, address+2) {
				continue // the second half of a call may count too: see insideThumbCall
			}
			if got && !want && lookalikes > 0 {
				lookalikes--
			} else if got != want {
				t.Errorf("%s: a call ends at %#x: %v, want %v", name, address, got, want)
			}
		}
	}
}

// A small change moves only the functions after it, so its misfits are few, but they are neighbours.
func TestMisfitsInOneStretchAreAnotherBuild(t *testing.T) {
	for name, c := range map[string]struct {
		misfits         []int
		proves, refutes bool
	}{
		"scattered":     {[]int{3, 50, 99, 140, 177}, true, false},
		"the last two":  {[]int{198, 199}, false, false},
		"the last five": {[]int{195, 196, 197, 198, 199}, false, true},
	} {
		addresses, sites := make([]uint64, 200), make([]dwarf.CallSite, 200)
		for i := range sites {
			addresses[i], sites[i] = uint64(16*i+1), dwarf.CallFound
			if slices.Contains(c.misfits, i) {
				sites[i] = dwarf.CallAbsent
			}
		}
		if verdict := count(addresses, sites); verdict.Proves() != c.proves || verdict.Refutes() != c.refutes {
			t.Errorf("%s: %+v", name, verdict)
		}
	}
}

func TestVerdicts(t *testing.T) {
	file, own := fixture(t, "shop-1")
	_, other := fixture(t, "shop-2")
	moved := func(by uint64, addresses ...uint64) (callers []uint64) {
		for _, address := range addresses {
			callers = append(callers, address-by)
		}
		return callers
	}
	for name, c := range map[string]struct {
		callers         []uint64
		proves, refutes bool
	}{
		"moved back":        {moved(1, own...), true, false},
		"not moved":         {own, true, false},
		"moved twice":       {moved(2, own...), true, false},
		"too few":           {moved(1, own[0], own[0], own[0], own[1]), false, false},
		"one interrupted":   {append(moved(1, own...), own[0]+1), false, false},
		"function pointers": {append(moved(1, own...), 0x40014f, 0x40015f), true, false},
		"another release":   {moved(1, other...), false, true},
		"moved part way":    {moved(1, slices.Concat(own[:5], other[5:])...), false, true},
		"none":              {nil, false, false},
	} {
		verdict, err := Judge(t.Context(), Code(file), slices.Clone(c.callers))
		if err != nil || verdict.Proves() != c.proves || verdict.Refutes() != c.refutes {
			t.Errorf("%s: %+v, %v", name, verdict, err)
		}
	}
}
