// Each pair has the same code, and the function that is kept has the name that sorts last.
#define APART __attribute__((noinline))
int puts(const char *);

static APART int sow(int n) { return n * n * 31 + puts("static"); }
static APART int hoe(int n) { return n * n * 31 + puts("static"); }

APART int weed(int n) { return n * n * 37 + puts("global"); }
APART int rake(int n) { return n * n * 37 + puts("global"); }

// Not folded: one function with a public name.
int __garden_water(int n) { return sow(n) + hoe(n + 1); }
int water(int n) __attribute__((alias("__garden_water")));
