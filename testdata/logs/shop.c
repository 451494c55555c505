/* Prints one stack as it runs and one as it crashes: as glibc does or, with an argument, as symbolizer markup. */
#define _GNU_SOURCE
#include <execinfo.h>
#include <link.h>
#include <signal.h>
#include <stdio.h>
#include <ucontext.h>
#include <unistd.h>

int till_total(const int *price, void (*report)(void));
static int as_markup;
static void *fault;

static int print_module(struct dl_phdr_info *info, size_t size, void *count)
{
	int id = (*(int *)count)++;
	printf("{{{module:%d:%s:elf:", id, info->dlpi_name);
	for (const ElfW(Phdr) *p = info->dlpi_phdr; p < info->dlpi_phdr + info->dlpi_phnum; p++) {
		const unsigned char *at = (void *)(info->dlpi_addr + p->p_vaddr), *end = at + p->p_memsz;
		while (p->p_type == PT_NOTE && at < end) {
			const ElfW(Nhdr) *note = (void *)at;
			at += sizeof *note + (note->n_namesz + 3) / 4 * 4;
			for (unsigned i = 0; note->n_type == NT_GNU_BUILD_ID && i < note->n_descsz; i++)
				printf("%02x", at[i]);
			at += (note->n_descsz + 3) / 4 * 4;
		}
	}
	printf("}}}\n");
	for (const ElfW(Phdr) *p = info->dlpi_phdr; p < info->dlpi_phdr + info->dlpi_phnum; p++)
		if (p->p_type == PT_LOAD && p->p_flags & PF_X)
			printf("{{{mmap:%#lx:%#lx:load:%d:rx:0x%lx}}}\n", info->dlpi_addr + p->p_vaddr, p->p_memsz, id, p->p_vaddr);
	return 0;
}

static __attribute__((noinline)) void report(void)
{
	void *stack[32];
	int depth = backtrace(stack, 32), modules = 0;
	if (!as_markup) {
		backtrace_symbols_fd(stack, depth, 1);
		return;
	}
	printf("{{{reset}}}\n");
	dl_iterate_phdr(print_module, &modules);
	for (int i = 0; i < depth; i++)
		printf("{{{bt:%d:%p:%s}}}\n", i, stack[i], stack[i] == fault ? "pc" : "ra");
}

static void on_fault(int number, siginfo_t *info, void *context)
{
	fault = (void *)((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
	printf("fault at %p\n", fault);
	report();
	_exit(0);
}

int main(int count, char **arguments)
{
	as_markup = count > 1;
	setbuf(stdout, NULL);
	sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO}, NULL);
	return till_total(NULL, report) + 1;
}
