/* A module whose code lies in several sections, with .init.text among them. */
#include "mix.h"

section(".modinfo") static const char name[] = "name=ring_buf";
section(".modinfo") static const char vermagic[] = "vermagic=" RELEASE " SMP mod_unload ";

extern unsigned schedule(unsigned);
unsigned ring_sum(unsigned);
static volatile unsigned head = 1;

static noinline unsigned ring_next(unsigned at)
{
#ifdef PATCHED
	head += schedule(at) + schedule(head) + schedule(at + 1);
#endif
	return mix(at, head);
}

noinline unsigned ring_push(unsigned value)
{
	head = ring_next(value);
	return schedule(mix(head, value)) + 1;
}

section(".init.text") int init_module(void)
{
	return ring_push(mix(head, 5)) + ring_sum(head);
}

section(".exit.text") void cleanup_module(void)
{
	head = rotate(head, 3);
}

section(".text.unlikely") __attribute__((aligned(64))) unsigned ring_overflow(unsigned lost)
{
	return ring_push(mix(lost, head)) + 2;
}
