package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/profsym/profsym/internal/locate"
	"github.com/profsym/profsym/internal/text"
	"github.com/profsym/profsym/symbol"
)

const (
	// shownBinaries keeps the short report to a few lines.
	shownBinaries = 5
	// slight is the share below which a gap that nothing can mend is not worth a line.
	slight = 1.0
)

// Lines returns the report for people: the coverage, then what is missing, heaviest first, each with
// its cause and its remedy. With verbose it lists every binary and every attempt. The lines are safe on a terminal.
func (r *Report) Lines(verbose bool) []string {
	if r.Error != "" && r.Binaries == nil {
		return []string{text.Printable(r.Error)}
	}
	lines := []string{fmt.Sprintf("%s: %s %s; %s of frames have names, %s have lines",
		r.Input, count(r.Weight), r.WeightType, share(r.NameCoverage), share(r.LineCoverage))}
	if len(r.Binaries) == 0 {
		lines[0] = r.Input + ": no samples with frames"
	}
	shown, hidden := 0, 0
	var unverified []string
	lastRemedy := ""
	for i := range r.Binaries {
		b := &r.Binaries[i]
		if b.Unverified {
			unverified = append(unverified, b.label())
		}
		switch {
		case verbose:
		case b.Cause == "" || b.Remedy == "" && b.WithoutLines < slight:
			continue
		case shown == shownBinaries:
			hidden++
			continue
		}
		shown++
		lines = append(lines, b.headline())
		if b.Remedy != "" && b.Remedy != lastRemedy {
			lines = append(lines, "         fix: "+b.Remedy)
		} else if b.Remedy != "" {
			lines = append(lines, "         fix: the same")
		}
		if lastRemedy = b.Remedy; verbose {
			lines = append(lines, attemptLines(b.Attempts)...)
		}
	}
	if hidden > 0 {
		lines = append(lines, fmt.Sprintf("  and %d more; -v lists them all", hidden))
	}
	if len(unverified) > 0 {
		lines = append(lines, "  unverified, as no build ID proves that the files are the recorded ones: "+list(unverified))
	}
	return printable(append(lines, noteLines(r.Notes)...))
}

func (b *Binary) label() string { return label(b.Name) }

func label(name string) string {
	if strings.HasPrefix(name, "[kernel.kallsyms]") {
		return "kernel"
	}
	if strings.HasPrefix(name, "//") {
		return name
	}
	return cmp.Or(locate.BaseName(name), "(no mapping)")
}

func (b *Binary) headline() string {
	switch {
	case b.Cause == "":
		return fmt.Sprintf("  %6s %s: complete", share(b.Share), b.label())
	case b.WithoutNames > 0 && 2*b.WithoutNames >= b.WithoutLines:
		return fmt.Sprintf("  %6s %s, no names: %s", share(b.WithoutNames), b.label(), b.Cause)
	case b.WithoutLines > 0 && !slices.ContainsFunc(b.Attempts, lacksSupplement):
		return fmt.Sprintf("  %6s %s, no lines: %s", share(b.WithoutLines), b.label(), b.Cause)
	}
	return fmt.Sprintf("  %6s %s, no inlined frames: %s", share(b.Share), b.label(), b.Cause)
}

func attemptLines(attempts []symbol.Attempt) []string {
	lines := make([]string, len(attempts))
	for i, a := range attempts {
		if lines[i] = fmt.Sprintf("         %s: %s", a.Path, a.Outcome); a.Detail != "" {
			lines[i] += " (" + a.Detail + ")"
		}
	}
	return lines
}

func noteLines(notes []symbol.Note) []string {
	var lines []string
	for _, note := range notes {
		if lines = append(lines, "  note: "+note.Text); note.Remedy != "" {
			lines = append(lines, "         fix: "+note.Remedy)
		}
	}
	return lines
}

func printable(lines []string) []string {
	for i := range lines {
		lines[i] = text.Printable(lines[i])
	}
	return lines
}

// share prints a percentage without rounding a part to nothing or to all.
func share(percent float64) string {
	switch {
	case percent > 0 && percent < 0.05:
		return "<0.1%"
	case percent < 100:
		percent = min(percent, 99.9)
	}
	return fmt.Sprintf("%.1f%%", percent)
}

// count prints a whole number with commas.
func count(n float64) string {
	digits := strconv.FormatFloat(math.Round(n), 'f', 0, 64)
	for at := len(digits) - 3; at > 0; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	return digits
}

func list(names []string) string {
	if len(names) <= shownBinaries {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shownBinaries], ", "), len(names)-shownBinaries)
}
