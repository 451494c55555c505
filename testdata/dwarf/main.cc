#include "orchard.h"

static APART int weigh(int trees) {
  struct Scale {
    int tare;
    APART int net(int gross) { return orchard::clamp(gross - tare, 0, orchard::harvested); }
  } scale{trees};
  auto report = [&](int weight) APART { return printf("%d\n", scale.net(weight)) + 1; };
  orchard::Basket basket;
  basket.count = 0;
  basket.add(trees);
  return report(orchard::pick(basket, trees)) + basket.count;
}

int main(int argc, char **argv) { return weigh(argc > 1 ? atoi(argv[1]) : 5) == 0; }
