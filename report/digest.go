package report

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/profsym/profsym/internal/base/text"
	"github.com/profsym/profsym/symbol"
)

// A Digest tells what the reports of many inputs lack, with each piece of advice once.
// It grows with the distinct gaps, not with the inputs. The zero value is empty.
type Digest struct {
	inputs       int // those that have frames
	names, lines float64
	binaries     []Binary // shares are summed over the inputs
	binaryAt     map[binaryKey]int
	notes        []sharedNote
	noteAt       map[symbol.Note]int
}

type binaryKey struct {
	label, cause, remedy string
	unverified           bool
}

// A sharedNote is the first of some notes that differ at most in their figures.
type sharedNote struct {
	symbol.Note
	input   string
	others  int
	differs bool
}

// Add takes in the report of one input.
func (d *Digest) Add(r *Report) {
	if d.binaryAt == nil {
		d.binaryAt = map[binaryKey]int{}
		d.noteAt = map[symbol.Note]int{}
	}
	if len(r.Binaries) > 0 {
		d.inputs++
		d.names += r.NameCoverage
		d.lines += r.LineCoverage
	} else {
		d.addNote(r.Input, symbol.Note{Text: noFrames})
	}
	for i := range r.Binaries {
		d.addBinary(&r.Binaries[i])
	}
	for _, note := range r.Notes {
		d.addNote(r.Input, note)
	}
}

func (d *Digest) addBinary(b *Binary) {
	if b.Cause == "" && !b.Unverified {
		return
	}
	key := binaryKey{b.label(), b.Cause, b.Remedy, b.Unverified}
	at, known := d.binaryAt[key]
	if !known {
		at = len(d.binaries)
		key.label = strings.Clone(key.label) // a name may be a part of the whole input
		d.binaryAt[key] = at
		own := Binary{Name: strings.Clone(b.Name), Cause: b.Cause, Remedy: b.Remedy, Unverified: b.Unverified, standIn: b.standIn}
		for _, a := range b.Attempts {
			own.Attempts = append(own.Attempts, symbol.Attempt{Role: a.Role, Outcome: a.Outcome, Remedy: a.Remedy})
		}
		d.binaries = append(d.binaries, own)
	}
	sum := &d.binaries[at]
	sum.Share += b.Share
	sum.WithoutNames += b.WithoutNames
	sum.WithoutLines += b.WithoutLines
	sum.stubs += b.stubs
}

func (d *Digest) addNote(input string, note symbol.Note) {
	withoutFigures := strings.Join(strings.FieldsFunc(note.Text, func(r rune) bool { return unicode.IsDigit(r) || r == ',' }), "")
	key := symbol.Note{Code: note.Code, Text: withoutFigures, Remedy: note.Remedy}
	if at, known := d.noteAt[key]; known {
		d.notes[at].others++
		d.notes[at].differs = d.notes[at].differs || note.Text != d.notes[at].Text
		return
	}
	d.noteAt[key] = len(d.notes)
	d.notes = append(d.notes, sharedNote{Note: note, input: input})
}

// Lines returns the digest for people, like [Report.Lines]. Each share is the mean of the inputs'.
func (d *Digest) Lines() []string {
	var lines []string
	if d.inputs > 0 {
		inputs := float64(d.inputs)
		heading := count(inputs) + " inputs: on average"
		if d.inputs == 1 {
			heading = "1 input:"
		}
		lines = append(lines, fmt.Sprintf("%s %s of frames have names, %s have lines", heading, text.Percent(d.names/inputs), text.Percent(d.lines/inputs)))
		binaries := slices.Clone(d.binaries)
		for i := range binaries {
			b := &binaries[i]
			b.Share /= inputs
			b.WithoutNames /= inputs
			b.WithoutLines /= inputs
			b.stubs /= inputs
		}
		lines = slices.Concat(lines, gapLines(binaries), unverifiedLines(binaries))
	}
	notes := make([]symbol.Note, len(d.notes))
	for i, shared := range d.notes {
		notes[i] = shared.Note
		switch {
		case shared.others == 0:
			notes[i].Text = shared.input + ": " + shared.Text
		case shared.differs:
			notes[i].Text = fmt.Sprintf("%s: %s (and the like in %d more)", shared.input, shared.Text, shared.others)
		default:
			notes[i].Text = fmt.Sprintf("%s and %d more: %s", shared.input, shared.others, shared.Text)
		}
	}
	return printable(append(lines, NoteLines(notes)...))
}
