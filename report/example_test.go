package report_test

import (
	"fmt"
	"strings"

	"github.com/profsym/profsym/report"
	"github.com/profsym/profsym/symbol"
)

// profsym.Symbolizer returns its reports ready. A program that drives package formats itself makes them like this,
// from the binaries of a profile's summary.
func Example() {
	r := report.Report{Input: "cpu.pb.gz", Weight: 40, WeightType: "samples"}
	r.Assess([]symbol.Usage{
		{Binary: symbol.Binary{Name: "/opt/app"}, Frames: 75, Named: 75, WithLines: 75},
		{Binary: symbol.Binary{Name: "/lib/libz.so"}, Frames: 25, Attempts: []symbol.Attempt{{Path: "/lib/libz.so", Outcome: symbol.FileNotFound}}},
	})
	fmt.Println(strings.Join(r.Lines(false), "\n"))
	// Output:
	// cpu.pb.gz: 40 samples; 75.0% of frames have names, 75.0% have lines
	//    25.0% libz.so, no names: /lib/libz.so was not found
	//          fix: give the binary itself or its package with --symbol-path, or the recording machine's root with --sysroot
}
