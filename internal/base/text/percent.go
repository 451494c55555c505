package text

import "fmt"

// Percent prints a percentage without rounding a part to nothing or to all.
func Percent(percent float64) string {
	switch {
	case percent > 0 && percent < 0.05:
		return "<0.1%"
	case percent < 100:
		percent = min(percent, 99.9)
	}
	return fmt.Sprintf("%.1f%%", percent)
}
