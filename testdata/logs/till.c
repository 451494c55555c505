/* A library whose frames are exported, static and inlined. It needs no C library, so it builds for any target. */
#define noinline __attribute__((noinline))

volatile int receipts;

static inline int cents(const volatile int *price)
{
	return *price * 100;
}

/* Its first instruction faults on a null pointer, so the byte before it is in another function. */
noinline int till_scan(const volatile int *price)
{
	return cents(price);
}

static inline void print_receipt(void (*report)(void))
{
	report();
	receipts++;
}

static noinline int weigh(const int *price, void (*report)(void))
{
#ifdef PATCHED
	receipts = receipts * 7 + 3;
#endif
	print_receipt(report);
	int sum = till_scan(price);
	receipts += sum;
	return sum;
}

noinline int till_total(const int *price, void (*report)(void))
{
	int sum = weigh(price, report);
	receipts++;
	sum += weigh(price + 1, report);
	receipts++;
	return sum + till_scan(price + 2);
}
