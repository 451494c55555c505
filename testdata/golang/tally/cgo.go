package main

// __attribute__((noinline)) int triple(int n) { return 3 * n; }
import "C"

func fromC(n int) int { return int(C.triple(C.int(n))) }
