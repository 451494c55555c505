package merge

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/formats/internal/view"
)

// UnlikeSamples is the code of the note that counts of samples do not compare.
const UnlikeSamples = "unlike-samples"

// CountsSamples reports whether the meaning of a sample type depends on what was sampled, and how often.
func CountsSamples(t model.ValueType) bool {
	return t.Name == "samples" || strings.HasSuffix(t.Name, "_sample")
}

// columns keeps track of the sample types that every profile so far has.
type columns struct {
	all      []column        // those of the first profile
	seen     map[string]bool // the names of all sample types of any profile
	first    sampling
	unlike   *sampling         // the first profile that was sampled otherwise, if any
	period   int64             // the longest
	fallback []model.ValueType // while no profile has had samples
}

type column struct {
	model.ValueType
	heading     model.Heading
	dropped     bool
	someUnnamed bool    // a profile did not say which events it holds
	isDefault   bool    // of some profile
	size        float64 // the sum of the values' magnitudes
}

// A sampling says what one sample of a profile stands for.
type sampling struct {
	name   string // of the profile
	event  model.ValueType
	period int64
}

// A match pairs a column of a profile with one of the sum, in the finer of their units.
type match struct {
	from, to       int
	scale, rescale int64   // the factors for the profile's values, and for those already in the sum
	size           float64 // of the sum's column
}

// match pairs sample types by their names. It fails if none is left.
func (c *columns) match(p *model.Profile) ([]match, error) {
	var matches []match
	if c.all == nil {
		for i := range p.Columns {
			matches = append(matches, match{from: i, to: i, scale: 1, rescale: 1})
		}
		return matches, nil
	}
	places := map[string][]int{}
	for i, theirs := range p.Columns {
		places[theirs.Name] = append(places[theirs.Name], i)
	}
	var shared []model.ValueType
	for to, ours := range c.all {
		if ours.dropped {
			continue
		}
		shared = append(shared, ours.ValueType)
		if len(places[ours.Name]) == 0 {
			continue
		}
		from := places[ours.Name][0]
		places[ours.Name] = places[ours.Name][1:]
		if scale, rescale, ok := conversion(p.Columns[from].Unit, ours.Unit); ok {
			matches = append(matches, match{from: from, to: to, scale: scale, rescale: rescale, size: ours.size * float64(rescale)})
		}
	}
	if len(matches) == 0 {
		return nil, fmt.Errorf("it has no sample type in common with the profiles before it: it has %s, and they have %s", spell(p.Columns), spell(shared))
	}
	return matches, nil
}

// conversion returns the factors that bring two units to the finer one, if they measure the same.
func conversion(a, b string) (forA, forB int64, ok bool) {
	inA, inB := model.UnitSteps(a)[0], model.UnitSteps(b)[0]
	switch {
	case a == b, (a == "" || a == "count") && (b == "" || b == "count"):
		return 1, 1, true
	case inA.Suffix == "" || inA.Suffix != inB.Suffix:
		return 0, 0, false
	case inA.Size < inB.Size:
		return int64(math.Round(inB.Size / inA.Size)), 1, true
	}
	return 1, int64(math.Round(inA.Size / inB.Size)), true
}

func spell(types []model.ValueType) string {
	names := make([]string, len(types))
	for i, t := range types {
		names[i] = t.Name + "/" + t.Unit
	}
	return view.Listed(names, ", ")
}

func cloneType(t model.ValueType) model.ValueType {
	return model.ValueType{Name: strings.Clone(t.Name), Unit: strings.Clone(t.Unit)}
}

// addEmpty takes a profile without samples, whose types serve only if no other profile comes.
func (c *columns) addEmpty(p *model.Profile) {
	if c.fallback != nil {
		return
	}
	for _, t := range p.Columns {
		c.fallback = append(c.fallback, cloneType(t))
	}
}

