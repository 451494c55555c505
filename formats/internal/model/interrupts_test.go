package model

import (
	"testing"

	"github.com/profsym/profsym/symbol"
)

func TestWhichCallersWereInterrupted(t *testing.T) {
	for _, c := range []struct {
		inner, outer string
		interrupted  bool
	}{
		{"asm_sysvec_apic_timer_interrupt", "f", true},
		{"asm_exc_page_fault", "f", true},
		{"asm_fred_entrypoint_kernel", "f", true},
		{"apic_timer_interrupt", "f", true},
		{"page_fault", "f", true},
		{"el1_irq", "f", true},
		{"el1h_64_irq", "f", true},
		{"common_interrupt", "f", true},
		{"common_interrupt", "asm_common_interrupt", false}, // a C function since Linux 5.8
		{"common_interrupt", "fred_entry_from_kernel", false},
		{"smp_apic_timer_interrupt", "apic_timer_interrupt", false},
		{"el1_interrupt", "el1h_64_irq_handler", false},
		{"asm_fred_entry_from_kvm", "f", false},
	} {
		b := NewBuilder()
		kernel := b.Mapping(Mapping{Binary: symbol.Binary{Kind: symbol.KernelImage}})
		stack := b.Stacks.Intern([]LocationID{b.Location(kernel, 0x10, 0), b.Location(kernel, 0x1f, 0)})
		b.Values(stack, b.Task(Task{}))
		b.ExpectInterrupts()
		b.Locations[0].Frames = []symbol.Frame{{LinkageName: c.inner}}
		b.Locations[1].Frames = []symbol.Frame{{LinkageName: c.outer}}
		b.PostProcess()
		if got := b.Locations[b.Stacks.At(stack)[1]].Address == 0x20; got != c.interrupted {
			t.Errorf("%s in %s: interrupted is %v", c.inner, c.outer, got)
		}
	}
}
