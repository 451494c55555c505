// Package profilestest makes messages like those of OpenTelemetry's eBPF profiler, and shows their stacks.
package profilestest

import (
	"cmp"
	"fmt"
	"path"
	"strings"

	"go.opentelemetry.io/collector/pdata/pprofile"
)

// A Mapping is a binary as the profiler describes it. It may lack either ID.
type Mapping struct {
	Name, BuildID, HTLHash string
	Start, Limit, Offset   uint64
}

// A Frame is a location. One that has a Function comes with a line.
type Frame struct {
	Mapping        Mapping
	Type           string
	Address        uint64
	Function, File string
	Line           int64
}

// A Builder makes one message.
type Builder struct {
	Profiles pprofile.Profiles

	profile    pprofile.Profile
	strings    map[string]int32
	attributes map[[2]string]int32
	mappings   map[Mapping]int32
	locations  map[Frame]int32
	stacks     map[string]int32
}

// NewBuilder returns a builder whose tables have their empty first entries.
func NewBuilder() *Builder {
	b := &Builder{
		Profiles: pprofile.NewProfiles(), strings: map[string]int32{}, attributes: map[[2]string]int32{},
		mappings: map[Mapping]int32{{}: 0}, locations: map[Frame]int32{}, stacks: map[string]int32{},
	}
	d := b.Profiles.Dictionary()
	b.text("")
	d.AttributeTable().AppendEmpty()
	d.MappingTable().AppendEmpty()
	d.LocationTable().AppendEmpty()
	d.FunctionTable().AppendEmpty()
	d.StackTable().AppendEmpty()
	d.LinkTable().AppendEmpty()
	return b
}

// Process begins the resource that the next samples belong to.
func (b *Builder) Process(pid int, executable string) *Builder {
	resource := b.Profiles.ResourceProfiles().AppendEmpty()
	resource.Resource().Attributes().PutInt("process.pid", int64(pid))
	resource.Resource().Attributes().PutStr("process.executable.path", executable)
	b.profile = resource.ScopeProfiles().AppendEmpty().Profiles().AppendEmpty()
	b.profile.SampleType().SetTypeStrindex(b.text("samples"))
	b.profile.SampleType().SetUnitStrindex(b.text("count"))
	b.profile.PeriodType().SetTypeStrindex(b.text("cpu"))
	b.profile.PeriodType().SetUnitStrindex(b.text("nanoseconds"))
	b.profile.SetPeriod(50_000_000)
	return b
}

// Sample adds one event, with its stack leaf first.
func (b *Builder) Sample(timestamp uint64, stack ...Frame) pprofile.Sample {
	indices := make([]int32, len(stack))
	for i, frame := range stack {
		indices[i] = b.location(frame)
	}
	table := b.Profiles.Dictionary().StackTable()
	sample := b.profile.Samples().AppendEmpty()
	sample.TimestampsUnixNano().Append(timestamp)
	sample.SetStackIndex(indexOf(b.stacks, fmt.Sprint(indices), table.Len(), func() {
		table.AppendEmpty().LocationIndices().FromRaw(indices)
	}))
	return sample
}

// Attribute returns the index of an attribute.
func (b *Builder) Attribute(key, value string) int32 {
	table := b.Profiles.Dictionary().AttributeTable()
	return indexOf(b.attributes, [2]string{key, value}, table.Len(), func() {
		entry := table.AppendEmpty()
		entry.SetKeyStrindex(b.text(key))
		entry.Value().SetStr(value)
	})
}

// indexOf returns the index of a key. A new one gets the next, and add appends its entry.
func indexOf[K comparable](known map[K]int32, key K, next int, add func()) int32 {
	if _, ok := known[key]; !ok {
		known[key] = int32(next)
		add()
	}
	return known[key]
}

func (b *Builder) text(s string) int32 {
	table := b.Profiles.Dictionary().StringTable()
	return indexOf(b.strings, s, table.Len(), func() { table.Append(s) })
}

