#include "ledger.h"

#ifndef _WIN32
#define __stdcall
#define __fastcall
#define __declspec(x)
#endif
#define CALLED __attribute__((noinline))

volatile int sink;

namespace books {
struct Clerk {
  int desk;
  CALLED int audit(const Ledger<int> &ledger) const;
  CALLED int audit(int amount) const;
};

CALLED static int rounded(int amount) { return amount / 100 * 100 + sink; }

int Clerk::audit(const Ledger<int> &ledger) const {
  int sum = ledger.total();
  return rounded(sum) + desk;
}

int Clerk::audit(int amount) const {
  sink = amount;
#include "fees.inc"
  return clamp(amount, desk) + SEED;
}
} // namespace books

extern "C" CALLED int __stdcall post(int amount, int times) { return amount * times + sink; }
extern "C" CALLED int __fastcall refund(int amount) { return sink - amount; }

extern "C" __declspec(dllexport) int settle(int *entries, int count) {
  books::Clerk clerk{sink};
  int sum = clerk.audit(books::Ledger<int>{entries, count});
  sum += clerk.audit(sum);
  return post(sum, count) + refund(sum) + 1;
}
