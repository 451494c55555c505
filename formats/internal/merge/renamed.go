package merge

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/symbol"
)

// A side is the base of a difference, or what is compared with it.
type side struct {
	size     float64
	byBinary map[string]float64 // the size of the stacks that hold each base name
}

// RenamedBinary returns a note if each side of a difference spends most of its weight under a binary that the other lacks.
// Those are probably two builds of one program, whose functions a view then cannot match.
func RenamedBinary(p *model.Profile, column int) (note model.Note, found bool) {
	base, compared := side{byBinary: map[string]float64{}}, side{byBinary: map[string]float64{}}
	names := make([]string, len(p.Mappings))
	for id := range p.Mappings {
		if binary := p.Mappings[id].Binary; binary.Kind == symbol.UserFile {
			names[id] = model.BaseName(binary.Name)
		}
	}
	var held []string
	for i := range p.Samples {
		held = held[:0]
		for _, location := range p.Stacks.At(p.Samples[i].Stack) {
			mapping := p.Locations[location].Mapping
			if mapping != model.NoMapping && names[mapping] != "" && !slices.Contains(held, names[mapping]) {
				held = append(held, names[mapping])
			}
		}
		if value := float64(p.Samples[i].Value(column)); value < 0 {
			base.add(held, value)
		} else if value > 0 {
			compared.add(held, value)
		}
	}
	before, after := base.onlyBinary(&compared), compared.onlyBinary(&base)
	return model.Note{
		Code:   "renamed-binary",
		Text:   fmt.Sprintf("functions are matched by their binary's name, so those of %s are not compared with those of the base's %s", after, before),
		Remedy: "if these are two builds of one program, record both under one file name, in two folders",
	}, before != "" && after != ""
}

func (s *side) add(binaries []string, value float64) {
	s.size += math.Abs(value)
	for _, name := range binaries {
		s.byBinary[name] += math.Abs(value)
	}
}

// onlyBinary returns a binary that most of this side holds and none of the other, or "".
func (s *side) onlyBinary(other *side) string {
	for _, name := range slices.Sorted(maps.Keys(s.byBinary)) {
		if s.byBinary[name] > s.size/2 && other.byBinary[name] == 0 {
			return name
		}
	}
	return ""
}
