// Package view prepares a profile for people to read. It decides, once for top, folded and the flame
// graph, which frames are shown, which of them are one function, and what that function is called.
package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/symbol"
)

// A Function is what a view adds up.
type Function struct {
	Name   string // with whatever tells it from others of its binary; for unknown code, the binary in brackets
	Binary string // the base name, with whatever tells it from other binaries
	Class  Class
}

// Class is what sort of code a [Function] is.
type Class uint8

// The classes.
const (
	Native Class = iota
	Kernel
	JIT
	Unknown
	Command // not code but the thread's name, at the root of a path
)

// A Frame is a source line of a function, in an inlined or in a called copy.
type Frame struct {
	Function FunctionID
	File     string
	Line     int
	Inline   bool
	Address  Address // only for code without a name
}

// An Address is a place in code that has no name. The zero value is none.
type Address struct {
	Value  uint64
	InFile bool // Value is an offset in the binary's file, which is the same in every process
}

func (a Address) String() string {
	switch {
	case a.InFile:
		return fmt.Sprintf("+%#x", a.Value)
	case a.Value != 0:
		return fmt.Sprintf("%#x", a.Value)
	}
	return ""
}

func addressOf(p *model.Profile, l *model.Location) Address {
	if l.Fixed {
		return Address{}
	}
	if l.Mapping != model.NoMapping {
		if m := &p.Mappings[l.Mapping]; m.Binary.Kind == symbol.UserFile && m.Space == symbol.RunTime {
			return Address{Value: l.Address - m.Start + m.Offset - m.StartOffset, InFile: true}
		}
	}
	return Address{Value: l.Address}
}

type (
	// FunctionID is an index into Table.Functions.
	FunctionID int32
	// FrameID is an index into Table.Frames.
	FrameID int32
)

// A Table holds the distinct frames of a profile's samples.
type Table struct {
	Functions []Function // sorted by name and binary
	Frames    []Frame    // sorted by function, file and line

	stacks     *prunedStacks
	byLocation [][]FrameID // outermost first
	byTask     [][]FrameID // the command, if there is one
	noStack    []FrameID
}

// ByFunction returns the table in which two functions are never added up because they look alike.
func ByFunction(p *model.Profile, options model.WriteOptions) (*Table, error) {
	b, err := newBuilder(p, options, symbol.DemangleShort)
	if err != nil {
		return nil, err
	}
	binaries := identifyBinaries(p, b.stacks.used, options.SeveralBuilds || IsDifference(p))
	identities := newIdentities(p, b.names, options.Demangle, binaries)
	var instances []instanceID
	b.eachFrame(func(l *model.Location, frame *symbol.Frame, inline bool) {
		instances = append(instances, identities.add(l, frame, inline))
	})
	if err := options.Context.Err(); err != nil {
		return nil, err
	}
	var functionOf []FunctionID
	b.Functions, functionOf = identities.resolve()
	var commonNames map[string]string
	if slices.Contains(binaries.mixed, true) {
		files, next := newCheckouts(), 0
		b.eachFrame(func(l *model.Location, frame *symbol.Frame, _ bool) {
			if frame.LinkageName != "" && frame.File != "" && binaries.mixed[binaries.of(l)] {
				files.add(functionOf[instances[next]], frame.File)
			}
			next++
		})
		commonNames = files.commonNames()
	}
	next := 0
	b.eachFrame(func(l *model.Location, frame *symbol.Frame, inline bool) {
		shown := Frame{Function: functionOf[instances[next]], File: cmp.Or(commonNames[frame.File], frame.File), Line: frame.Line, Inline: inline}
		if frame.LinkageName == "" && frame.File == "" {
			shown.Address = addressOf(p, l)
		}
		b.addFrame(shown)
		next++
	})
	return b.finish(func(name string, class Class) Function { return Function{Name: name, Class: class} }), nil
}

// ByName returns a table for a format that has nothing but names: frames that spell gives one name are one.
func ByName(p *model.Profile, options model.WriteOptions, usual symbol.DemangleStyle, spell func(string, Class) string) (*Table, error) {
	b, err := newBuilder(p, options, usual)
	if err != nil {
		return nil, err
	}
	named := func(name string, class Class) Function { return Function{Name: spell(name, class)} }
	b.eachFrame(func(l *model.Location, frame *symbol.Frame, _ bool) {
		binary, class := describe(binaryOf(p, l))
		name := b.names.Qualified(frame)
		if name == "" {
			name = unknownName(binary)
		}
		b.addFrame(Frame{Function: b.addFunction(named(name, class))})
	})
	return b.finish(named), nil
}

// A builder fills a table.
type builder struct {
	Table
	profile   *model.Profile
	names     *model.Names
	functions map[Function]FunctionID
	frames    map[Frame]FrameID
	uses      []FrameID // the frames of each location, then of each task, then of the empty stack
}

