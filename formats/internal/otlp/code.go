package otlp

import (
	"encoding/binary"
	"slices"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/formats/internal/view"
	"github.com/profsym/profsym/internal/otlpframes"
	"github.com/profsym/profsym/symbol"
)

// code fills a profile's mappings, locations and stacks. The same ones return in every message, and are stored once.
type code struct {
	b         *model.Builder
	envs      map[kernelKey]int
	functions map[functionKey]int // indices into frames
	frames    []symbol.Frame      // without a line
	locations map[string]model.LocationID
	hashed    map[model.MappingID]bool // the mappings that only an htlhash identifies
	key       []byte
	entries   []model.LocationID

	// The rest is of the current message. Its parts are added when a sample first uses them.
	m           *message
	plan        *otlpframes.Plan
	mappingIDs  map[*otlpframes.Target]model.MappingID
	functionIDs []int
	locationIDs []locationIDs
	stackIDs    []model.StackID
}

const unused = -1

// locationIDs are what one location became: at the address that was sent, and at that plus 1. Either may be unused.
type locationIDs struct{ asSent, exact model.LocationID }

type kernelKey struct {
	buildID symbol.BuildID
	anchor  string
	address uint64
}

type functionKey struct {
	name, systemName, file model.TextRef
	startLine              int
}

func newCode(b *model.Builder) code {
	return code{
		b: b, envs: map[kernelKey]int{{}: 0}, functions: map[functionKey]int{}, locations: map[string]model.LocationID{},
		hashed: map[model.MappingID]bool{},
	}
}

func (c *code) begin(m *message) (err error) {
	c.m = m
	c.mappingIDs = map[*otlpframes.Target]model.MappingID{}
	c.functionIDs = slices.Repeat([]int{unused}, max(len(m.functions), 1))
	c.locationIDs = slices.Repeat([]locationIDs{{unused, unused}}, len(m.frames.Locations))
	c.stackIDs = slices.Repeat([]model.StackID{unused}, len(m.frames.Stacks))
	c.plan, err = otlpframes.NewPlan(&m.frames, otlpframes.Options{})
	return err
}

func (c *code) stack(index int) model.StackID {
	locations := entry(c.m, stackTable, c.m.frames.Stacks, index).Locations
	if len(locations) == 0 {
		return c.b.Stacks.Intern(nil)
	}
	if c.stackIDs[index] == unused {
		c.entries = c.entries[:0]
		for depth, location := range locations {
			isShort := c.plan.IsShort(locations, depth)
			id := &c.locationIDs[location].asSent
			if isShort {
				id = &c.locationIDs[location].exact
			}
			if *id == unused {
				*id = c.location(location, isShort)
			}
			c.entries = append(c.entries, *id)
		}
		c.stackIDs[index] = c.b.Stacks.Intern(c.entries)
	}
	return c.stackIDs[index]
}

func (c *code) location(index int32, isShort bool) model.LocationID {
	sent := &c.m.frames.Locations[index]
	target, wanted := c.plan.Target(index)
	l := model.Location{Mapping: c.mapping(target), Address: sent.Address, Fixed: !sent.IsCode(target), Doubtful: isShort || wanted && sent.HasLines}
	if isShort {
		l.Address++
	}
	var room [8]line
	lines := room[:0]
	for data := range each(c.m.tables[locationTable][index], locationLines) {
		at := decodeLine(data)
		at.function = c.function(at.function)
		lines = append(lines, at)
	}
	c.key = appendKey(c.key[:0], int(l.Mapping), flag(l.Fixed), flag(l.Doubtful))
	c.key = binary.AppendUvarint(c.key, l.Address)
	for _, at := range lines {
		c.key = appendKey(c.key, at.function, at.number, at.column)
	}
	id, known := c.locations[string(c.key)]
	if known {
		return id
	}
	for _, at := range lines {
		frame := c.frames[at.function]
		frame.Line = at.number
		frame.Column = at.column
		if frame != (symbol.Frame{}) {
			l.Frames = append(l.Frames, frame)
		}
	}
	id = c.b.NewLocation(l)
	c.locations[string(c.key)] = id
	return id
}

func appendKey(key []byte, numbers ...int) []byte {
	for _, n := range numbers {
		key = binary.AppendVarint(key, int64(n))
	}
	return key
}

func flag(isSet bool) int {
	if isSet {
		return 1
	}
	return 0
}

// function returns the index into frames of a function of the message.
func (c *code) function(index int) int {
	if c.functionIDs[index] == unused {
		f := entry(c.m, functionTable, c.m.functions, index)
		key := functionKey{model.RefOf(f.name), model.RefOf(f.systemName), model.RefOf(f.file), f.startLine}
		id, known := c.functions[key]
		if !known {
			id = len(c.frames)
			c.functions[key] = id
			frame := model.FrameNamed(f.name, f.systemName)
			frame.File = f.file
			frame.StartLine = f.startLine
			c.frames = append(c.frames, frame)
		}
		c.functionIDs[index] = id
	}
	return c.functionIDs[index]
}

func (c *code) mapping(t *otlpframes.Target) model.MappingID {
	if t == nil {
		return model.NoMapping
	}
	id, known := c.mappingIDs[t]
	if !known {
		m := model.Mapping{Env: c.env(t.Env()), Binary: t.Binary, Mapping: t.Mapping}
		if m.Binary.Kind == symbol.UserFile && m.Binary.BuildID == "" && model.IsAnonymous(m.Binary.Name) {
			m.Binary.Kind = symbol.UserJIT
		}
		id = c.b.Mapping(m)
		c.mappingIDs[t] = id
		c.hashed[id] = t.ByHash
	}
	return id
}

// env returns the environment of a kernel. All other code is in the first.
func (c *code) env(env symbol.Environment) int {
	key := kernelKey{env.Kernel.BuildID, env.Kernel.Anchor, env.Kernel.AnchorAddress}
	index, known := c.envs[key]
	if !known {
		index = len(c.b.Envs)
		c.envs[key] = index
		c.b.Envs = append(c.b.Envs, env)
	}
	return index
}

func (c *code) finish() {
	p, hashed := c.b.Profile, c.hashed
	if len(p.Envs) == 2 { // one kernel, so one kind of machine
		p.Envs = p.Envs[1:]
		for i := range p.Mappings {
			p.Mappings[i].Env = 0
		}
	}
	p.PostProcess = func() { noteHashed(p, hashed) }
}

// noteHashed explains the binaries that were not found by their htlhash, since a debug file alone cannot help them.
func noteHashed(p *model.Profile, hashed map[model.MappingID]bool) {
	found := map[symbol.Binary]bool{}
	for i := range p.Locations {
		if l := &p.Locations[i]; !l.Fixed && hashed[l.Mapping] {
			binary := p.Mappings[l.Mapping].Binary
			found[binary] = found[binary] || symbol.HasName(l.Frames)
		}
	}
	var names []string
	for binary, isFound := range found {
		if !isFound {
			names = append(names, binary.Name)
		}
	}
	if len(names) == 0 {
		return
	}
	slices.Sort(names)
	p.Notes = append(p.Notes, model.Note{
		Code: "htlhash-only", Count: int64(len(names)),
		Text:   "known only by a hash of the deployed file, which a debug file does not share: " + view.Listed(slices.Compact(names), ", "),
		Remedy: "give the deployed file as well as its debug file, or run profsym index on it once; link with --build-id to need only the debug file",
	})
}
