// Keeps a processor busy in a function of its own until standard input ends.
#include <poll.h>
#include <stdio.h>

volatile long sink;

__attribute__((noinline)) void spin_inside(void) {
  for (int i = 0; i < 1000000; i++)
    sink += i;
}

int main(void) {
  puts("ready");
  fflush(stdout);
  for (struct pollfd input = {0, POLLIN, 0}; poll(&input, 1, 1) == 0;)
    spin_inside();
}
