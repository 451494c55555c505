package model

import (
	"cmp"

	"github.com/profsym/profsym/symbol"
)

// Names shows frames as the user asked, demangling each distinct name once.
type Names struct {
	style    symbol.DemangleStyle
	noInline bool
	shown    map[string]string
}

// NewNames returns the Names for a writer whose users expect the usual style unless they chose one.
func NewNames(options WriteOptions, usual symbol.DemangleStyle) *Names {
	return &Names{style: cmp.Or(options.Demangle, usual), noInline: options.NoInline, shown: map[string]string{}}
}

// Frames returns the frames to write for a location, innermost first.
func (n *Names) Frames(l *Location) []symbol.Frame {
	if n.noInline && len(l.Frames) > 1 {
		return l.Frames[len(l.Frames)-1:]
	}
	return l.Frames
}

// Of returns the name to show for a frame.
func (n *Names) Of(frame *symbol.Frame) string {
	name, known := n.shown[frame.LinkageName]
	if !known {
		name = symbol.Demangle(frame.LinkageName, n.style)
		n.shown[frame.LinkageName] = name
	}
	return name
}
