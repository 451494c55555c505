package unwind

import (
	"encoding/binary"
	"slices"
	"testing"

	"github.com/profsym/profsym/internal/base/testenv"
)

func TestTheTopOfTheStack(t *testing.T) {
	p := &program{file: open(t, testenv.Path("unwind/leaves-x86_64")), code: InBinary, Unwinder: New(&amd64)}
	p.table = NewTable(p.file)
	const sp = 0x7000
	words := map[string]uint64{"sp+32": sp + 32}
	for s := range p.file.Symbols() {
		words[s.Name] = s.Addr
	}
	for name, c := range map[string]struct {
		fp          uint64 // from sp
		precise     bool
		stack, want []string
	}{
		"direct call":   {8, false, []string{"after_direct", "", "in_start"}, []string{"in_leaf", "after_direct", "in_start"}},
		"indirect call": {8, false, []string{"after_indirect", "", "in_start"}, []string{"in_leaf", "after_indirect", "in_start"}},
		"tail call":     {8, false, []string{"after_wrapper", "", "in_start"}, []string{"in_leaf", "after_wrapper", "in_start"}},
		"no call":       {8, false, []string{"in_framed", "", "in_start"}, []string{"in_leaf", "in_start"}},
		"stale direct call": {
			16, false, []string{"after_direct", "", "sp+32", "after_framed", "", "in_start"}, []string{"in_framed", "after_framed", "in_start"},
		},
		"stale indirect call": {
			16, false, []string{"after_indirect", "", "sp+32", "after_framed", "", "in_start"}, []string{"in_framed", "after_framed", "in_start"},
		},
		"precise, after the call":  {0, true, []string{"after_call", "", "in_start"}, []string{"at_call", "in_start"}},
		"precise, before the call": {0, true, []string{"", "in_start"}, []string{"at_call", "in_start"}},
		"imprecise, stale word":    {0, false, []string{"after_call", "in_start"}, []string{"at_call", "in_start"}},
	} {
		var stack []byte
		for _, word := range c.stack {
			stack = binary.LittleEndian.AppendUint64(stack, words[word])
		}
		var want []uint64
		for _, word := range c.want {
			want = append(want, words[word])
		}
		registers := Registers{PC: want[0], Precise: c.precise}
		registers.Set(x86SP, sp)
		registers.Set(x86FP, sp+c.fp)
		if got, end := p.Unwind(p, &registers, stack); !slices.Equal(addresses(got), want) || end != Complete {
			t.Errorf("%s: got %x (%v), want %x", name, addresses(got), end, want)
		}
	}
}
