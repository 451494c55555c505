/* The module's second unit, whose debug info is at no section's start. */
#include "mix.h"

unsigned ring_sum(unsigned count)
{
	unsigned sum = 0;
	while (count--)
		sum = mix(sum, count);
	return sum;
}
