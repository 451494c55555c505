package model

import (
	"slices"
	"strings"

	"github.com/profsym/profsym/symbol"
)

// SettleInterrupts replaces each kernel caller that was interrupted, and so had made no call, by its exact address.
func SettleInterrupts(p *Profile, exact map[LocationID]LocationID) {
	entries := make([]bool, len(p.Locations))
	found := false
	for i := range p.Locations {
		l := &p.Locations[i]
		if l.Mapping != NoMapping && p.Mappings[l.Mapping].Binary.Kind == symbol.KernelImage && len(l.Frames) > 0 {
			entries[i] = isInterruptEntry(l.Frames[len(l.Frames)-1].LinkageName)
			found = found || entries[i]
		}
	}
	for _, candidate := range exact {
		p.Locations[candidate].Wanted = false
	}
	for id := 0; found && id < p.Stacks.Len(); id++ {
		stack := p.Stacks.At(StackID(id))
		for i := 1; i < len(stack); i++ {
			if !entries[stack[i-1]] {
				continue
			}
			if candidate, isKernelCaller := exact[stack[i]]; isKernelCaller {
				stack[i] = candidate
			}
		}
	}
}

// isInterruptEntry reports whether the processor, not a call, enters a function of x86's or arm64's kernel.
func isInterruptEntry(name string) bool {
	return strings.HasPrefix(name, "asm_sysvec_") || strings.HasPrefix(name, "asm_exc_") ||
		slices.Contains([]string{
			"asm_common_interrupt", "asm_spurious_interrupt",
			"el1h_64_irq", "el1h_64_fiq", "el1h_64_sync", "el1h_64_error",
		}, name)
}
