package search_test

import (
	"context"
	"fmt"
	"log"
	"path/filepath"

	"github.com/profsym/profsym/search"
	"github.com/profsym/profsym/symbol"
	"github.com/profsym/profsym/userspace"
)

// A request without addresses tells which files a finder has for a binary.
func Example() {
	finder := search.New(search.Options{SymbolPaths: []string{"../testdata/dwarf/forms/link"}})
	s, err := userspace.New(finder, userspace.Options{})
	if err != nil {
		log.Fatal(err)
	}
	result, err := s.Symbolize(context.Background(), symbol.Request{Binary: symbol.Binary{Name: "/srv/orchard"}})
	if err != nil {
		log.Fatal(err)
	}
	for _, attempt := range result.Attempts {
		if attempt.Used() {
			fmt.Printf("%s: %s\n", filepath.Base(attempt.Path), attempt.Outcome)
		}
	}
	// Output:
	// orchard: no debug info
	// orchard.debug: ok
}
