// Calls inlined two deep, a function without debug info, and a variable.
#define INLINE static inline __attribute__((always_inline))

volatile int steps[16];

INLINE int stride(int n) { return steps[n & 15] * 3; }

INLINE int climb(int n) {
  int height = stride(n);
  if (height > 40) height -= stride(n + 1);
  return height;
}

__attribute__((noinline)) int walk(int count) {
  int total = 0;
  for (int i = 0; i < count; i++) total += climb(i);
  return total;
}

int rest(int n);

void _start(void) {
  for (;;) steps[0] = rest(walk(steps[1]));
}
