package unwind

import (
	"math/rand/v2"
	"testing"
)

func TestStepUsualAgreesWithStep(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	stack := make([]byte, 128)
	for i := range stack {
		stack[i] = byte(random.Uint32())
	}
	offset := func() int { return random.IntN(80) - 72 }
	fast, general, taken := New(&amd64), New(&amd64), 0
	for range 20000 {
		r := rule{kind: ordinary, cfaRegister: uint8(6 + random.IntN(2)), cfaOffset: random.Int32N(160) - 16, returnIn: onStack, returnAt: int32(offset())}
		r.slotCount = uint8(random.IntN(3))
		for i := range r.slotCount {
			r.slots[i] = slot{uint8(random.IntN(16)), int16(offset())}
		}
		r.summarize()
		base := random.Uint64N(64) - 32 // also across the end of memory
		registers, exact := Registers{Known: random.Uint32() | random.Uint32()}, random.IntN(2) == 0
		registers.Values[6] = base + random.Uint64N(160) - 16
		registers.Values[7] = base + random.Uint64N(160) - 16
		for _, u := range []*Unwinder{fast, general} {
			u.stack, u.base, u.registers, u.exact = stack, base, registers, exact
		}
		if !fast.stepUsual(&r) {
			continue
		}
		taken++
		if !general.step(&r) || fast.registers != general.registers || fast.exact != general.exact || fast.guessed != general.guessed {
			t.Fatalf("rule %+v on %+v gives %+v, want %+v", r, registers, fast.registers, general.registers)
		}
	}
	if taken < 100 {
		t.Errorf("only %d rules were usual", taken)
	}
}
