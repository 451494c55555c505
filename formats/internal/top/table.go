package top

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/formats/internal/view"
	"github.com/profsym/profsym/internal/base/text"
)

// A table puts weights into words.
type table struct {
	*grouping
	totals view.Totals
	unit   string
	width  int
}

func (t *table) heading(p *model.Profile, column int, title string) string {
	heading := t.amount(t.totals.Sum) + " " + view.Measure(p, column)
	switch {
	case t.totals.Base > 0:
		heading += fmt.Sprintf(", %s of the base's %s", t.share(t.totals.Sum), formatAmount(t.totals.Base, t.unit))
	case t.totals.HasBase:
		heading += ", and the base has none"
	case t.totals.Signed:
		heading += ", the sum of gains and losses"
	case p.Duration > 0:
		heading += " in " + formatAmount(int64(p.Duration), "nanoseconds")
	}
	if title != "" {
		heading = title + ": " + heading
	}
	heading = text.Printable(heading) + "\n"
	if others := view.OtherEvents(p, column); others != "" {
		heading += "Other events, for --sample-type: " + text.Printable(others) + "\n"
	}
	return heading
}

func (t *table) body(shown, rest []row) string {
	if len(shown) == 0 {
		return ""
	}
	numbers := 4
	if t.ofTasks { // a thread calls nothing, so its self is its total
		numbers = 2
	}
	line := func(self int64, total []string, words []string) []string {
		return slices.Concat([]string{t.amount(self), t.share(self)}, total[:numbers-2], words)
	}
	heads := []string{"self", "self%", "total", "total%"}
	lines := [][]string{slices.Concat(heads[len(heads)-numbers:], t.heads)}
	for i := range shown {
		r := &shown[i]
		lines = append(lines, line(r.self, []string{t.amount(r.total), t.share(r.total)}, t.cells(r)))
	}
	if len(rest) > 0 {
		var self int64
		for _, r := range rest {
			self += r.self
		}
		lines = append(lines, line(self, []string{"", ""}, []string{fmt.Sprintf("(%d more)", len(rest))}))
	}
	return "\n" + layOut(lines, numbers, t.width)
}

func (t *table) amount(value int64) string { return t.plus(value) + formatAmount(value, t.unit) }

func (t *table) share(value int64) string {
	return fmt.Sprintf("%s%.1f%%", t.plus(value), 100*float64(value)/max(t.totals.Whole, 1))
}

func (t *table) plus(value int64) string {
	if t.totals.Signed && value > 0 {
		return "+"
	}
	return ""
}

// formatAmount shows a value in the largest unit that it fills once rounded, to three digits.
// Counts below a million are exact.
func formatAmount(value int64, unit string) string {
	if value == 0 {
		return "0"
	}
	steps := model.UnitSteps(unit)
	size := math.Abs(float64(value))
	best := steps[0]
	for _, step := range steps[1:] {
		if size >= step.Size-best.Size/2 {
			best = step
		}
	}
	decimals := 0
	switch scaled := size / best.Size; {
	case best == steps[0]:
	case scaled < 9.995:
		decimals = 2
	case scaled < 99.95:
		decimals = 1
	}
	return strconv.FormatFloat(float64(value)/best.Size, 'f', decimals, 64) + best.Suffix
}
