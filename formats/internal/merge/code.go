package merge

import (
	"encoding/binary"
	"slices"
	"strings"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/symbol"
)

// code holds the mappings and locations of a sum. A binary has one mapping wherever it was loaded, so that
// the runs of one build share their locations and stacks. Different builds share nothing.
type code struct {
	sum       *model.Builder
	texts     map[string]string
	envs      map[envKey]int
	mappings  map[mappingKey]model.MappingID
	frames    map[symbol.Frame]uint32
	locations map[locationKey]model.LocationID
}

type envKey struct {
	release, arch, anchor string
	kernel                symbol.BuildID
	anchorAddress         uint64
}

// A mappingKey is a mapping without what differs between two runs of the same code.
type mappingKey struct {
	model.Mapping
	anchor string // of a kernel that KASLR moves as a whole
}

type locationKey struct {
	mapping         model.MappingID
	address         uint64
	frames          string // their numbers: one address may have had different code, or different symbols
	resolved, fixed bool
}

func newCode(sum *model.Builder) *code {
	return &code{
		sum: sum, texts: map[string]string{}, envs: map[envKey]int{}, mappings: map[mappingKey]model.MappingID{},
		frames: map[symbol.Frame]uint32{}, locations: map[locationKey]model.LocationID{},
	}
}

// text returns the sum's own copy of a string, which may be a part of a whole input.
func (c *code) text(s string) string {
	own, known := c.texts[s]
	if !known {
		own = strings.Clone(s)
		c.texts[own] = own
	}
	return own
}

// A source translates the IDs of one profile into those of the sum, as far as its samples use them.
type source struct {
	*code
	profile   *model.Profile
	placed    []*placement       // by mapping
	locations []model.LocationID // -1 until used
	scratch   []model.LocationID
}

// A placement is a mapping of the sum, and what to add to an address to move it there.
type placement struct {
	id    model.MappingID
	shift uint64
}

func (c *code) from(p *model.Profile) *source {
	return &source{
		code: c, profile: p, placed: make([]*placement, len(p.Mappings)), locations: slices.Repeat([]model.LocationID{-1}, len(p.Locations)),
	}
}

func (s *source) stack(id model.StackID) model.StackID {
	s.scratch = s.scratch[:0]
	for _, location := range s.profile.Stacks.At(id) {
		if s.locations[location] < 0 {
			s.locations[location] = s.location(s.profile.Locations[location])
		}
		s.scratch = append(s.scratch, s.locations[location])
	}
	return s.sum.Stacks.Intern(s.scratch)
}

func (s *source) location(from model.Location) model.LocationID {
	l := model.Location{Mapping: model.NoMapping, Address: from.Address, Resolved: from.Resolved, Fixed: from.Fixed}
	if from.Mapping != model.NoMapping {
		if s.placed[from.Mapping] == nil {
			m := s.profile.Mappings[from.Mapping]
			s.placed[from.Mapping] = s.place(m, &s.profile.Envs[m.Env])
		}
		l.Mapping = s.placed[from.Mapping].id
		l.Address += s.placed[from.Mapping].shift
	}
	if l.Fixed {
		l.Address = 0
	}
	var numbers []byte
	for _, frame := range from.Frames {
		number, known := s.frames[frame]
		if !known {
			number = uint32(len(s.frames))
			s.frames[s.ownFrame(frame)] = number
		}
		numbers = binary.LittleEndian.AppendUint32(numbers, number)
	}
	key := locationKey{l.Mapping, l.Address, string(numbers), l.Resolved, l.Fixed}
	id, known := s.code.locations[key]
	if !known {
		for _, frame := range from.Frames {
			l.Frames = append(l.Frames, s.ownFrame(frame))
		}
		id = s.sum.NewLocation(l)
		s.code.locations[key] = id
	}
	return id
}

func (c *code) ownFrame(f symbol.Frame) symbol.Frame {
	for _, text := range []*string{&f.LinkageName, &f.Function, &f.QualifiedName, &f.File, &f.StartFile} {
		*text = c.text(*text)
	}
	return f
}

// place finds or adds the sum's mapping for one of a profile.
func (c *code) place(m model.Mapping, env *symbol.Environment) *placement {
	m.Binary.Name = c.text(m.Binary.Name)
	m.Binary.BuildID = symbol.BuildID(c.text(string(m.Binary.BuildID)))
	m.JITDump = c.text(m.JITDump)
	m.Code = nil
	key := keyOf(m, &env.Kernel)
	id, known := c.mappings[key]
	if !known {
		id = model.MappingID(len(c.sum.Mappings))
		c.mappings[key] = id
		m.Env = c.env(env)
		c.sum.Mappings = append(c.sum.Mappings, m)
	}
	own := &c.sum.Mappings[id]
	switch {
	case key.anchor != "":
		shift := c.sum.Envs[own.Env].Kernel.AnchorAddress - env.Kernel.AnchorAddress
		own.Limit = max(own.Limit, m.Limit+shift)
		return &placement{id, shift}
	case m.Space == symbol.RunTime:
		return &placement{id, own.Start - m.Start}
	}
	return &placement{id, 0}
}

func keyOf(m model.Mapping, kernel *symbol.Kernel) mappingKey {
	m.Env = 0
	switch m.Binary.Kind {
	case symbol.UserFile, symbol.KernelModule:
		if m.Binary.BuildID != "" {
			m.Binary = symbol.Binary{Kind: m.Binary.Kind, Name: m.Binary.Name, BuildID: m.Binary.BuildID}
		}
		m.Limit -= m.Start
		m.Start = 0
		m.PID = 0
	case symbol.KernelImage:
		if m.Binary.BuildID != "" && kernel.Anchor != "" && kernel.AnchorAddress != 0 && m.Space == symbol.RunTime {
			return mappingKey{model.Mapping{Binary: m.Binary}, strings.Clone(kernel.Anchor)}
		}
	case symbol.UserJIT, symbol.KernelJIT: // each process generates code of its own
	}
	return mappingKey{Mapping: m}
}

// env returns the index of what writers need to know of a machine.
func (c *code) env(from *symbol.Environment) int {
	key := envKey{
		release: c.text(from.OSRelease), arch: c.text(from.Arch), anchor: c.text(from.Kernel.Anchor),
		kernel: symbol.BuildID(c.text(string(from.Kernel.BuildID))), anchorAddress: from.Kernel.AnchorAddress,
	}
	id, known := c.envs[key]
	if !known {
		id = len(c.envs)
		c.envs[key] = id
		c.sum.Envs = append(c.sum.Envs[:id], symbol.Environment{
			OSRelease: key.release, Arch: key.arch,
			Kernel: symbol.Kernel{BuildID: key.kernel, Anchor: key.anchor, AnchorAddress: key.anchorAddress, End: from.Kernel.End},
		})
	}
	return id
}
