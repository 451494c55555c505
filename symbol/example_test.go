package symbol_test

import (
	"context"
	"fmt"
	"log"

	"github.com/profsym/profsym/symbol"
)

// A table is a Symbolizer of one's own.
type table map[uint64]symbol.Frame

func (t table) Symbolize(_ context.Context, request symbol.Request) (symbol.Result, error) {
	result := symbol.Result{Frames: make([][]symbol.Frame, len(request.Addresses))}
	for i, address := range request.Addresses {
		if frame, ok := t[address.Value]; ok {
			result.Frames[i] = []symbol.Frame{frame}
		}
	}
	return result, nil
}

func ExampleChain() {
	chain := symbol.Chain{
		table{0x10: {LinkageName: "parse"}, 0x20: {LinkageName: "print"}},
		table{0x10: {LinkageName: "parse", File: "parse.c", Line: 7}, 0x20: {LinkageName: "print_alias"}},
	}
	result, err := chain.Symbolize(context.Background(), symbol.Request{
		Mappings:  []symbol.Mapping{{Space: symbol.LinkTime}},
		Addresses: []symbol.Address{{Value: 0x10}, {Value: 0x20}},
	})
	if err != nil {
		log.Fatal(err)
	}
	for _, frames := range result.Frames {
		fmt.Println(frames[0].LinkageName, frames[0].Line)
	}
	// Output:
	// parse 7
	// print 0
}

func ExampleDemangle() {
	for _, style := range []symbol.DemangleStyle{symbol.DemangleShort, symbol.DemangleTemplates, symbol.DemangleFull} {
		fmt.Println(symbol.Demangle("_ZN7orchard5clampIiEET_S1_S1_S1_", style))
	}
	// Output:
	// orchard::clamp
	// orchard::clamp<int>
	// int orchard::clamp<int>(int, int, int)
}
