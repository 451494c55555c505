// Keeps a processor busy in generated code until standard input ends.
function fibonacci(n) {
  return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

fibonacci(30);
console.log("ready");
setInterval(() => fibonacci(27), 1);
process.stdin.on("end", () => process.exit()).resume();