func (b *Builder) mapping(m Mapping) int32 {
	table := b.Profiles.Dictionary().MappingTable()
	return indexOf(b.mappings, m, table.Len(), func() {
		entry := table.AppendEmpty()
		entry.SetFilenameStrindex(b.text(m.Name))
		entry.SetMemoryStart(m.Start)
		entry.SetMemoryLimit(m.Limit)
		entry.SetFileOffset(m.Offset)
		if m.BuildID != "" {
			entry.AttributeIndices().Append(b.Attribute("process.executable.build_id.gnu", m.BuildID))
		}
		if m.HTLHash != "" {
			entry.AttributeIndices().Append(b.Attribute("process.executable.build_id.htlhash", m.HTLHash))
		}
	})
}

func (b *Builder) location(f Frame) int32 {
	d := b.Profiles.Dictionary()
	return indexOf(b.locations, f, d.LocationTable().Len(), func() {
		entry := d.LocationTable().AppendEmpty()
		entry.SetAddress(f.Address)
		entry.SetMappingIndex(b.mapping(f.Mapping))
		entry.AttributeIndices().Append(b.Attribute("profile.frame.type", cmp.Or(f.Type, "native")))
		if f.Function == "" {
			return
		}
		line := entry.Lines().AppendEmpty()
		line.SetLine(f.Line)
		line.SetFunctionIndex(int32(d.FunctionTable().Len()))
		function := d.FunctionTable().AppendEmpty()
		function.SetNameStrindex(b.text(f.Function))
		function.SetFilenameStrindex(b.text(f.File))
	})
}

// A Sample is one of a message, with its stack resolved.
type Sample struct {
	pprofile.Sample
	Locations []Location // leaf first
}

// A Location is an entry of a stack.
type Location struct {
	Address uint64
	Lines   []Line // innermost first
}

// A Line is one function at a location.
type Line struct {
	Name, SystemName, File  string
	Line, Column, StartLine int64
}

// Samples returns all samples of a message, in order.
func Samples(profiles pprofile.Profiles) (samples []Sample) {
	d := profiles.Dictionary()
	for _, resource := range profiles.ResourceProfiles().All() {
		for _, scope := range resource.ScopeProfiles().All() {
			for _, profile := range scope.Profiles().All() {
				for _, sample := range profile.Samples().All() {
					s := Sample{Sample: sample}
					for _, index := range d.StackTable().At(int(sample.StackIndex())).LocationIndices().All() {
						s.Locations = append(s.Locations, locationAt(d, index))
					}
					samples = append(samples, s)
				}
			}
		}
	}
	return samples
}

func locationAt(d pprofile.ProfilesDictionary, index int32) Location {
	text := func(index int32) string { return d.StringTable().At(int(index)) }
	entry := d.LocationTable().At(int(index))
	l := Location{Address: entry.Address()}
	for _, line := range entry.Lines().All() {
		f := d.FunctionTable().At(int(line.FunctionIndex()))
		l.Lines = append(l.Lines, Line{
			Name: text(f.NameStrindex()), SystemName: text(f.SystemNameStrindex()), File: text(f.FilenameStrindex()),
			Line: line.Line(), Column: line.Column(), StartLine: f.StartLine(),
		})
	}
	return l
}

// String shows a location as "inner a.h:3 < outer a.c:10", or as its address if it has no lines.
func (l Location) String() string {
	if len(l.Lines) == 0 {
		return fmt.Sprintf("%#x", l.Address)
	}
	var parts []string
	for _, line := range l.Lines {
		if line.File == "" {
			parts = append(parts, line.Name)
		} else {
			parts = append(parts, fmt.Sprintf("%s %s:%d", line.Name, path.Base(line.File), line.Line))
		}
	}
	return strings.Join(parts, " < ")
}

// Stacks shows the stack of each sample, leaf first, with semicolons between its locations.
func Stacks(profiles pprofile.Profiles) (stacks []string) {
	for _, sample := range Samples(profiles) {
		var parts []string
		for _, l := range sample.Locations {
			parts = append(parts, l.String())
		}
		stacks = append(stacks, strings.Join(parts, "; "))
	}
	return stacks
}
