# Functions without CFI, and a caller that has it. The labels are where tests stop and return.
	.text
	.globl _start
_start:
	.cfi_startproc
	.cfi_undefined %rip
	call caller
in_start:
	hlt
	.cfi_endproc

caller:
	.cfi_startproc
	push %rbp
	.cfi_def_cfa_offset 16
	.cfi_offset %rbp, -16
	mov %rsp, %rbp
	.cfi_def_cfa_register %rbp
	call leaf
after_direct:
	call *%rax
after_indirect:
	call wrapper
after_wrapper:
	call framed
after_framed:
	hlt
	.cfi_endproc

wrapper:
	.cfi_startproc
	jmp leaf
	.cfi_endproc

# Its CFA is found from the stack pointer.
pushes:
	.cfi_startproc
	push %rbx
	.cfi_def_cfa_offset 16
at_call:
	call leaf
after_call:
	hlt
	.cfi_endproc

leaf:
	nop
in_leaf:
	nop
	ret

framed:
	push %rbp
	mov %rsp, %rbp
	sub $16, %rsp
in_framed:
	nop
	leave
	ret
