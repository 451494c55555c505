# Half of a kernel, which is linked twice: its static functions get namesakes. With LONGER, show has another size.
	.macro function name, size
	.type \name, @function
\name:
	.fill \size, 1, 0x90
	.size \name, \size
	.endm

	.text
	.ifndef LONGER
_text:
	.endif
	function same, 16
	.ifdef LONGER
	function show, 48
	.else
	function show, 32
	.type copy, @function
copy:
	.fill 8, 1, 0x90
.E_copy: # kallsyms lists such a label, so it ends the function
	.fill 8, 1, 0x90
	.size copy, 16
	.endif
	function last, 16
	.ifdef LONGER
_etext:
	.endif
