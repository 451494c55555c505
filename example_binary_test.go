package profsym_test

import (
	"context"
	"fmt"

	"github.com/profsym/profsym"
	"github.com/profsym/profsym/symbol"
	"github.com/profsym/profsym/userspace"
)

func ExampleSymbolizer_OpenBinary() {
	ctx := context.Background()
	s, err := profsym.New(profsym.Options{SymbolPaths: []string{"testdata/demo/symbols"}})
	if err != nil {
		panic(err)
	}
	defer s.Close()
	binary, err := s.OpenBinary(ctx, userspace.Target{Path: "testdata/demo/raytrace"}) // stripped; its build ID finds the debug file
	if err != nil {
		panic(err)
	}
	defer binary.Close()
	frames, err := binary.Frames(ctx, []uint64{0x20189a})
	if err != nil {
		panic(err)
	}
	for _, frame := range frames[0] {
		fmt.Println(symbol.Demangle(frame.LinkageName, symbol.DemangleShort), frame.Line)
	}
	// Output:
	// Sphere::intersect 31
	// Scene::nearest 42
}
