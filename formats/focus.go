package formats

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/formats/internal/view"
	"github.com/profsym/profsym/internal/base/text"
	"github.com/profsym/profsym/symbol"
)

func (o WriteOptions) selects() bool { return o.Focus != nil || o.Ignore != nil }

// selectStacks returns a copy of a profile with only the samples that Focus and Ignore leave, and tells how many those are.
func (o WriteOptions) selectStacks(p *model.Profile, inner *model.WriteOptions) (*model.Profile, error) {
	if !o.selects() {
		return p, nil
	}
	column, err := p.Column(*inner)
	if err != nil {
		return nil, err
	}
	inner.Omitted = make([]bool, p.Stacks.Len())
	var flags []string
	for _, rule := range []struct {
		flag       string
		expression *regexp.Regexp
		wanted     bool
	}{{"--focus", o.Focus, true}, {"--ignore", o.Ignore, false}} {
		if rule.expression == nil {
			continue
		}
		matching, err := view.Matching(p, *inner, rule.expression)
		if err != nil {
			return nil, err
		}
		for stack, matches := range matching {
			inner.Omitted[stack] = inner.Omitted[stack] || matches != rule.wanted
		}
		flag := rule.flag + " " + rule.expression.String()
		if slices.ContainsFunc(p.Samples, func(s model.Sample) bool { return matching[s.Stack] }) {
			flags = append(flags, flag)
			continue
		}
		tell(inner, symbol.Note{
			Code: "no-match", Text: flag + " matches no function",
			Remedy: `--rows 0 lists the names, whose parameters match only with --demangle full; in a regular expression, write \ before each of ( ) [ ] * + ?`,
		})
	}
	selected := *p
	selected.Keep(func(stack model.StackID, _ model.TaskID) bool { return !inner.Omitted[stack] })
	if whole := sizeOf(p, column); whole > 0 && len(flags) > 0 {
		kept := text.Percent(100 * sizeOf(&selected, column) / whole)
		message := fmt.Sprintf("%s kept %s of all %s", strings.Join(flags, " "), kept, view.Measure(p, column))
		if view.IsDifference(p) {
			message += ", the base's included"
		}
		tell(inner, symbol.Note{Code: "selected", Text: message})
	}
	return &selected, nil
}

func sizeOf(p *model.Profile, column int) float64 {
	var size float64
	for i := range p.Samples {
		size += math.Abs(float64(p.Samples[i].Value(column)))
	}
	return size
}

// tell gives a note to the caller, and to the formats that show the report.
func tell(options *model.WriteOptions, note symbol.Note) {
	options.LeftOut(note)
	options.Coverage = append(slices.Clip(options.Coverage), "  note: "+note.Text)
}
