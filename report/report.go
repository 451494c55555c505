// Package report tells how much of a profile got names and lines, why the rest did not, and what would mend it.
// Its structs are also the JSON of --report and of profsym inspect --json.
package report

import (
	"cmp"
	"slices"
	"strings"

	"github.com/profsym/profsym/symbol"
)

// A Report is about one input. Percentages are of all its frames. A frame is one entry of a stack,
// whatever is inlined there, and counts with the weight of its sample.
type Report struct {
	Input  string `json:"input"`
	Format string `json:"format,omitempty"`
	Output string `json:"output,omitempty"`
	Error  string `json:"error,omitempty"` // why it could not be read or written

	Weight       float64 `json:"weight"`      // the total of the samples
	WeightType   string  `json:"weight_type"` // "samples", or the sample type that stands in for a count
	WeightUnit   string  `json:"weight_unit"` // such as "count" or "bytes"
	NameCoverage float64 `json:"name_coverage"`
	LineCoverage float64 `json:"line_coverage"`

	Binaries []Binary      `json:"binaries"` // those that lack the most first
	Notes    []symbol.Note `json:"notes"`
}

// A Binary is the part of a report that is about one binary.
type Binary struct {
	Name    string         `json:"name"` // empty for addresses outside every mapping, and where the profile has none
	BuildID symbol.BuildID `json:"build_id,omitempty"`

	Share        float64 `json:"share"`
	WithoutNames float64 `json:"without_names"`
	WithoutLines float64 `json:"without_lines"`

	Found      bool   `json:"found"`            // some file was used for it
	Unverified bool   `json:"unverified"`       // nothing proves that this file is the recorded one
	Cause      string `json:"cause,omitempty"`  // why anything is missing
	Remedy     string `json:"remedy,omitempty"` // what would mend it, where something can

	Attempts []symbol.Attempt `json:"attempts"`

	stubs   float64 // the part of WithoutLines that no build would give lines
	standIn string  // what to call a mapping that the profile does not name
}

// Assess fills in the report's coverage and binaries. A profile without frames is fully covered.
func (r *Report) Assess(usages []symbol.Usage) {
	var total, unnamed, lineless float64
	for _, u := range usages {
		total += u.Frames
		unnamed += u.Frames - u.Named
		lineless += u.Frames - u.WithLines
	}
	r.NameCoverage = 100 - percent(unnamed, total)
	r.LineCoverage = 100 - percent(lineless, total)
	r.Binaries = make([]Binary, len(usages))
	r.Notes = append([]symbol.Note{}, r.Notes...)
	for i, u := range usages {
		b := Binary{
			Name: u.Binary.Name, BuildID: u.Binary.BuildID, Attempts: append([]symbol.Attempt{}, u.Attempts...),
			Share: percent(u.Frames, total), WithoutNames: percent(u.Frames-u.Named, total), WithoutLines: percent(u.Frames-u.WithLines, total),
			Found:      slices.ContainsFunc(u.Attempts, symbol.Attempt.Used),
			Unverified: slices.ContainsFunc(u.Attempts, func(a symbol.Attempt) bool { return a.Used() && a.Unverified }),
		}
		b.stubs = percent(u.Stubs, total)
		b.standIn = standIn(u)
		b.Cause, b.Remedy = diagnose(u)
		if u.Named == u.Frames { // as when the recorder has named the kernel's frames
			b.Remedy, _, _ = strings.Cut(b.Remedy, "; for names alone, ")
		}
		r.Binaries[i] = b
	}
	slices.SortStableFunc(r.Binaries, func(a, b Binary) int {
		return cmp.Compare(b.WithoutNames+b.WithoutLines, a.WithoutNames+a.WithoutLines)
	})
}

func percent(part, whole float64) float64 {
	if whole == 0 {
		return 0
	}
	return 100 * part / whole
}
