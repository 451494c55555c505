package view

import (
	"cmp"
	"strings"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/symbol"
)

// An instance is all that a frame says about which function it lies in. A function has one for each of
// its symbols, and others where it is inlined.
type instance struct {
	binary binaryID
	build  buildID // 0 unless the binary is mixed
	name   string  // as shown; empty for unknown code
	symbol string  // the linkage name

	// file and line are the declaration. Some formats have only its line, and other sources have neither:
	// file is then that of the frame's own line, and declared is false.
	file     string
	line     int
	declared bool
	variant  uint32 // tells apart declarations on that line

	// With line tables only: the function's entry in one unit's debug info, and where the frame is in its file.
	origin uint32
	at     position

	sourceName string // DW_AT_name, where debug info has no linkage name
	qualified  string // the same with its scopes
	symbolFile string // without debug info: the STT_FILE of a local symbol
	start      uint64 // the file offset of the symbol's code; 0 if inlined or unknown
}

type position struct{ line, column int }

type instanceID int32

// identities finds out which frames lie in the same function: one with the same binary, shown name and
// declaration. Without a declaration the file of its lines stands in, and without debug info its symbol.
type identities struct {
	profile    *model.Profile
	names      *model.Names
	keepClones bool // the user asked for the linker's names
	binaries   *binaries
	hasOffsets []bool // by binary: its source of names says where symbols start
	instances  []instance
	ids        map[instanceKey]instanceID
}

// An instanceKey is quicker to hash than an instance. Equal instances may have different keys.
type instanceKey struct {
	linkageName, qualified, file, startFile model.TextRef
	line                                    int
	start                                   uint64
	disambiguator                           uint32
	at                                      position
	binary                                  binaryID
	build                                   buildID
}

func newIdentities(p *model.Profile, names *model.Names, style symbol.DemangleStyle, binaries *binaries) *identities {
	s := &identities{
		profile: p, names: names, keepClones: style == symbol.DemangleNone, binaries: binaries,
		hasOffsets: make([]bool, len(binaries.all)), ids: map[instanceKey]instanceID{},
	}
	for id := range p.Locations {
		l := &p.Locations[id]
		if len(l.Frames) > 0 && l.Frames[len(l.Frames)-1].Offset != 0 {
			s.hasOffsets[binaries.of(l)] = true
		}
	}
	return s
}

func (s *identities) add(l *model.Location, frame *symbol.Frame, inline bool) instanceID {
	key := instanceKey{
		linkageName: model.RefOf(frame.LinkageName), qualified: model.RefOf(frame.QualifiedName),
		file: model.RefOf(frame.File), startFile: model.RefOf(frame.StartFile), line: frame.StartLine, binary: s.binaries.of(l),
	}
	key.disambiguator = model.Disambiguator(frame)
	if key.disambiguator != 0 && frame.StartLine == 0 {
		key.at = position{frame.Line, frame.Column}
	}
	switch mixed := s.binaries.mixed[key.binary]; {
	case mixed && l.Mapping != model.NoMapping:
		key.build = s.binaries.builds[l.Mapping]
	case !inline:
		key.start = s.symbolStart(l, frame)
	}
	id, known := s.ids[key]
	if !known {
		id = intern(s.ids, key, &s.instances, s.newInstance(frame, &key))
	}
	return id
}

// symbolStart returns where a symbol starts, in a way that is the same in every process, or 0.
// Generated code has no such place: a function may be compiled many times.
func (s *identities) symbolStart(l *model.Location, frame *symbol.Frame) uint64 {
	if !l.Resolved || l.Mapping == model.NoMapping || !s.hasOffsets[s.binaries.of(l)] {
		return 0
	}
	m := &s.profile.Mappings[l.Mapping]
	start := l.Address - frame.Offset
	switch {
	case isGenerated(m.Binary):
		return 0
	case m.Binary.Kind == symbol.KernelImage || m.Space != symbol.RunTime:
		return start
	}
	return start - m.Start + m.Offset - m.StartOffset
}

func (s *identities) newInstance(frame *symbol.Frame, key *instanceKey) instance {
	if frame.LinkageName == "" {
		return instance{binary: key.binary}
	}
	whole := *frame
	if !s.keepClones {
		whole.LinkageName = wholeFunction(frame)
	}
	in := instance{
		binary: key.binary, build: key.build, start: key.start,
		name: s.names.Qualified(&whole), symbol: whole.LinkageName, line: frame.StartLine,
	}
	if frame.StartLine != 0 {
		in.variant = key.disambiguator
	} else {
		in.origin = key.disambiguator
		in.at = key.at
	}
	if frame.QualifiedName != "" && !s.keepClones {
		in.sourceName = frame.Function
		in.qualified = frame.QualifiedName
	}
	switch {
	case frame.StartLine == 0 && (s.binaries.all[key.binary].generated || isPlacedLambda(cmp.Or(in.qualified, in.name))):
		// The name tells the function apart, and its lines may lie in several files.
	case frame.StartLine != 0 && frame.StartFile != "":
		in.file = cleanPath(frame.StartFile)
		in.declared = true
	case frame.File != "":
		in.file = cleanPath(frame.File)
	default:
		in.symbolFile = frame.StartFile
	}
	return in
}

// resolve returns the functions, and the function of each instance.
func (s *identities) resolve() ([]Function, []FunctionID) {
	s.nameInlinedCopies()
	type groupKey struct {
		binary binaryID
		name   string
	}
	var groups [][]instanceID
	groupIDs := map[groupKey]int32{}
	for id := range s.instances {
		group := intern(groupIDs, groupKey{s.instances[id].binary, s.instances[id].name}, &groups, nil)
		groups[group] = append(groups[group], instanceID(id))
	}
	var functions []Function
	functionOf := make([]FunctionID, len(s.instances))
	for _, group := range groups {
		members := make([]*instance, len(group))
		for i, id := range group {
			members[i] = &s.instances[id]
		}
		parts, partOf := partition(members, s.binaries.mixed[members[0].binary])
		for i, id := range group {
			functionOf[id] = FunctionID(len(functions) + partOf[i])
		}
		binary := s.binaries.all[members[0].binary]
		if members[0].name == "" {
			functions = append(functions, Function{Name: unknownName(binary.name), Binary: binary.name, Class: Unknown})
			continue
		}
		for _, name := range distinctNames(parts) {
			functions = append(functions, Function{Name: name, Binary: binary.name, Class: binary.class})
		}
	}
	return functions, functionOf
}

// nameInlinedCopies serves functions that have no linkage name in debug info. A called copy is named by
// its symbol and an inlined one by its scopes, which may be spelled differently; the symbol's name wins.
func (s *identities) nameInlinedCopies() {
	type declaration struct {
		binary          binaryID
		qualified, file string
		line            int
	}
	called := map[declaration]string{} // empty where the copies disagree, as those of a template may
	for i := range s.instances {
		in := &s.instances[i]
		bare, _, _ := strings.Cut(in.sourceName, "<")
		// The symbol of code that the linker folded may be that of another function.
		if in.qualified == "" || !in.declared && !isPlacedLambda(in.qualified) || !isMangled(in.symbol) || !strings.Contains(in.name, bare) {
			continue
		}
		key := declaration{in.binary, in.qualified, in.file, in.line}
		if name, known := called[key]; known && name != in.name {
			called[key] = ""
		} else {
			called[key] = in.name
		}
	}
	for i := range s.instances {
		if in := &s.instances[i]; in.qualified != "" && !isMangled(in.symbol) {
			in.name = cmp.Or(called[declaration{in.binary, in.qualified, in.file, in.line}], in.name)
		}
	}
}
