ENTRY(start_kernel)
SECTIONS {
	. = 0xffffffff81000000;
	.text : { _text = .; _stext = .; *(.text .text.*) _etext = .; }
	.rodata : ALIGN(256) { *(.rodata .rodata.*) }
	.notes : { *(.note.gnu.build-id) }
	.data : { *(.data .bss) _edata = .; }
	.init.text : ALIGN(256) { _sinittext = .; *(.init.text) _einittext = .; }
	/DISCARD/ : { *(.comment .eh_frame .note.*) }
}
