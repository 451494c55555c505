// Package interrupts knows the symbols through which Linux enters an interrupt or exception.
// In a stack, the frame under one was interrupted: its address is the next instruction, not a return address.
package interrupts

import "strings"

// IsEntry reports whether a symbol is assembly code that runs on top of an interrupted kernel's saved
// registers. The names are those of arch/x86/entry/entry_*.S and arch/arm64/kernel/entry.S.
func IsEntry(name string) bool {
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

// CallsHandler recognizes the two names that Linux 5.8 passed from entry code to the C functions which that code calls.
func CallsHandler(caller, callee string) bool {
	return (callee == "common_interrupt" || callee == "spurious_interrupt") && (caller == "asm_"+callee || strings.Contains(caller, "fred_"))
}
