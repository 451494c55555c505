static inline __attribute__((always_inline)) unsigned rotate(unsigned x, int by)
{
	return x << by | x >> (32 - by);
}

static inline __attribute__((always_inline)) unsigned mix(unsigned a, unsigned b)
{
	a ^= rotate(b, 7);
	return a * 0x9e3779b1u;
}

#define noinline __attribute__((noinline))
#define section(name) __attribute__((section(name), used))
