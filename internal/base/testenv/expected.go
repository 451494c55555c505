package testenv

import (
	"strconv"
	"strings"
	"testing"
)

// Expected reads a file under testdata whose lines have an address and then, after tabs, its frames.
func Expected(t testing.TB, name string) (addresses []uint64, frames [][]string) {
	t.Helper()
	for line := range strings.Lines(string(Read(t, name))) {
		fields := strings.Split(strings.TrimSpace(line), "\t")
		address, err := strconv.ParseUint(fields[0], 0, 64)
		if err != nil {
			t.Fatal(err)
		}
		addresses = append(addresses, address)
		frames = append(frames, fields[1:])
	}
	return addresses, frames
}
