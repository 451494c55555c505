package top

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/profsym/profsym/internal/base/text"
)

const (
	gap             = "  "
	widestColumn    = 60 // without a terminal, a longer name pushes the rest of its own row aside
	narrowestColumn = 12 // on a narrow terminal, rows rather wrap than say nothing
)

// layOut aligns rows under the heads in the first, and leaves out columns that have nothing but a head.
// The first columns hold numbers. If width is not 0, the others are shortened to fit it.
func layOut(rows [][]string, numbers, width int) string {
	widths := make([]int, len(rows[0]))
	for _, row := range rows[1:] {
		for i := range row {
			row[i] = text.Printable(row[i])
			size := utf8.RuneCountInString(row[i])
			if width <= 0 {
				size = min(size, widestColumn)
			}
			if size > 0 {
				widths[i] = max(widths[i], len(rows[0][i]), size)
			}
		}
	}
	if width > 0 {
		narrow(widths, numbers, slices.IndexFunc(rows[0], func(head string) bool { return strings.HasSuffix(head, "function") }), width)
	}
	var out strings.Builder
	for _, row := range rows {
		var line strings.Builder
		for i, cell := range row {
			if width > 0 {
				cell = shorten(cell, widths[i])
			}
			if i < numbers {
				fmt.Fprintf(&line, "%*s%s", widths[i], cell, gap)
			} else if widths[i] > 0 {
				fmt.Fprintf(&line, "%-*s%s", widths[i], cell, gap)
			}
		}
		out.WriteString(strings.TrimRight(line.String(), " ") + "\n")
	}
	return out.String()
}

// narrow takes from the widest columns of text until a row fits. That of functions may be twice as wide as others.
func narrow(widths []int, numbers, function, width int) {
	excess := -len(gap) - width
	for i := range widths {
		widths[i] = min(widths[i], max(width, narrowestColumn))
		if widths[i] > 0 {
			excess += widths[i] + len(gap)
		}
	}
	claim := func(i int) int {
		if i == function {
			return widths[i]
		}
		return 2 * widths[i]
	}
	for ; excess > 0; excess-- {
		widest := -1
		for i := numbers; i < len(widths); i++ {
			if widths[i] > narrowestColumn && (widest < 0 || claim(i) > claim(widest)) {
				widest = i
			}
		}
		if widest < 0 {
			return
		}
		widths[widest]--
	}
}

// shorten cuts out the middle. The end keeps more, since it has a function's own name and a line's number.
func shorten(cell string, width int) string {
	if width == 0 || utf8.RuneCountInString(cell) <= width {
		return cell
	}
	runes := []rune(cell)
	head := (width - 1) * 2 / 5
	tail := width - 1 - head
	return string(runes[:head]) + "…" + string(runes[len(runes)-tail:])
}
