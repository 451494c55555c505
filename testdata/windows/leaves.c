// Each public function is followed by a static one. None needs an entry in the exception table.
#define PUBLIC __declspec(dllexport) __attribute__((noinline))
#define STATIC static __attribute__((noinline))

volatile int sink;

STATIC int hidden_first(int amount);
STATIC int hidden_second(int amount);

PUBLIC int branches(int amount) {
  if (amount > 3) return hidden_first(amount);
  while (sink < amount) sink += 2;
  return sink;
}

STATIC int hidden_first(int amount) { return amount * sink; }

PUBLIC int jumps(int amount) { return hidden_second(amount + sink); }

STATIC int hidden_second(int amount) { return amount - sink; }
