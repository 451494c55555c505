/* Just enough of a kernel: a banner, code, init code and data. */
#include "mix.h"

const char linux_proc_banner[] = "Linux version %s (%s)\n";
const char linux_banner[] = "Linux version " RELEASE " (demo@demo) #1 SMP\n";
volatile unsigned jiffies = 1;

static noinline unsigned pick_next_task(unsigned load)
{
	return mix(load, jiffies);
}

noinline unsigned schedule(unsigned load)
{
#ifdef PATCHED
	jiffies += load;
#endif
	while (load & 3)
		load = pick_next_task(load);
	return load;
}

noinline unsigned sys_getpid(void)
{
	return schedule(mix(jiffies, 3)) + 1;
}

section(".init.text") void start_kernel(void)
{
	jiffies = mix(sys_getpid(), jiffies);
}
