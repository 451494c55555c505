package report

import (
	"fmt"
	"testing"

	"github.com/profsym/profsym/symbol"
)

func TestManyInputsShareTheirAdvice(t *testing.T) {
	var digest Digest
	for i, lacking := range []float64{10, 20, 60} {
		r := assessed(complete("/opt/app", 100-lacking), missing("/opt/a.so", lacking))
		r.Input = fmt.Sprint(i, ".data")
		r.Notes = []symbol.Note{{Code: "lost", Text: fmt.Sprint(lacking, " samples were lost"), Remedy: "raise -m"}}
		if i > 0 {
			r.Notes = append(r.Notes, symbol.Note{Code: "filter-ignored", Text: "--time was not applied"})
		}
		digest.Add(r)
	}
	digest.Add(&Report{Input: "idle.data"})
	wantLines(t, digest.Lines(), `
3 inputs: on average 70.0% of frames have names, 70.0% have lines
   30.0% a.so, no names: /opt/a.so was not found
         fix: give the binary or its debug file with --symbol-path, or the recording machine's root with --sysroot
  note: 0.data: 10 samples were lost (and the like in 2 more)
         fix: raise -m
  note: 1.data and 1 more: --time was not applied
  note: idle.data: no samples with frames`)
}
