package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/profsym/profsym/internal/base/text"
	"github.com/profsym/profsym/symbol"
)

// An Inspection says what an input holds and which files it needs.
type Inspection struct {
	Input       string   `json:"input"`
	Format      string   `json:"format"`
	Events      []string `json:"events"`
	SampleTypes []string `json:"sample_types"`
	Seconds     float64  `json:"duration_seconds"`
	Weight      float64  `json:"weight"`      // the total of the samples
	WeightType  string   `json:"weight_type"` // "samples", or the sample type that stands in for a count
	WeightUnit  string   `json:"weight_unit"` // such as "count" or "bytes"
	OSRelease   string   `json:"os_release"`
	Arch        string   `json:"arch"`

	Processes []Process     `json:"processes"` // the heaviest first
	Binaries  []Need        `json:"binaries"`  // the heaviest first
	Notes     []symbol.Note `json:"notes"`
}

// A Process is the part of a profile that one process has.
type Process struct {
	PID   int     `json:"pid"`
	Name  string  `json:"name"`
	Share float64 `json:"share"` // percent of the samples
}

// A Need is a binary of a profile, and what would be found for it.
type Need struct {
	Nameless bool             `json:"nameless,omitempty"` // it is mapped, but the profile does not name its file
	Name     string           `json:"name"`
	BuildID  symbol.BuildID   `json:"build_id,omitempty"`
	Share    float64          `json:"share"` // percent of the frames
	Status   Status           `json:"status"`
	Path     string           `json:"path,omitempty"` // the best file that was found
	Attempts []symbol.Attempt `json:"attempts"`
}

// Status is what would be found for a binary.
type Status string

// The statuses.
const (
	FoundLines Status = "found"
	FoundNames Status = "found without debug info"
	NotFound   Status = "not found"
	NotNeeded  Status = "not needed" // the input has all that there is to know
	NoFile     Status = "no file"    // no file is behind these addresses
)

// finding is the status with the file that would be used, or with why the one that is there would not.
func (n *Need) finding() string {
	refused, anyRefused := mostTelling(n.Attempts, func(a symbol.Attempt) bool {
		return a.Outcome == symbol.BuildIDMismatch || a.Outcome == symbol.ParseError
	})
	switch {
	case n.Status == NotFound && anyRefused:
		return string(n.Status) + ": " + describe(refused, symbol.Binary{})
	case n.Path == "":
		return string(n.Status)
	case slices.ContainsFunc(n.Attempts, func(a symbol.Attempt) bool { return a.Path == n.Path && a.Unverified }):
		return string(n.Status) + ": " + n.Path + " (unverified)"
	}
	return string(n.Status) + ": " + n.Path
}

// Lines returns the inspection for people. With verbose it lists every process and attempt.
func (in *Inspection) Lines(verbose bool) []string {
	const shownProcesses = 10
	var out strings.Builder
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	row := func(cells ...string) { fmt.Fprintln(table, strings.Join(printable(cells), "\t")) }
	seconds := ""
	if in.Seconds > 0 {
		seconds = fmt.Sprintf("%.3f s", in.Seconds)
	}
	for _, fact := range [][]string{
		{"input", in.Input}, {"format", in.Format}, {"events", strings.Join(in.Events, ", ")}, {"sample types", strings.Join(in.SampleTypes, ", ")},
		{"duration", seconds}, {"total", amount(in.Weight, in.WeightType, in.WeightUnit)}, {"os_release", in.OSRelease}, {"architecture", in.Arch},
	} {
		if fact[1] != "" {
			row(fact...)
		}
	}
	if len(in.Processes) > 0 {
		row()
		row("  share", "pid", "process")
	}
	for i, p := range in.Processes {
		if i == shownProcesses && !verbose {
			row(fmt.Sprintf("and %d more; -v lists them all", len(in.Processes)-i))
			break
		}
		row(fmt.Sprintf("%7s", text.Percent(p.Share)), fmt.Sprint(p.PID), p.Name)
	}
	row()
	row(" frames", "binary", "build ID", "symbols")
	for _, b := range in.Binaries {
		row(fmt.Sprintf("%7s", text.Percent(b.Share)), b.label(), cmp.Or(string(b.BuildID), "-"), b.finding())
	}
	_ = table.Flush() // into memory
	lines := strings.Split(strings.TrimSuffix(out.String(), "\n"), "\n")
	for _, b := range in.Binaries {
		if verbose && len(b.Attempts) > 0 {
			lines = append(append(lines, "", text.Printable(b.Name)), printable(attemptLines(b.Attempts))...)
		}
	}
	return append(lines, printable(NoteLines(in.Notes))...)
}

func (n *Need) label() string {
	if n.Nameless {
		return noName
	}
	return cmp.Or(n.Name, noMapping)
}
