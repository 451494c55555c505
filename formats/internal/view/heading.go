package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/profsym/profsym/formats/internal/model"
)

const mostListed = 8

// Measure names what a column holds, to follow its total: "cpu (cpu-clock:u)" or "off_cpu (time off CPU, sched:sched_switch)".
func Measure(p *model.Profile, column int) string {
	if column >= len(p.Columns) {
		return "samples"
	}
	name := cmp.Or(p.Columns[column].Name, "samples")
	var notes []string
	if unit := p.Columns[column].Unit; unit != "" && unit != "count" && model.UnitSteps(unit)[0].Suffix == "" {
		notes = append(notes, unit)
	}
	heading := p.Heading(column)
	if heading.Description != "" {
		notes = append(notes, heading.Description)
	}
	if events := Listed(heading.Events, " + "); events != "" && !strings.Contains(name, events) && !strings.Contains(heading.Description, events) {
		notes = append(notes, events)
	}
	return annotate(name, strings.Join(notes, ", "))
}

// OtherEvents lists the events that have samples but are not in a column, each by the sample type that shows it.
func OtherEvents(p *model.Profile, column int) string {
	covered := map[string]bool{}
	for _, event := range p.Heading(column).Events {
		covered[event] = true
	}
	if len(covered) == 0 {
		return ""
	}
	hasValues := make([]bool, len(p.Columns))
	for i := range p.Samples {
		for c, value := range p.Samples[i].Values {
			hasValues[c] = hasValues[c] || value != 0
		}
	}
	var candidates []int
	for c := range p.Columns {
		if hasValues[c] && len(p.Heading(c).Events) > 0 {
			candidates = append(candidates, c)
		}
	}
	slices.SortStableFunc(candidates, func(a, b int) int { return rankOf(p.Columns[a].Name) - rankOf(p.Columns[b].Name) })
	var others []string
	for _, c := range candidates {
		events := p.Heading(c).Events
		if slices.ContainsFunc(events, func(event string) bool { return covered[event] }) {
			continue
		}
		for _, event := range events {
			covered[event] = true
		}
		others = append(others, Measure(p, c))
	}
	return Listed(others, ", ")
}

// rankOf orders the sample types of an event, the most telling first.
func rankOf(sampleType string) int {
	switch {
	case sampleType == "off_cpu":
		return 0
	case strings.HasSuffix(sampleType, "_event"): // only a part of a hybrid event
		return 2
	case strings.HasSuffix(sampleType, "_sample"): // periods vary
		return 3
	case sampleType == "samples":
		return 4
	}
	return 1
}

// Listed joins the first few of some names, and counts the others.
func Listed(names []string, separator string) string {
	if len(names) > mostListed {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:mostListed], separator), len(names)-mostListed)
	}
	return strings.Join(names, separator)
}
