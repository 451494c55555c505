package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/profsym/profsym/internal/base/text"
)

// These keep the short report short.
const (
	shownRemedies  = 4
	shownPerRemedy = 3
	// slight is the share below which a gap is not worth a line, unless it is the worst that can be mended.
	slight = 0.5
)

// A gap is one line of a report: binaries that lack the same thing.
type gap struct {
	share  float64
	labels []string
	lack   string // empty if nothing is missing
	cause  string
}

func (b *Binary) gap() gap {
	g := gap{share: b.Share, labels: []string{b.label()}, cause: b.Cause}
	withoutLines := b.WithoutLines - b.stubs
	switch {
	case b.Cause == "":
	case b.WithoutNames > 0 && 2*b.WithoutNames >= withoutLines:
		g.share = b.WithoutNames
		g.lack = "no names"
	case withoutLines > 0 && !slices.ContainsFunc(b.Attempts, lacksSupplement):
		g.share = withoutLines
		g.lack = "no lines"
	default:
		g.lack = "no inlined frames"
	}
	return g
}

func (g gap) String() string {
	if g.lack == "" {
		return fmt.Sprintf("  %6s %s: complete", text.Percent(g.share), list(g.labels))
	}
	return fmt.Sprintf("  %6s %s, %s: %s", text.Percent(g.share), list(g.labels), g.lack, g.cause)
}

func (g *gap) add(other gap) {
	g.share += other.share
	g.labels = append(g.labels, other.labels...)
}

// A group is the gaps that one remedy closes, or that have none and share a cause.
type group struct {
	remedy string
	share  float64
	gaps   []gap
}

func groupByRemedy(binaries []Binary) []*group {
	var groups []*group
	groupOf, placeOf := map[[2]string]*group{}, map[[3]string]int{}
	for i := range binaries {
		b := &binaries[i]
		if b.Cause == "" {
			continue
		}
		next, key := b.gap(), [2]string{b.Remedy, ""}
		if b.Remedy == "" {
			key[1] = b.Cause
		}
		if groupOf[key] == nil {
			groupOf[key] = &group{remedy: b.Remedy}
			groups = append(groups, groupOf[key])
		}
		g, alike := groupOf[key], [3]string{b.Remedy, next.lack, next.cause}
		g.share += next.share
		if at, known := placeOf[alike]; known {
			g.gaps[at].add(next)
		} else {
			placeOf[alike] = len(g.gaps)
			g.gaps = append(g.gaps, next)
		}
	}
	slices.SortStableFunc(groups, func(a, b *group) int { return cmp.Compare(b.share, a.share) })
	return groups
}

func (g *group) lines() []string {
	const notable = 5 // percent; smaller gaps go without their own cause
	slices.SortStableFunc(g.gaps, func(a, b gap) int { return cmp.Compare(b.share, a.share) })
	var lines []string
	var rest gap
	for i, next := range g.gaps {
		aloneAtTheEnd := i == len(g.gaps)-1 && rest.labels == nil
		if i == 0 || i < shownPerRemedy && next.share >= notable || aloneAtTheEnd {
			lines = append(lines, next.String())
		} else {
			rest.add(next)
		}
	}
	if rest.labels != nil {
		lines = append(lines, fmt.Sprintf("  %6s %s, likewise", text.Percent(rest.share), list(rest.labels)))
	}
	return append(lines, remedyLines(g.remedy)...)
}

// gapLines tells what is missing, so that each remedy is said once.
func gapLines(binaries []Binary) []string {
	var lines []string
	var hidden gap
	shown, mendable := 0, false
	for _, g := range groupByRemedy(binaries) {
		switch {
		case g.share < slight && g.remedy == "":
		case g.share < slight && mendable, shown == shownRemedies:
			for _, next := range g.gaps {
				hidden.add(next)
			}
		default:
			lines = append(lines, g.lines()...)
			shown++
			mendable = mendable || g.remedy != ""
		}
	}
	if hidden.labels != nil {
		lines = append(lines, fmt.Sprintf("  %6s %s: -v says why", text.Percent(hidden.share), list(hidden.labels)))
	}
	return lines
}
