package proguard

import (
	"cmp"
	"slices"
	"strings"

	"github.com/profsym/profsym/internal/base/limit"
	"github.com/profsym/profsym/symbol"
)

// A Retracer undoes the obfuscation of frames by some maps. It is not safe for concurrent use.
type Retracer struct {
	maps    []*Map
	classes map[string]*class // by obfuscated name
}

// A class is what the maps say of one obfuscated name.
type class struct {
	originals []string
	methods   map[string]*method // by obfuscated name
}

// A method is all code of one obfuscated name, which overloads and merged methods share.
type method struct {
	chains []chain
	name   string // for a frame whose line does not decide; empty until it is needed
}

// A chain is the methods that are inlined into each other at some lines, the innermost first.
type chain struct {
	holder  string // the original name of the class that they are listed under
	members []Member
	from    *Map
}

// NewRetracer returns a Retracer for which no map takes precedence: where they disagree, a name is ambiguous.
func NewRetracer(maps ...*Map) *Retracer {
	return &Retracer{maps: maps, classes: map[string]*class{}}
}

// Retrace returns the frames of the source for one frame, the innermost first, or nil if its class is unknown.
// Where several methods may be meant, the frame has all their names, as in "A.f | B.g", and no line.
func (r *Retracer) Retrace(frame symbol.Frame) (frames []symbol.Frame, ambiguous bool) {
	className, methodName := splitName(frame.LinkageName)
	c := r.class(className)
	if len(c.originals) == 0 {
		return nil, false
	}
	m := c.methods[methodName]
	if m == nil { // a map leaves out the methods that kept their names and lines
		var names []string
		for _, original := range c.originals {
			names = append(names, original+"."+methodName)
		}
		frame.LinkageName = joinNames(names)
		frame.Function = ""
		frame.QualifiedName = ""
		return []symbol.Frame{frame}, len(names) > 1
	}
	found := m.at(frame.Line)
	if len(found) == 1 {
		return found[0].frames(frame), false
	}
	if m.name == "" {
		m.name = outermostNames(m.chains)
	}
	name := cmp.Or(outermostNames(found), m.name)
	return []symbol.Frame{{LinkageName: name, Offset: frame.Offset}}, strings.Contains(name, alternative)
}

// splitName splits "a.b.c" or, as ART's compilers write it, "void a.b.c(int)".
func splitName(name string) (class, method string) {
	if declaration, _, hasSignature := strings.Cut(name, "("); hasSignature {
		name = declaration[strings.LastIndexByte(declaration, ' ')+1:]
	}
	dot := strings.LastIndexByte(name, '.')
	return name[:max(dot, 0)], name[dot+1:]
}

func (r *Retracer) class(name string) *class {
	c := r.classes[name]
	if c != nil {
		return c
	}
	c = &class{methods: map[string]*method{}}
	r.classes[name] = c
	for _, m := range r.maps {
		for _, index := range m.byName[name] {
			c.add(m.entries[index].decode(), m)
		}
	}
	c.originals = slices.Compact(slices.Sorted(slices.Values(c.originals)))
	return c
}

func (c *class) add(listed Class, from *Map) {
	c.originals = append(c.originals, listed.Original)
	for rest := listed.Methods; len(rest) > 0; {
		length := 1
		for length < len(rest) && isInlinedInto(rest[length-1], rest[length]) {
			length++
		}
		name := rest[0].Obfuscated
		if c.methods[name] == nil {
			c.methods[name] = &method{}
		}
		members := rest[max(0, length-limit.EntryDepth):length]
		c.methods[name].chains = append(c.methods[name].chains, chain{listed.Original, members, from})
		rest = rest[length:]
	}
}

// isInlinedInto tells a caller from an overload that has the same lines by chance: a caller has the one line of its call.
func isInlinedInto(inner, outer Member) bool {
	return inner.Obfuscated == outer.Obfuscated && inner.Lines.Given && inner.Lines == outer.Lines &&
		outer.SourceLines.Given && outer.SourceLines.Last <= outer.SourceLines.First
}

// at returns the chains whose range holds a line or, if there are none, those without a range.
func (m *method) at(line int) []chain {
	if line <= 0 {
		return nil
	}
	var holding, unranged []chain
	for _, c := range m.chains {
		lines := c.members[0].Lines
		if !lines.Given || lines.Last == 0 {
			unranged = append(unranged, c)
		} else if int(lines.First) <= line && line <= int(lines.Last) {
			holding = append(holding, c)
		}
	}
	if len(holding) == 0 {
		holding = unranged
	}
	return slices.CompactFunc(holding, func(a, b chain) bool { return a.holder == b.holder && slices.Equal(a.members, b.members) })
}

func (c *chain) nameOf(m Member) string {
	if strings.Contains(m.Original, ".") {
		return m.Original
	}
	return c.holder + "." + m.Original
}

func (c *chain) frames(recorded symbol.Frame) []symbol.Frame {
	frames := make([]symbol.Frame, len(c.members))
	for i, m := range c.members {
		name := c.nameOf(m)
		class, _ := splitName(name)
		frames[i] = symbol.Frame{LinkageName: name, File: c.from.sourceFiles[class], Line: m.sourceLine(recorded.Line)}
		// Most builds replace the name of the file by "SourceFile" or the like.
		if class == c.holder && (strings.HasSuffix(recorded.File, ".java") || strings.HasSuffix(recorded.File, ".kt")) {
			frames[i].File = cmp.Or(frames[i].File, recorded.File)
		}
	}
	frames[len(frames)-1].Offset = recorded.Offset
	return frames
}

// sourceLine returns the line of the source for one of the obfuscated method, or 0.
func (m Member) sourceLine(line int) int {
	source := m.SourceLines
	switch {
	case !source.Given:
		return line
	case source.Last == source.First:
		return int(source.First)
	case source.Last-source.First == m.Lines.Last-m.Lines.First:
		return int(source.First) + line - int(m.Lines.First)
	}
	return 0
}

// alternative stands between the names that a frame may have, as in Perfetto.
const alternative = " | "

// outermostNames names the methods that chains belong to. What is inlined in them may or may not have run.
func outermostNames(chains []chain) string {
	names := make([]string, len(chains))
	for i, c := range chains {
		names[i] = c.nameOf(c.members[len(c.members)-1])
	}
	return joinNames(names)
}

func joinNames(names []string) string {
	slices.Sort(names)
	return strings.Join(slices.Compact(names), alternative)
}
