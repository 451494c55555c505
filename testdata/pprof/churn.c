// Spends time and allocates memory in known places, for the legacy profile formats.
#include <stdlib.h>

static void *volatile kept;
static volatile unsigned long sink;

__attribute__((noinline)) static void keep_small(void) { kept = malloc(1024); }
__attribute__((noinline)) static void keep_large(void) { kept = malloc(256 * 1024); }
__attribute__((noinline)) static void drop_medium(void) { free(kept = malloc(16 * 1024)); }

__attribute__((noinline)) static void spin(unsigned long rounds) {
  for (unsigned long i = 0; i < rounds; i++) sink += i * i;
}

int main(void) {
  for (int i = 0; i < 4000; i++) keep_small();
  for (int i = 0; i < 20; i++) keep_large();
  for (int i = 0; i < 500; i++) drop_medium();
  spin(100000000);
  spin(50000000);
  return 0;
}