func newBuilder(p *model.Profile, options model.WriteOptions, usual symbol.DemangleStyle) (*builder, error) {
	stacks, err := prune(p, options)
	if err != nil {
		return nil, err
	}
	b := &builder{profile: p, names: model.NewNames(options, usual), functions: map[Function]FunctionID{}, frames: map[Frame]FrameID{}}
	b.stacks = stacks
	return b, b.names.Prepare(options.Context, p.Locations)
}

// shownFrames returns a location's frames, innermost first. An unknown address has one without a name.
func (b *builder) shownFrames(id int) []symbol.Frame {
	if !b.stacks.used[id] {
		return nil
	}
	l := b.profile.Locations[id]
	if len(l.Frames) == 0 {
		return make([]symbol.Frame, 1)
	}
	l.Frames = b.stacks.frames(model.LocationID(id))
	return b.names.Frames(&l)
}

// eachFrame visits the frames of all locations that are shown, outermost first.
func (b *builder) eachFrame(visit func(l *model.Location, frame *symbol.Frame, inline bool)) {
	for id := range b.profile.Locations {
		frames := b.shownFrames(id)
		for i := len(frames) - 1; i >= 0; i-- {
			visit(&b.profile.Locations[id], &frames[i], i < len(frames)-1)
		}
	}
}

func (b *builder) addFunction(f Function) FunctionID {
	return intern(b.functions, f, &b.Functions, f)
}

func (b *builder) addFrame(f Frame) {
	b.uses = append(b.uses, intern(b.frames, f, &b.Frames, f))
}

// finish adds the frames that stand for no location, and sorts the table.
func (b *builder) finish(function func(name string, class Class) Function) *Table {
	commands := make([]int, len(b.profile.Tasks))
	for i, task := range b.profile.Tasks {
		if command := cmp.Or(task.Comm, task.Process); command != "" {
			b.addFrame(Frame{Function: b.addFunction(function(command, Command))})
			commands[i] = 1
		}
	}
	unknown := function(unknownName(""), Unknown)
	if id := slices.Index(b.Functions, unknown); id >= 0 {
		b.functions[unknown] = FunctionID(id)
	}
	b.addFrame(Frame{Function: b.addFunction(unknown)})
	b.sort()

	take := func(count int) []FrameID {
		taken := b.uses[:count:count]
		b.uses = b.uses[count:]
		return taken
	}
	b.byLocation = make([][]FrameID, len(b.profile.Locations))
	for id := range b.byLocation {
		b.byLocation[id] = take(len(b.shownFrames(id)))
	}
	for _, count := range commands {
		b.byTask = append(b.byTask, take(count))
	}
	b.noStack = take(1)
	table := b.Table
	return &table
}

func (b *builder) sort() {
	newFunction := sortAndRenumber[FunctionID](b.Functions, func(x, y *Function) int {
		if byName := strings.Compare(x.Name, y.Name); byName != 0 {
			return byName
		}
		return strings.Compare(x.Binary, y.Binary)
	})
	for i := range b.Frames {
		b.Frames[i].Function = newFunction[b.Frames[i].Function]
	}
	newFrame := sortAndRenumber[FrameID](b.Frames, func(x, y *Frame) int {
		if x.Function != y.Function {
			return cmp.Compare(x.Function, y.Function)
		}
		return cmp.Or(strings.Compare(x.File, y.File), cmp.Compare(x.Line, y.Line), cmp.Compare(x.Address.Value, y.Address.Value))
	})
	for i, id := range b.uses {
		b.uses[i] = newFrame[id]
	}
}

// sortAndRenumber sorts a table stably and returns the new index of each entry.
func sortAndRenumber[ID ~int32, T any](table []T, compare func(x, y *T) int) []ID {
	old := slices.Clone(table)
	order := make([]ID, len(table))
	for i := range order {
		order[i] = ID(i)
	}
	slices.SortFunc(order, func(i, j ID) int { return cmp.Or(compare(&old[i], &old[j]), cmp.Compare(i, j)) })
	renumbered := make([]ID, len(table))
	for to, from := range order {
		table[to] = old[from]
		renumbered[from] = ID(to)
	}
	return renumbered
}

func intern[K comparable, ID ~int32, V any](ids map[K]ID, key K, table *[]V, value V) ID {
	id, known := ids[key]
	if !known {
		id = ID(len(*table))
		ids[key] = id
		*table = append(*table, value)
	}
	return id
}

func unknownName(binary string) string {
	name := cmp.Or(binary, "unknown")
	if strings.HasPrefix(name, "[") {
		return name
	}
	return "[" + name + "]"
}
