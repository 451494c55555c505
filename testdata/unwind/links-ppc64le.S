# The states of a function's link register and frame, as the ELFv2 ABI's prologue goes through them.
	.text
	.abiversion 2
	.globl _start
_start:
	.cfi_startproc
frameless:
	mflr 0
	.cfi_register 65, 0
	stdu 1, -32(1)
	.cfi_def_cfa_offset 32
unsaved:
	std 0, 48(1)
	.cfi_offset 65, 16
saved:
	nop
	.cfi_endproc
undescribed:
	nop
