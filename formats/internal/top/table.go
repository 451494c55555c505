package top

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/formats/internal/view"
	"github.com/profsym/profsym/internal/base/text"
)

const (
	numberColumns = 4  // the first ones, aligned to the right
	widestColumn  = 60 // a longer name pushes the rest of its own row aside
)

type table struct {
	title, measure, others string
	column                 model.ValueType
	duration               time.Duration
	shown, rest            []function
}

func (t *table) String() string {
	if len(t.shown) == 0 {
		return t.heading(0) + "\n"
	}
	var sum int64
	var size float64 // what is 100%: as in pprof, negative values count by their size
	for _, f := range slices.Concat(t.shown, t.rest) {
		sum += f.self
		size += math.Abs(float64(f.self))
	}
	amount := func(value int64) string { return formatAmount(value, t.column.Unit) }
	share := func(value int64) string { return fmt.Sprintf("%.1f%%", 100*float64(value)/max(size, 1)) }

	rows := [][]string{{"self", "self%", "total", "total%", "function", "hottest line", "binary"}}
	for _, f := range t.shown {
		name := f.Name
		if !f.called {
			name += " (inlined)"
		}
		rows = append(rows, []string{amount(f.self), share(f.self), amount(f.total), share(f.total), name, source(f.hottest), f.Binary})
	}
	if len(t.rest) > 0 {
		var self int64
		for _, f := range t.rest {
			self += f.self
		}
		rows = append(rows, []string{amount(self), share(self), "", "", fmt.Sprintf("(%d more)", len(t.rest))})
	}
	return t.heading(sum) + "\n\n" + align(rows)
}

func (t *table) heading(sum int64) string {
	heading := formatAmount(sum, t.column.Unit) + " " + t.measure
	if t.duration > 0 {
		heading += " in " + formatAmount(int64(t.duration), "nanoseconds")
	}
	if t.title != "" {
		heading = t.title + ": " + heading
	}
	if t.others != "" {
		return text.Printable(heading) + "\nOther events, for --sample-type: " + text.Printable(t.others)
	}
	return text.Printable(heading)
}

func source(c *view.Frame) string {
	if c.File == "" || c.Line == 0 {
		return model.BaseName(c.File)
	}
	return model.BaseName(c.File) + ":" + strconv.Itoa(c.Line)
}

// align lays out rows under the heads in the first, leaving out columns that have nothing but a head.
func align(rows [][]string) string {
	widths := make([]int, len(rows[0]))
	for _, row := range rows[1:] {
		for i := range row {
			row[i] = text.Printable(row[i])
			if row[i] != "" {
				widths[i] = max(widths[i], len(rows[0][i]), min(utf8.RuneCountInString(row[i]), widestColumn))
			}
		}
	}
	var out strings.Builder
	for _, row := range rows {
		var line strings.Builder
		for i, cell := range row {
			if i < numberColumns {
				fmt.Fprintf(&line, "%*s  ", widths[i], cell)
			} else if widths[i] > 0 {
				fmt.Fprintf(&line, "%-*s  ", widths[i], cell)
			}
		}
		out.WriteString(strings.TrimRight(line.String(), " ") + "\n")
	}
	return out.String()
}

// formatAmount shows a value in the largest unit that it fills, to three digits. Counts below a million are exact.
func formatAmount(value int64, unit string) string {
	if value == 0 {
		return "0"
	}
	steps := model.UnitSteps(unit)
	size, best := math.Abs(float64(value)), steps[0]
	for _, s := range steps {
		if size >= s.Size {
			best = s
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
