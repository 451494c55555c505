// g++ gives none of the functions that use WORK a linkage name. The tests find each by the line of its WORK.
#define INLINE __attribute__((always_inline))
#define WORK(n) ({ volatile long kept = n + __LINE__; kept; })

namespace cellar {
namespace {
struct Cask {
  struct Tap;
  INLINE long fill(long n) { return WORK(n); } // cellar::(anonymous namespace)::Cask::fill
  long drain(long n);
};
struct Cask::Tap {
  INLINE long open(long n) { return WORK(n); } // cellar::(anonymous namespace)::Cask::Tap::open
};
__attribute__((noinline)) long Cask::drain(long n) { return WORK(n); } // cellar::(anonymous namespace)::Cask::drain
} // namespace

INLINE static inline long seal(long n) { return WORK(n); } // cellar::seal
extern "C" __attribute__((noinline, used)) long taste(long n) { return WORK(n); } // taste

struct Rack {
  long stock(long n);
};

long Rack::stock(long n) {
  auto first = [n]() INLINE { return WORK(n); }; // cellar::Rack::stock::{lambda at 26:18}::operator()
  auto second = [n]() INLINE { return WORK(n); }; // cellar::Rack::stock::{lambda at 27:19}::operator()
  for (long i = 0; i < n; i++) {
    struct Label {
      INLINE static long write(long n) { return WORK(n); } // cellar::Rack::stock::Label::write
    };
    Label::write(i);
  }
  return first() + second() + Cask().fill(n) + Cask::Tap().open(n) + Cask().drain(n) + seal(n) + taste(n);
}
} // namespace cellar

INLINE static inline long pour(long n) { return WORK(n); } // pour

int main(int count, char **) { return cellar::Rack().stock(count) + pour(count); }
