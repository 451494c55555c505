// Two functions with the same code, which the linker folds. It keeps the first, whose name sorts last.
volatile int sap;

static inline int flow(int amount) {
  sap = sap * 31 + amount;
  return sap ^ (sap >> 7);
}

__attribute__((noinline)) int stock(int n) {
  return flow(flow(flow(n)));
}

__attribute__((noinline)) int scion(int n) {
  return flow(flow(flow(n)));
}

int main(int count, char**) { return stock(count) + scion(count + 1); }