// accept records the matches of a profile that is being added.
func (c *columns) accept(p *model.Profile, name string, matches []match) {
	own := sampling{name, cloneType(p.PeriodType), p.Period}
	if c.all == nil {
		c.first = own
		c.seen = map[string]bool{}
		for i, t := range p.Columns {
			c.all = append(c.all, column{ValueType: cloneType(t), heading: model.Heading{Description: strings.Clone(p.Heading(i).Description)}})
		}
	}
	if c.first.event.Name == "" {
		c.first = own
	}
	if c.unlike == nil && own.differsFrom(c.first) {
		c.unlike = &own
	}
	if own.event == c.first.event {
		c.period = max(c.period, own.period)
	}
	for i := range c.all {
		c.all[i].dropped = true
	}
	for _, t := range p.Columns {
		c.seen[strings.Clone(t.Name)] = true
	}
	for _, match := range matches {
		ours := &c.all[match.to]
		ours.dropped = false
		ours.size = match.size
		ours.isDefault = ours.isDefault || match.from == p.DefaultColumn
		if match.rescale > 1 {
			ours.Unit = strings.Clone(p.Columns[match.from].Unit)
		}
		ours.someUnnamed = ours.someUnnamed || len(p.Heading(match.from).Events) == 0
		for _, event := range p.Heading(match.from).Events {
			if !slices.Contains(ours.heading.Events, event) {
				ours.heading.Events = append(ours.heading.Events, strings.Clone(event))
			}
		}
	}
}

// differsFrom reports whether two samples are known to stand for different things.
func (s sampling) differsFrom(other sampling) bool {
	const tolerance = 0.02 // perf's period is an average
	if s.event.Name == "" || other.event.Name == "" {
		return false
	}
	scale, otherScale, ok := conversion(s.event.Unit, other.event.Unit)
	if !ok || s.event.Name != other.event.Name {
		return true
	}
	a, b := float64(s.period)*float64(scale), float64(other.period)*float64(otherScale)
	return a > 0 && b > 0 && math.Abs(a-b) > tolerance*max(a, b)
}

func (s sampling) String() string {
	unit := ""
	if s.event.Unit != "" && s.event.Unit != "count" {
		unit = s.event.Unit + " of "
	}
	return fmt.Sprintf("%d %s%s in %s", s.period, unit, s.event.Name, s.name)
}

func (c *columns) types() []model.ValueType {
	types := make([]model.ValueType, len(c.all))
	for i := range c.all {
		types[i] = c.all[i].ValueType
	}
	return types
}

// describe gives a profile the shared sample types and the notes on the others. It returns where the shared ones are in the sum.
func (c *columns) describe(p *model.Profile) (shared []int) {
	if c.all == nil {
		p.Columns = c.fallback
		return nil
	}
	p.Columns = nil
	p.PeriodType = c.first.event
	p.Period = c.period
	lacking := maps.Clone(c.seen)
	best := -1
	for i, column := range c.all {
		if column.dropped {
			continue
		}
		if rank := c.rank(&column); rank >= best {
			best = rank
			p.DefaultColumn = len(shared)
		}
		if column.someUnnamed {
			column.heading.Events = nil
		}
		shared = append(shared, i)
		p.Columns = append(p.Columns, column.ValueType)
		p.Headings = append(p.Headings, column.heading)
		delete(lacking, column.Name)
	}
	if len(lacking) > 0 {
		p.Notes = append(p.Notes, model.Note{
			Code: "sample-types-left-out",
			Text: "sample types left out, since not every input has them in a like unit: " + view.Listed(slices.Sorted(maps.Keys(lacking)), ", "),
		})
	}
	if c.unlike != nil && slices.ContainsFunc(p.Columns, CountsSamples) {
		p.Notes = append(p.Notes, model.Note{
			Code: UnlikeSamples, Text: fmt.Sprintf("the counts of samples do not compare: one stands for %v, and for %v", c.first, c.unlike),
		})
	}
	return shared
}

// rank orders the candidates for the default sample type. Where samples differ in weight, their count is the worst.
func (c *columns) rank(candidate *column) int {
	switch {
	case CountsSamples(candidate.ValueType) && c.unlike != nil:
		return 0
	case candidate.isDefault:
		return 3
	case candidate.Name == c.first.event.Name:
		return 2
	}
	return 1
}
