package formats_test

import (
	"context"
	"os"
	"strings"

	"github.com/profsym/profsym/formats"
	"github.com/profsym/profsym/symbol"
)

// A program with its own table of names needs only this package.
func Example() {
	const heap = `heap profile: 3: 4096 [3: 4096] @ heapprofile
3: 4096 [3: 4096] @ 0x401010 0x402020

MAPPED_LIBRARIES:
00400000-00403000 r-xp 00000000 08:01 42 /opt/app
`
	functionOfPage := map[uint64]string{0x401: "load", 0x402: "main"}

	ctx := context.Background()
	profile, err := formats.Read(ctx, "app.heap", strings.NewReader(heap), formats.ReadOptions{})
	if err != nil {
		panic(err)
	}
	defer profile.Close()
	var results []symbol.Result
	for _, request := range profile.Requests() {
		var result symbol.Result
		for _, address := range request.Addresses {
			result.Frames = append(result.Frames, []symbol.Frame{{LinkageName: functionOfPage[address.Value>>12]}})
		}
		results = append(results, result)
	}
	if err := profile.Resolve(results); err != nil {
		panic(err)
	}
	if err := profile.Write(ctx, os.Stdout, formats.WriteOptions{Format: formats.Folded}); err != nil {
		panic(err)
	}
	// Output:
	// main;load 4096
}
