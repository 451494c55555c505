package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/profsym/profsym/internal/base/text"
	"github.com/profsym/profsym/internal/locate"
	"github.com/profsym/profsym/symbol"
)

const indent = "         "

// Lines returns the report for people: the coverage, then what is missing, heaviest first, each with
// its cause and its remedy. With verbose it lists every binary and every attempt. The lines are safe on a terminal.
func (r *Report) Lines(verbose bool) []string {
	if r.Error != "" && len(r.Binaries) == 0 {
		return []string{text.Printable(r.Error)}
	}
	lines := []string{r.Heading()}
	if verbose {
		for i := range r.Binaries {
			b := &r.Binaries[i]
			lines = append(lines, slices.Concat([]string{b.gap().String()}, remedyLines(b.Remedy), attemptLines(b.Attempts))...)
		}
	} else {
		lines = append(lines, gapLines(r.Binaries)...)
	}
	return printable(slices.Concat(lines, unverifiedLines(r.Binaries), NoteLines(r.Notes)))
}

const noFrames = "no samples with frames"

// Heading returns the first of the report's lines, which gives the coverage.
func (r *Report) Heading() string {
	if len(r.Binaries) == 0 {
		return text.Printable(r.Input) + ": " + noFrames
	}
	return text.Printable(fmt.Sprintf("%s: %s; %s of frames have names, %s have lines",
		r.Input, amount(r.Weight, r.WeightType, r.WeightUnit), text.Percent(r.NameCoverage), text.Percent(r.LineCoverage)))
}

func unverifiedLines(binaries []Binary) []string {
	var unverified []string
	for i := range binaries {
		if binaries[i].Unverified {
			unverified = append(unverified, binaries[i].label())
		}
	}
	if len(unverified) == 0 {
		return nil
	}
	return []string{"  unverified, as no build ID proves that the files are the recorded ones: " + list(unverified)}
}

func (b *Binary) label() string {
	switch {
	case strings.HasPrefix(b.Name, "[kernel.kallsyms]"):
		return "kernel"
	case strings.HasPrefix(b.Name, "bpf_prog_"):
		return "BPF"
	case slices.ContainsFunc(b.Attempts, func(a symbol.Attempt) bool { return a.Role == symbol.RoleJIT }):
		return "JIT code"
	case strings.HasPrefix(b.Name, "//"):
		return b.Name
	}
	return cmp.Or(locate.BaseName(b.Name), b.standIn, noMapping)
}

// The labels of code that has no file name.
const (
	noMapping  = "(no mapping)"
	noName     = "(no name)"
	theProgram = "(the program)"
)

// standIn returns the label of a mapping without a name, or "" for any other.
func standIn(u symbol.Usage) string {
	switch {
	case isNamelessProgram(u):
		return theProgram
	case u.Nameless:
		return noName
	}
	return ""
}

// remedyLines gives each step or alternative of a remedy its own line.
func remedyLines(remedy string) []string {
	var lines []string
	lead, step := "fix: ", ""
	for part := range strings.SplitAfterSeq(remedy, "; ") {
		step += part
		if insideBrackets := strings.Count(step, "(") > strings.Count(step, ")"); !insideBrackets {
			lines = append(lines, indent+lead+strings.TrimSpace(step))
			lead = "     "
			step = ""
		}
	}
	switch {
	case remedy == "":
		return nil
	case step != "":
		return append(lines, indent+lead+step)
	}
	return lines
}

func attemptLines(attempts []symbol.Attempt) []string {
	lines := make([]string, len(attempts))
	for i, a := range attempts {
		lines[i] = indent + a.Path + ": " + string(a.Outcome)
		if a.Detail != "" {
			lines[i] += " (" + a.Detail + ")"
		}
	}
	return lines
}

// NoteLines returns notes as a report shows them.
func NoteLines(notes []symbol.Note) []string {
	var lines []string
	for _, note := range notes {
		lines = append(append(lines, "  note: "+note.Text), remedyLines(note.Remedy)...)
	}
	return printable(lines)
}

func printable(lines []string) []string {
	for i := range lines {
		lines[i] = text.Printable(lines[i])
	}
	return lines
}

// count prints a whole number with commas.
func count(n float64) string {
	digits := strconv.FormatFloat(math.Round(n), 'f', 0, 64)
	for at := len(digits) - 3; at > 0; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	return digits
}

// amount prints a total such as "12 samples" or "4,096 bytes of inuse_space".
func amount(weight float64, sampleType, unit string) string {
	if unit == "" || unit == "count" {
		return count(weight) + " " + sampleType
	}
	return count(weight) + " " + unit + " of " + sampleType
}

// list prints the first few of some names, and counts the others. A name that is repeated counts once.
func list(names []string) string {
	const shown = 4
	seen := map[string]bool{}
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		repeated := seen[name]
		seen[name] = true
		return repeated
	})
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}
