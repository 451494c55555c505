package pprof

import (
	"fmt"
	"strings"

	"github.com/profsym/profsym/formats/internal/model"
)

// The comments that keep what a view's heading says of a sample type. pprof prints none that begins with #.
const (
	eventComment       = "#event: %q %q"       // a sample type, and an event that it holds
	descriptionComment = "#description: %q %q" // a sample type, and what it measures
)

func headingComments(p *model.Profile) (comments []string) {
	for i, column := range p.Columns {
		heading := p.Heading(i)
		for _, event := range heading.Events {
			comments = append(comments, fmt.Sprintf(eventComment, column.Name, event))
		}
		if heading.Description != "" {
			comments = append(comments, fmt.Sprintf(descriptionComment, column.Name, heading.Description))
		}
	}
	return comments
}

// readHeadings restores the headings. A profile that pprof merged has the comments of all its parts.
func (r *reader) readHeadings(comments []string) {
	byType := map[string]model.Heading{}
	seenComments, seenEvents := map[string]bool{}, map[string]bool{}
	for _, comment := range comments {
		if !strings.HasPrefix(comment, "#") || seenComments[comment] {
			continue
		}
		seenComments[comment] = true
		if name, event, ok := scanPair(comment, eventComment); ok {
			heading := byType[name]
			heading.Events = append(heading.Events, event)
			byType[name] = heading
			if !seenEvents[event] {
				seenEvents[event] = true
				r.Events = append(r.Events, event)
			}
		} else if name, description, ok := scanPair(comment, descriptionComment); ok && byType[name].Description == "" {
			byType[name] = model.Heading{Description: description, Events: byType[name].Events}
		}
	}
	if len(byType) == 0 {
		return
	}
	for _, column := range r.Columns {
		r.Headings = append(r.Headings, byType[column.Name])
		delete(byType, column.Name) // a repeated name must not multiply the work
	}
}

func scanPair(comment, format string) (first, second string, ok bool) {
	_, err := fmt.Sscanf(comment, format, &first, &second)
	return first, second, err == nil
}
