package model

import (
	"cmp"
	"context"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/profsym/profsym/symbol"
)

// A Caption is a frame as a view shows it.
type Caption struct {
	Name   string // for an unknown frame, its binary in brackets
	Binary string // the base name
	File   string
	Line   int
	Class  Class
	Inline bool
}

// Class is what sort of frame a [Caption] stands for.
type Class uint8

// The classes.
const (
	Native Class = iota
	Kernel
	JIT
	Unknown
	Command // not a frame but the thread's name, at the root of a path
)

// CaptionID is an index into Captions.All.
type CaptionID int32

// Captions is the table of a view's distinct frames.
type Captions struct {
	All []Caption // sorted, by name first

	profile    *Profile
	byLocation [][]CaptionID // outermost first
	byTask     [][]CaptionID // the command, if there is one
	noStack    []CaptionID
}

// Captions labels all frames. The view's reduce function clears or rewrites what it does not
// tell apart; frames that are then equal share an ID.
func (p *Profile) Captions(options WriteOptions, usual symbol.DemangleStyle, reduce func(Caption) Caption) (*Captions, error) {
	names := NewNames(options, usual)
	if err := names.Prepare(options.Context, p.Locations); err != nil {
		return nil, err
	}
	c := &Captions{profile: p}
	ids := map[Caption]CaptionID{}
	var uses []CaptionID // those of each location, then of each task, then of the empty stack
	var ends []int
	add := func(caption Caption) {
		caption = reduce(caption)
		uses = append(uses, intern(ids, caption, &c.All, caption))
	}
	for i := range p.Locations {
		p.eachCaption(&p.Locations[i], names, add)
		ends = append(ends, len(uses))
	}
	for _, task := range p.Tasks {
		if command := cmp.Or(task.Comm, task.Process); command != "" {
			add(Caption{Name: command, Class: Command})
		}
		ends = append(ends, len(uses))
	}
	add(unknownCaption(""))
	ends = append(ends, len(uses))

	c.sort(uses)
	lists := make([][]CaptionID, len(ends))
	for i, start := 0, 0; i < len(ends); i, start = i+1, ends[i] {
		lists[i] = uses[start:ends[i]]
	}
	c.byLocation, c.byTask, c.noStack = lists[:len(p.Locations)], lists[len(p.Locations):len(lists)-1], lists[len(lists)-1]
	return c, nil
}

// eachCaption visits the frames of a location, outermost first. There is at least one.
func (p *Profile) eachCaption(l *Location, names *Names, visit func(Caption)) {
	binary, class := "", Native
	if l.Mapping != NoMapping {
		binary, class = describe(p.Mappings[l.Mapping].Binary)
	}
	frames := names.Frames(l)
	if len(frames) == 0 {
		visit(unknownCaption(binary))
	}
	for i := len(frames) - 1; i >= 0; i-- {
		caption := Caption{Name: names.Of(&frames[i]), Binary: binary, Class: class}
		if caption.Name == "" {
			caption = unknownCaption(binary)
		}
		caption.File, caption.Line, caption.Inline = frames[i].File, frames[i].Line, i < len(frames)-1
		visit(caption)
	}
}

func unknownCaption(binary string) Caption {
	name := cmp.Or(binary, "unknown")
	if !strings.HasPrefix(name, "[") {
		name = "[" + name + "]"
	}
	return Caption{Name: name, Binary: binary, Class: Unknown}
}

func describe(binary symbol.Binary) (name string, class Class) {
	switch binary.Kind {
	case symbol.KernelImage:
		return "[kernel]", Kernel
	case symbol.KernelJIT:
		return "[bpf]", Kernel
	case symbol.KernelModule:
		return BaseName(binary.Name), Kernel
	case symbol.UserJIT:
		return "[jit]", JIT
	}
	return BaseName(binary.Name), Native
}

// BaseName returns the last part of a path from any system.
func BaseName(path string) string { return path[strings.LastIndexAny(path, `/\`)+1:] }

// sort orders the table and renumbers its uses.
func (c *Captions) sort(uses []CaptionID) {
	order := make([]CaptionID, len(c.All))
	for i := range order {
		order[i] = CaptionID(i)
	}
	slices.SortFunc(order, func(i, j CaptionID) int {
		a, b := &c.All[i], &c.All[j]
		if byName := strings.Compare(a.Name, b.Name); byName != 0 {
			return byName
		}
		return cmp.Or(strings.Compare(a.Binary, b.Binary), strings.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(i, j))
	})
	sorted, rank := make([]Caption, len(order)), make([]CaptionID, len(order))
	for to, from := range order {
		sorted[to], rank[from] = c.All[from], CaptionID(to)
	}
	for i, id := range uses {
		uses[i] = rank[id]
	}
	c.All = sorted
}

// AppendStack appends the frames of a stack, outermost first. An empty stack is one unknown frame.
func (c *Captions) AppendStack(path []CaptionID, id StackID) []CaptionID {
	stack := c.profile.Stacks.At(id)
	if len(stack) == 0 {
		return append(path, c.noStack...)
	}
	for i := len(stack) - 1; i >= 0; i-- {
		path = append(path, c.byLocation[stack[i]]...)
	}
	return path
}

// EachPath visits the distinct stacks as a view shows them, from the command to the leaf, in sorted
// order and with their totals in the columns. It skips those that have none. Both slices are reused.
func (c *Captions) EachPath(ctx context.Context, columns []int, visit func(path []CaptionID, values []int64) error) error {
	type keyed struct {
		key    string // the path in big-endian words, which sorts several times as fast as a slice
		sample *Sample
	}
	samples := make([]keyed, len(c.profile.Samples))
	var path []CaptionID
	var key []byte
	for i := range samples {
		if err := ctx.Err(); err != nil {
			return err
		}
		sample := &c.profile.Samples[i]
		path, key = c.AppendStack(append(path[:0], c.byTask[sample.Task]...), sample.Stack), key[:0]
		for _, id := range path {
			key = binary.BigEndian.AppendUint32(key, uint32(id))
		}
		samples[i] = keyed{string(key), sample}
	}
	slices.SortFunc(samples, func(a, b keyed) int { return strings.Compare(a.key, b.key) })

	values := make([]int64, len(columns))
	for i, s := range samples {
		for at, column := range columns {
			values[at] += s.sample.Value(column)
		}
		if i+1 < len(samples) && samples[i+1].key == s.key || !slices.ContainsFunc(values, func(v int64) bool { return v != 0 }) {
			continue
		}
		path, key = path[:0], append(key[:0], s.key...)
		for at := 0; at < len(key); at += 4 {
			path = append(path, CaptionID(binary.BigEndian.Uint32(key[at:])))
		}
		if err := cmp.Or(ctx.Err(), visit(path, values)); err != nil {
			return err
		}
		clear(values)
	}
	return nil
}
