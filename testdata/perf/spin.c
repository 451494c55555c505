// Two processes that spin at changing depths. It needs no C library, so its stacks lie in one file.
static long call(long number) {
	long result;
	register long usage __asm__("r10") = 0;
	__asm__ volatile("syscall" : "=a"(result) : "a"(number), "D"(number == 61 ? -1L : 0L), "S"(0L), "d"(0L), "r"(usage)
			 : "rcx", "r11", "memory");
	return result;
}

__attribute__((noipa)) static long spin(long n) {
	volatile long sum = 0;
	while (n-- > 0)
		sum += n;
	return sum;
}

__attribute__((noipa)) static long descend(int depth) {
	volatile long padding[8];
	padding[0] = depth > 0 ? descend(depth - 1) : spin(50000);
	return padding[0] + 1;
}

__attribute__((used)) static void run(void) {
	enum { fork = 57, exit = 60, wait4 = 61 };
	long child = call(fork);
	for (int i = 0; i < 200; i++)
		descend(i % 8);
	if (child != 0)
		call(wait4);
	call(exit);
}

__asm__(".globl _start\n_start:\n.cfi_startproc\n.cfi_undefined rip\nxor %ebp, %ebp\ncall run\nhlt\n.cfi_endproc\n.size _start, .-_start");
