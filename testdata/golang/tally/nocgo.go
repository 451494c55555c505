//go:build !cgo

package main

func fromC(n int) int { return 3 * n }
