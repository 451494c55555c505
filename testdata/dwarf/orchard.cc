#include "orchard.h"

namespace orchard {

int harvested = 3;
static volatile long seasons[4] = {1, 2, 3, 4};

// Nothing calls this. It is long, so that once dropped to address 0 it overlaps live code.
int unused(Basket &basket) {
#define TEN(x) x x x x x x x x x x
  TEN(TEN(asm volatile(".fill " PADDING ", 1, 0");))
  basket.add(basket.count);
  return basket.count;
}

APART int Basket::heaviest() const {
  int most = 0;
  for (int i = 0; i < (count & 7); i++) most = weights[i] > most ? weights[i] : most;
  return most;
}

APART int pick(Basket &basket, int trees) {
  eachTree(trees, [&](int tree) {
    if (__builtin_expect(tree > 1000, 0)) {
      printf("tree %d is beyond the fence\n", tree);
      abort();
    }
    basket.add(tree * seasons[tree & 3]);
  });
  return basket.heaviest();
}

} // namespace orchard
