package model

import (
	"strings"

	"github.com/profsym/profsym/symbol"
)

// Readers move each caller's address back into its call instruction. That is wrong for a kernel frame that was
// interrupted: its address is the next instruction to run, and may be a function's first. Only the name of the
// frame inside it shows that, so both addresses are symbolized and the choice is made afterwards.

// HasKernelNames reports whether any location in the core kernel has a name.
// If none does, nothing can have told interrupted frames from callers yet.
func (p *Profile) HasKernelNames() bool {
	for i := range p.Locations {
		if l := &p.Locations[i]; p.inKernelImage(l) && symbol.HasName(l.Frames) {
			return true
		}
	}
	return false
}

// ExpectInterrupts serves a reader whose kernel callers all come moved back by one byte. It adds a location for
// the exact address of each that may have been interrupted, and has p.Settle call [SettleInterrupts].
// It returns the new locations by the old. The leaves must be exact already.
func (p *Profile) ExpectInterrupts() map[LocationID]LocationID {
	type place struct {
		env     int
		address uint64
	}
	starts := map[place]MappingID{}
	for id, m := range p.Mappings {
		if m.Binary.Kind.InKernel() {
			starts[place{m.Env, m.Start}] = MappingID(id)
		}
	}
	if len(starts) == 0 {
		return nil
	}
	inImage := make([]bool, len(p.Locations))
	pending := make([]bool, len(p.Locations)) // kernel addresses that have no exact location yet
	for i := range p.Locations {
		l := &p.Locations[i]
		inImage[i] = p.inKernelImage(l)
		pending[i] = l.Mapping != NoMapping && !l.Fixed && p.Mappings[l.Mapping].Binary.Kind.InKernel()
	}
	exact := map[LocationID]LocationID{}
	for i := range p.Samples {
		stack := p.Stacks.At(p.Samples[i].Stack)
		for depth := 1; depth < len(stack); depth++ {
			caller := stack[depth]
			if !pending[caller] || !inImage[stack[depth-1]] {
				continue
			}
			pending[caller] = false
			l := p.Locations[caller]
			// The first byte of a module or a BPF program was moved back out of its mapping.
			mapping, beginsThere := starts[place{p.Mappings[l.Mapping].Env, l.Address + 1}]
			if !beginsThere {
				mapping = l.Mapping
			}
			exact[caller] = p.addCandidate(mapping, l.Address+1)
		}
	}
	if len(exact) > 0 {
		p.afterSymbolizing(func() { SettleInterrupts(p, exact) })
	}
	return exact
}

// SettleInterrupts replaces each kernel caller that was interrupted, and so had made no call, by its exact address.
func SettleInterrupts(p *Profile, exact map[LocationID]LocationID) {
	entries := make([]bool, len(p.Locations))
	found := false
	for i := range p.Locations {
		entries[i] = isInterruptEntry(p.kernelFunction(LocationID(i)))
		found = found || entries[i]
	}
	for _, candidate := range exact {
		p.Locations[candidate].Wanted = false
	}
	for id := 0; found && id < p.Stacks.Len(); id++ {
		stack := p.Stacks.At(StackID(id))
		for i := 1; i < len(stack); i++ {
			if !entries[stack[i-1]] || callsHandler(p.kernelFunction(stack[i]), p.kernelFunction(stack[i-1])) {
				continue
			}
			if candidate, isKernelCaller := exact[stack[i]]; isKernelCaller {
				stack[i] = candidate
			}
		}
	}
}

func (p *Profile) inKernelImage(l *Location) bool {
	return l.Mapping != NoMapping && p.Mappings[l.Mapping].Binary.Kind == symbol.KernelImage
}

// kernelFunction returns the symbol of a location in the core kernel, or "".
func (p *Profile) kernelFunction(id LocationID) string {
	l := &p.Locations[id]
	if !p.inKernelImage(l) || len(l.Frames) == 0 {
		return ""
	}
	return l.Frames[len(l.Frames)-1].LinkageName
}

// isInterruptEntry reports whether a symbol is assembly code that runs on top of an interrupted kernel's saved
// registers. The names are those of arch/x86/entry/entry_*.S and arch/arm64/kernel/entry.S.
func isInterruptEntry(name string) bool {
	switch name {
	case // x86 since Linux 5.8, with the IDT or FRED
		"asm_common_interrupt", "asm_spurious_interrupt", "asm_fred_entrypoint_kernel", "exc_xen_hypervisor_callback":
	case // x86 before that: interrupts
		"common_interrupt", "common_spurious", "spurious_interrupt", "apic_timer_interrupt", "error_interrupt", "irq_work_interrupt",
		"call_function_interrupt", "call_function_single_interrupt", "reschedule_interrupt", "reboot_interrupt",
		"irq_move_cleanup_interrupt", "thermal_interrupt", "threshold_interrupt", "deferred_error_interrupt", "x86_platform_ipi",
		"uv_bau_message_intr1", "kvm_posted_intr_ipi", "kvm_posted_intr_wakeup_ipi", "kvm_posted_intr_nested_ipi",
		"xen_hvm_callback_vector", "xen_do_hypervisor_callback", "hyperv_callback_vector", "hyperv_reenlightenment_vector",
		"hv_stimer0_callback_vector", "acrn_hv_callback_vector":
	case // and exceptions
		"page_fault", "async_page_fault", "general_protection", "invalid_op", "int3", "divide_error", "device_not_available",
		"double_fault", "stack_segment", "segment_not_present", "machine_check", "nmi":
	case // x86's ways out, which are labels of their own in kallsyms
		"ret_from_intr", "retint_kernel", "error_exit", "error_return", "paranoid_exit", "end_repeat_nmi",
		"restore_regs_and_return_to_kernel", "native_iret", "native_irq_return_iret":
	case // arm64 since Linux 5.14
		"el1h_64_irq", "el1h_64_fiq", "el1h_64_sync", "el1h_64_error":
	case // arm64 before that
		"el1_irq", "el1_fiq", "el1_sync", "el1_error", "el1_preempt", "el1_da", "el1_ia", "el1_sp_pc":
	default:
		return strings.HasPrefix(name, "asm_sysvec_") || strings.HasPrefix(name, "asm_exc_")
	}
	return true
}

// callsHandler recognizes the two names that Linux 5.8 passed from entry code to the C functions which that code calls.
func callsHandler(caller, callee string) bool {
	return (callee == "common_interrupt" || callee == "spurious_interrupt") && (caller == "asm_"+callee || strings.Contains(caller, "fred_"))
}
