function fibonacci(n) {
  if (n < 2) return n;
  return fibonacci(n - 1) + fibonacci(n - 2);
}

for (const end = Date.now() + 300; Date.now() < end; ) fibonacci(25);
