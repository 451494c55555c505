package main

var ceiling = 100

func clamp(n int) int {
	if n > ceiling {
		return ceiling
	}
	return n * n
}
