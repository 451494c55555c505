package userspace_test

import (
	"context"
	"fmt"
	"log"

	"github.com/profsym/profsym/search"
	"github.com/profsym/profsym/symbol"
	"github.com/profsym/profsym/userspace"
)

// A profile's addresses are run-time ones, and come with the mapping that they lie in.
func ExampleSymbolizer_Symbolize() {
	finder := search.New(search.Options{SymbolPaths: []string{"../testdata/dwarf/forms/link"}})
	s, err := userspace.New(finder, userspace.Options{})
	if err != nil {
		log.Fatal(err)
	}
	result, err := s.Symbolize(context.Background(), symbol.Request{
		Binary:    symbol.Binary{Name: "/srv/orchard"},
		Mappings:  []symbol.Mapping{{Start: 0x55d000000000, Limit: 0x55d000001000}},
		Addresses: []symbol.Address{{Value: 0x55d0000007a0}, {Value: 0x55d000000650}},
	})
	if err != nil {
		log.Fatal(err)
	}
	for _, frames := range result.Frames {
		fmt.Println(symbol.Demangle(frames[0].LinkageName, symbol.DemangleFull), frames[0].Line)
	}
	// Output:
	// orchard::Basket::heaviest() const 18
	// printf@plt 0
}

func ExampleBinary_Visit() {
	ctx := context.Background()
	s, err := userspace.New(search.New(search.Options{}), userspace.Options{})
	if err != nil {
		log.Fatal(err)
	}
	binary, err := s.Open(ctx, userspace.Target{Path: "../testdata/dwarf/forms/link/orchard"})
	if err != nil {
		log.Fatal(err)
	}
	defer binary.Close() // the strings in the frames end here

	err = binary.Visit(ctx, []uint64{0x805}, func(_ int, frames []symbol.Frame) bool {
		for _, frame := range frames {
			fmt.Printf("%s:%d %s\n", frame.File, frame.Line, frame.Function)
		}
		return true
	})
	if err != nil {
		fmt.Println(err)
	}
	// Output:
	// /opt/demo/orchard/orchard.h:24 add
	// /opt/demo/orchard/orchard.cc:28 operator()
	// /opt/demo/orchard/orchard.h:31 eachTree<orchard::pick(Basket&, int)::<lambda(int)> >
	// /opt/demo/orchard/orchard.cc:23 pick
}
