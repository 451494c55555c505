// A program without a C library that makes one of each kind of frame. record.py stops it at every instruction.
#define KEEP __attribute__((noinline))

long system_call(long a, long b, long c, long d, long number);
void plain_restorer(void), described_restorer(void);
int without_rules(int (*callback)(int), int n);
int imported(int n);

volatile int sink;

KEEP int leaf(int n) { return n * 3 + sink; }

// Values that live across calls are kept in registers that the function must save.
KEEP int saves_registers(int n) {
  int a = sink, b = sink, c = sink, d = sink, e = sink, f = sink;
  if (leaf(n) == 12345)
    return leaf(a) ^ b;
  sink = a, sink = b, sink = c, sink = d, sink = e, sink = f;
  return n;
}

KEEP int recurse(int n) {
  if (n == 0)
    return leaf(0);
  int result = recurse(n - 1);
  sink = result;
  return result;
}

KEEP void use(volatile char *buffer) { buffer[0] = saves_registers(1); }

KEEP int variable_frame(int n) {
  volatile char buffer[n + sink % 2];
  use(buffer);
  return buffer[0];
}

// On x86-64, GCC describes this frame with expressions.
KEEP int realigned(int n, int a, int b, int c, int d, int e, int on_stack) {
  volatile char aligned[64] __attribute__((aligned(64)));
  volatile char buffer[n + sink % 2];
  use(aligned);
  use(buffer);
  return on_stack + aligned[0];
}

KEEP int calls_realigned(int n) {
  volatile char buffer[n + sink % 2];
  buffer[0] = realigned(n, sink, sink, sink, sink, sink, sink);
  return buffer[0];
}

KEEP void handler(int number) { sink = leaf(number + sink); }

#ifdef __x86_64__
enum { SIGACTION = 13, GETPID = 39, KILL = 62, EXIT = 60 };
#else
enum { SIGACTION = 134, GETPID = 172, KILL = 129, EXIT = 93 };
#endif

KEEP void interrupt(void (*restorer)(void)) {
  enum { SIGNAL = 14, SA_SIGINFO = 4, SA_RESTORER = 0x4000000 };
  volatile long action[4];
  action[0] = (long)handler, action[1] = SA_SIGINFO | SA_RESTORER, action[2] = (long)restorer, action[3] = 0;
  system_call(SIGNAL, (long)action, 0, 8, SIGACTION);
  sink = system_call(system_call(0, 0, 0, 0, GETPID), SIGNAL, 0, 0, KILL);
}

KEEP __attribute__((noreturn)) void quit(void) {
  for (;;)
    system_call(0, 0, 0, 0, EXIT);
}

// Its return address lies beyond its end.
KEEP void ends_in_call(void) {
  sink = leaf(1);
  quit();
}

int main(void) {
  sink = recurse(3);
  sink = variable_frame(24);
  sink = calls_realigned(24);
  sink = without_rules(saves_registers, 2);
  sink = imported(4);
  interrupt(plain_restorer);
  interrupt(described_restorer);
  ends_in_call();
}
