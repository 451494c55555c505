// Two releases of one program. The second has a function more, which moves all the others.
#define CALLED __attribute__((noinline))
volatile int sink;
CALLED int first(int n) { return sink = n; }
#if RELEASE == 2
CALLED int audit(int n) { return sink += n * 7 + (n >> 3); }
#endif
CALLED int price(int n) { return sink = n * 3; }
struct table { int (*near)(int); char gap[300]; int (*far)(int); };
struct table table = {price, {0}, price};
int (*volatile pointer)(int) = price;
CALLED int total(struct table *t, int n) {
#if RELEASE == 2
	n += audit(n) * 5;
#endif
	n += price(n);
	n ^= t->near(n);
	n += t->far(n + 1);
	return pointer(n) + 1;
}
CALLED int checkout(int n) { return total(&table, n) + total(&table, n + 1); }
#ifdef STATEMENTS
CALLED void restock(int n) {
	first(n);
	price(n);
	checkout(n);
	first(n + 1);
	price(n + 2);
	checkout(n + 3);
}
#endif
void _start(void) { for (;;) sink = checkout(first(sink)); }
