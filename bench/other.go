//go:build !linux

package main

import "log"

func main() { log.Fatal("bench: the peers and the packages are those of Debian") }
