// Each argument picks a fault for one sanitizer to report.
#include <pthread.h>
#include <stdlib.h>

#include <vector>

#define INLINE static inline __attribute__((always_inline))
#define KEEP __attribute__((noinline))

namespace demo {
void *volatile sink;

template <typename T> INLINE T peek(const T *at) { return *at; }
INLINE int release(pthread_mutex_t *lock) { return pthread_mutex_unlock(lock); }
INLINE int square(int n) { return n * n; }

KEEP int use_after_free(int n) {
  int *cells = new int[n];
  sink = cells;
  delete[] cells;
  return peek(static_cast<int *>(sink));
}

// The summary names the caller, not the standard library's code.
KEEP int in_library(int n) {
  std::vector<int> *cells = new std::vector<int>(n);
  sink = cells;
  delete cells;
  return static_cast<std::vector<int> *>(sink)->size();
}

KEEP int leak(int n) {
  sink = malloc(n);
  sink = nullptr;
  return 0;
}

KEEP int uninitialized(int n) {
  sink = malloc(4 * n);
  if (peek(static_cast<int *>(sink))) abort();
  return 0;
}

KEEP int bad_unlock() {
  pthread_mutex_t *lock = new pthread_mutex_t(PTHREAD_MUTEX_INITIALIZER);
  return release(lock) + 1;
}

KEEP int overflow(int n) { return square(n * 40000); }
}  // namespace demo

int main(int argc, char **argv) {
  volatile int result = 0;
  switch (argv[1][0]) {
    case 'f': result = demo::use_after_free(argc); break;
    case 'v': result = demo::in_library(argc); break;
    case 'l': result = demo::leak(argc); break;
    case 'u': result = demo::uninitialized(argc); break;
    case 'm': result = demo::bad_unlock(); break;
    case 'o': result = demo::overflow(argc); break;
  }
  return result * 0;
}
