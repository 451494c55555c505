// What walk.c cannot say in C. bind stands in for the dynamic linker's lazy binding.
#ifdef DEBUG_FRAME
	.cfi_sections .debug_frame
#endif
	.text
	.globl _start, system_call, plain_restorer, described_restorer, without_rules, bind

#ifdef __x86_64__
_start:
	.cfi_startproc
	.cfi_undefined rip
	xor %ebp, %ebp
	call main
	.cfi_endproc

system_call:
	.cfi_startproc
	mov %rcx, %r10
	mov %r8, %rax
	syscall
	ret
	.cfi_endproc

bind:
	.cfi_startproc
	.cfi_def_cfa_offset 24
	add $16, %rsp
	.cfi_def_cfa_offset 8
	pop %rdx // as vfork does
	.cfi_def_cfa_offset 0
	.cfi_register rip, rdx
	push %rdx
	.cfi_def_cfa_offset 8
	.cfi_offset rip, -8
	jmp leaf
	.cfi_endproc

without_rules:
	push %rbp
	mov %rsp, %rbp
	sub $32, %rsp
	mov %rdi, %rax
	mov %esi, %edi
	call *%rax
	leave
	ret

	nop
plain_restorer:
	mov $15, %rax
	syscall
	hlt

	.cfi_startproc simple
	.cfi_signal_frame
	.cfi_escape 0x0f, 4, 0x77, 0xa0, 1, 0x06 // the CFA is stored at rsp+160
	.cfi_escape 0x10, 6, 3, 0x77, 0xf8, 0    // rbp at rsp+120
	.cfi_escape 0x10, 16, 3, 0x77, 0xa8, 1   // rip at rsp+168
	nop
described_restorer:
	mov $15, %eax
	syscall
	hlt
	.cfi_endproc

#else
_start:
	.cfi_startproc
	.cfi_undefined x30
	mov x29, #0
	bl main
	.cfi_endproc

system_call:
	.cfi_startproc
	mov x8, x4
	svc #0
	ret
	.cfi_endproc

bind:
	.cfi_startproc
	.cfi_def_cfa_offset 16
	add sp, sp, #16
	.cfi_def_cfa_offset 0
	b leaf
	.cfi_endproc

without_rules:
	stp x29, x30, [sp, #-48]!
	mov x29, sp
	mov x2, x0
	mov w0, w1
	blr x2
	ldp x29, x30, [sp], #48
	ret

	nop
plain_restorer:
	mov x8, #139
	svc #0
	brk #0

	.cfi_startproc simple
	.cfi_signal_frame
	.cfi_return_column 32
	.cfi_def_cfa sp, 312
	.cfi_offset x29, 232
	.cfi_offset x30, 240
	.cfi_offset sp, 248
	.cfi_offset 32, 256
	nop
described_restorer:
	mov w8, #139
	svc #0
	brk #0
	.cfi_endproc
#endif
	.section .note.GNU-stack, "", %progbits
