package profsym_test

import (
	"context"
	"fmt"
	"io"
	"log"

	"github.com/profsym/profsym"
	"github.com/profsym/profsym/formats"
)

func Example() {
	if err := convert(context.Background(), io.Discard, "testdata/demo/perf.data", "testdata/demo/symbols"); err != nil {
		log.Fatal(err)
	}
	// Output:
	// testdata/demo/perf.data: 1690 samples, 100% of frames have lines
}

// convert symbolizes a profile of any format and writes it as pprof.
func convert(ctx context.Context, w io.Writer, path, symbols string) error {
	s, err := profsym.New(profsym.Options{SymbolPaths: []string{symbols}})
	if err != nil {
		return err
	}
	defer s.Close()
	profile, err := s.Open(ctx, path)
	if err != nil {
		return err
	}
	defer profile.Close()
	reports, err := s.Symbolize(ctx, profile)
	if err != nil {
		return err
	}
	fmt.Printf("%s: %.0f samples, %.0f%% of frames have lines\n", path, reports[0].Weight, reports[0].LineCoverage)
	return profile.Write(ctx, w, formats.WriteOptions{Format: formats.Pprof})
}
