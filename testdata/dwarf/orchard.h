// Declared by hand, so that the fixtures need no system headers and build for any target.
extern "C" {
int printf(const char *format, ...);
int atoi(const char *text);
[[noreturn]] __attribute__((cold)) void abort();
}

#define INLINE __attribute__((always_inline)) inline
#define APART __attribute__((noinline))

namespace orchard {

extern int harvested;

template <typename T> INLINE T clamp(T value, T low, T high) {
  return value < low ? low : value > high ? high : value;
}

struct Basket {
  int weights[8];
  int count;

  INLINE void add(int weight) {
    weights[count++ & 7] = clamp(weight, 1, 500);
    harvested += weight;
  }
  int heaviest() const;
};

template <typename Visit> INLINE void eachTree(int trees, Visit visit) {
  for (int tree = 0; tree < trees; tree++) visit(tree);
}

int pick(Basket &basket, int trees);

} // namespace orchard
