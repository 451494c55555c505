//go:build !linux

package main

import "log"

func main() { log.Fatal("bench: it reads /proc and the packages of Debian") }
