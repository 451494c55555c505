// A static function lies between two exported ones, so that stripping leaves code without a name.
#define KEEP __attribute__((noinline))

int calls = 1;
int sizes[64];

static inline int square(int n) { return n * n; }

KEEP int area(int side) { return square(side) + calls++; }

static KEEP int hidden(int n) {
  int total = 0;
  while (n-- > 0) total += area(sizes[n & 63]);
  return total;
}

KEEP __attribute__((weak)) int volume(int side) { return hidden(side) * side; }

int main(int count, char **words) { return volume(count); }
