package profsym_test

import (
	"context"
	"fmt"
	"log"

	"github.com/profsym/profsym"
	"github.com/profsym/profsym/symbol"
)

type fromDatabase struct{ functions map[uint64]string }

func (d fromDatabase) Symbolize(_ context.Context, request symbol.Request) (symbol.Result, error) {
	result := symbol.Result{Frames: make([][]symbol.Frame, len(request.Addresses))}
	for i, address := range request.Addresses {
		if name, ok := d.functions[address.Value]; ok {
			result.Frames[i] = []symbol.Frame{{LinkageName: name, File: "from-the-database.cc", Line: 1}}
		}
	}
	return result, nil
}

// The program is position-independent, so the address that ran is not the one in the database.
func ExampleLinkTime() {
	s, err := profsym.New(profsym.Options{
		SymbolPaths: []string{"testdata/dwarf/forms/link/orchard"},
		First:       []symbol.Symbolizer{profsym.LinkTime(fromDatabase{map[uint64]string{0x7a0: "heaviest"}})},
		MemoryLimit: 1 << 30,
	})
	if err != nil {
		log.Fatal(err)
	}
	defer s.Close()
	results, err := s.Resolve(context.Background(), symbol.Request{
		Binary:    symbol.Binary{Name: "/srv/orchard"},
		Mappings:  []symbol.Mapping{{Start: 0x55d000000000, Limit: 0x55d000001000}},
		Addresses: []symbol.Address{{Value: 0x55d0000007a0}, {Value: 0x55d000000650}},
	})
	if err != nil {
		fmt.Println(err)
		return
	}
	for _, frames := range results[0].Frames {
		fmt.Println(frames[0].LinkageName, frames[0].Line)
	}
	// Output:
	// heaviest 1
	// printf@plt 0
}
