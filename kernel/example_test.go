package kernel_test

import (
	"context"
	"fmt"
	"log"

	"github.com/profsym/profsym/kernel"
	"github.com/profsym/profsym/search"
	"github.com/profsym/profsym/symbol"
)

func Example() {
	// The folder holds several kernels. The release chooses one, and the anchor undoes KASLR.
	finder := search.New(search.Options{SymbolPaths: []string{"../testdata/kernel"}})
	result, err := kernel.New(finder, kernel.Options{}).Symbolize(context.Background(), symbol.Request{
		Env: symbol.Environment{
			OSRelease: "6.1.0-demo",
			Kernel:    symbol.Kernel{Anchor: "_text", AnchorAddress: 0xffffffffa5600000},
		},
		Binary:    symbol.Binary{Kind: symbol.KernelImage},
		Mappings:  []symbol.Mapping{{Start: 0xffffffffa5600000, Limit: 0xffffffffa6600000}},
		Addresses: []symbol.Address{{Value: 0xffffffffa5600006}},
	})
	if err != nil {
		log.Fatal(err)
	}
	for _, frame := range result.Frames[0] {
		fmt.Printf("%s %s:%d\n", frame.LinkageName, frame.File, frame.Line)
	}
	// Output:
	// rotate /opt/demo/mix.h:3
	// mix /opt/demo/mix.h:8
	// pick_next_task /opt/demo/kernel.c:10
}
