// Built without -ffunction-sections: the linker drops .text, with many functions in it, as a whole.
#define LIVE __attribute__((noinline, section(".text.live")))

volatile int basket;

template <int N> __attribute__((noinline)) int shake() { return basket + N; }

#define FALLEN(n) \
  int fallen##n() { asm volatile(".fill " PADDING ", 1, 0x90"); return shake<n>(); }
#define FIVE(n) FALLEN(n##0) FALLEN(n##1) FALLEN(n##2) FALLEN(n##3) FALLEN(n##4)
FIVE(1) FIVE(2) FIVE(3) FIVE(4) FIVE(5) FIVE(6) FIVE(7) FIVE(8)

static inline int weigh(int fruit) {
  basket = basket * 31 + fruit;
  return basket ^ (basket >> 7);
}

LIVE int gather(int count) {
  int total = weigh(count);
  total += weigh(total);
  total -= weigh(total + 1);
  total *= weigh(total + 2);
  return weigh(total);
}

LIVE int main(int count, char**) {
  int total = gather(count);
  total += weigh(total);
  total -= weigh(count);
  return gather(total) + weigh(total);
}
