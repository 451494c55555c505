package otlp

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/formats/internal/wire"
	"github.com/profsym/profsym/internal/base/binread"
	"github.com/profsym/profsym/internal/otlpframes"
	"github.com/profsym/profsym/symbol"
)

// hostLabel is how a sum of profiles names a sample's machine.
const hostLabel = "host"

// Write writes a profile of any origin as one request in protobuf: a resource for each process, and in that
// a profile for each sample type.
func Write(w io.Writer, p *model.Profile, options model.WriteOptions) error {
	defaultColumn, err := p.Column(options)
	if err != nil {
		return err
	}
	names := model.NewNames(options, symbol.DemangleShort)
	if err := names.Prepare(options.Context, p.Locations); err != nil {
		return err
	}
	e := &encoder{
		Profile: p, dictionary: newDictionary(names, &message{keep: binread.View}),
		mappings: make([]int32, len(p.Mappings)), locations: make([]int32, len(p.Locations)), stacks: make([]int32, p.Stacks.Len()),
		attributes: make([]wire.Message, len(p.Tasks)),
	}
	for number := mappingTable; number <= stackTable; number++ {
		e.reserve(protowire.Number(number))
	}
	for column := range p.Columns { // viewers show the first
		e.order = append(e.order, column)
		if column == defaultColumn {
			e.order[0], e.order[column] = column, e.order[0]
		}
	}
	var resources wire.Message
	for _, process := range e.processes() {
		if err := options.Context.Err(); err != nil {
			return err
		}
		resources = e.appendResource(resources, process)
	}
	for number, t := range e.tables {
		if t.count > maxEntries {
			return fmt.Errorf("the %s would have more than %d entries; select fewer samples, or write pprof", schema[dictionaryKind][number].name, maxEntries)
		}
	}
	out, start := begin(nil, dataDictionary)
	out = end(e.appendAdded(out), start)
	return (&messageWriter{w: w}).write(append(out, resources...), encoding{framing: bare})
}

type encoder struct {
	*model.Profile
	*dictionary
	order []int // the columns, as their profiles are written

	// The indices of what has been written, by ID; 0 if it has not.
	mappings, locations, stacks []int32
	attributes                  []wire.Message // by task: its samples' field
	entries                     []int32
}

// A process is the samples of one resource.
type process struct {
	processKey
	samples []*model.Sample
}

type processKey struct {
	host, name string
	pid        int
}

func isHost(label model.Label) bool {
	return (label.Key == hostKey || label.Key == hostLabel) && label.Text != ""
}

func (e *encoder) processes() []*process {
	var all []*process
	byKey := map[processKey]*process{}
	byTask := make([]*process, len(e.Tasks))
	names := model.ProcessNames(e.Tasks)
	for i := range e.Samples {
		id := e.Samples[i].Task
		if byTask[id] == nil {
			task := &e.Tasks[id]
			key := processKey{pid: task.PID, name: task.Process, host: e.Envs[0].Hostname}
			if task.PID != 0 {
				key.name = names[id]
			}
			if at := slices.IndexFunc(task.Labels, isHost); at >= 0 {
				key.host = task.Labels[at].Text
			}
			if byKey[key] == nil {
				byKey[key] = &process{processKey: key}
				all = append(all, byKey[key])
			}
			byTask[id] = byKey[key]
		}
		byTask[id].samples = append(byTask[id].samples, &e.Samples[i])
	}
	if len(all) == 0 { // it still has its sample types
		all = append(all, &process{})
	}
	return all
}

func (e *encoder) appendResource(out wire.Message, p *process) wire.Message {
	var header wire.Message
	add := func(label model.Label) {
		if label.Text != "" || label.Number != 0 {
			header = header.Bytes(resourceAttributes, pairOf(label.Key, valueOf(label)))
		}
	}
	add(model.Label{Key: pidKey, Number: int64(p.pid)})
	add(model.Label{Key: processNameKey, Text: p.name})
	add(model.Label{Key: hostKey, Text: p.host})
	env := &e.Envs[0]
	if !slices.ContainsFunc(e.Envs, func(other symbol.Environment) bool { return other.Arch != env.Arch || other.OSRelease != env.OSRelease }) {
		add(model.Label{Key: archKey, Text: otelArch(env.Arch)})
		add(model.Label{Key: releaseKey, Text: env.OSRelease})
	}
	out, resource := begin(out, dataResources)
	out, scope := begin(out.Bytes(resourceHeader, header), resourceScopes)
	out = out.Bytes(scopeHeader, e.scope())
	for _, column := range e.order {
		out = e.appendProfile(out, p.samples, column)
	}
	return end(end(out, scope), resource)
}

func (e *encoder) scope() wire.Message {
	out := wire.Message{}.Text(scopeName, "profsym")
	if len(e.order) < 2 {
		return out
	}
	places := make([]model.Label, len(e.order))
	for i, column := range e.order {
		places[i].Number = int64(column)
	}
	out = out.Bytes(scopeAttributes, pairOf(defaultTypeKey, valueOf(model.Label{Text: e.Columns[e.order[0]].Name})))
	return out.Bytes(scopeAttributes, pairOf(typeOrderKey, valueOf(places...)))
}

func pairOf(key string, value wire.Message) wire.Message {
	return wire.Message{}.Text(pairKey, key).Bytes(pairValue, value)
}

// valueOf encodes the value of one label, or those of several as an array.
func valueOf(labels ...model.Label) wire.Message {
	var out wire.Message
	switch {
	case len(labels) > 1:
		for _, label := range labels {
			out = out.Bytes(arrayValues, valueOf(label))
		}
		return wire.Message{}.Bytes(anyArray, out)
	case labels[0].Text != "":
		return out.Text(anyString, validText(labels[0].Text))
	}
	return out.Uint(anyInt, uint64(labels[0].Number))
}

// appendAttributes appends labels as a field of indices. Keys must be unique, so the labels of one key become an array.
func (e *encoder) appendAttributes(out wire.Message, number protowire.Number, labels ...model.Label) wire.Message {
	slices.SortStableFunc(labels, func(a, b model.Label) int { return cmp.Compare(a.Key, b.Key) })
	var indices []int32
	for len(labels) > 0 {
		count := 1
		for count < len(labels) && labels[count].Key == labels[0].Key {
			count++
		}
		attribute := wire.Message{}.Optional(attributeKey, e.text(labels[0].Key)).Bytes(attributeValue, valueOf(labels[:count]...))
		indices = append(indices, e.index(attributeTable, attribute.Optional(attributeUnit, e.text(labels[0].Unit))))
		labels = labels[count:]
	}
	return appendPacked(out, number, int32Kind, indices)
}

// present returns the labels that have a value.
func present(labels ...model.Label) []model.Label {
	return slices.DeleteFunc(labels, func(l model.Label) bool { return l.Text == "" && l.Number == 0 })
}

func (e *encoder) appendValueType(out wire.Message, number protowire.Number, t model.ValueType) wire.Message {
	return out.Bytes(number, wire.Message{}.Optional(valueTypeName, e.text(t.Name)).Optional(valueTypeUnit, e.text(t.Unit)))
}

func (e *encoder) appendProfile(out wire.Message, samples []*model.Sample, column int) wire.Message {
	out, profile := begin(out, scopeProfiles)
	out = e.appendValueType(out, profileSampleType, e.Columns[column])
	for _, s := range samples {
		if s.Value(column) == 0 {
			continue
		}
		var start int
		out, start = begin(out, profileSamples)
		out = append(out.Optional(sampleStack, uint64(e.stack(s.Stack))), e.taskAttributes(s.Task)...)
		out = end(appendPacked(out, sampleValues, int64Kind, s.Values[column:column+1]), start)
	}
	if !e.Start.IsZero() {
		out = protowire.AppendFixed64(protowire.AppendTag(out, profileTime, protowire.Fixed64Type), uint64(e.Start.UnixNano()))
	}
	out = out.Optional(profileDuration, uint64(max(e.Duration, 0)))
	out = e.appendValueType(out, profilePeriodType, e.PeriodType).Optional(profilePeriod, uint64(e.Period))
	pruning := present(model.Label{Key: dropFramesKey, Text: e.Pruning.DropFrames}, model.Label{Key: keepFramesKey, Text: e.Pruning.KeepFrames})
	return end(e.appendAttributes(out, profileAttributes, pruning...), profile)
}

func (e *encoder) taskAttributes(id model.TaskID) wire.Message {
	if e.attributes[id] == nil {
		task := &e.Tasks[id]
		labels := present(model.Label{Key: tidKey, Number: int64(task.TID)}, model.Label{Key: threadNameKey, Text: task.Comm})
		labels = slices.DeleteFunc(append(labels, task.Labels...), isHost)
		e.attributes[id] = e.appendAttributes(wire.Message{}, sampleAttributes, labels...)
	}
	return e.attributes[id]
}

func (e *encoder) stack(id model.StackID) int32 {
	if e.stacks[id] == 0 {
		e.entries = e.entries[:0]
		for _, location := range e.Stacks.At(id) {
			if e.locations[location] == 0 {
				e.locations[location] = e.location(&e.Locations[location])
			}
			e.entries = append(e.entries, e.locations[location])
		}
		e.scratch = appendPacked(e.scratch[:0], stackLocations, int32Kind, e.entries)
		e.stacks[id] = e.index(stackTable, e.scratch)
	}
	return e.stacks[id]
}

func (e *encoder) location(l *model.Location) int32 {
	var out wire.Message
	address := l.Address
	frameType := ""
	if l.Mapping != model.NoMapping {
		m := &e.Mappings[l.Mapping]
		if e.mappings[l.Mapping] == 0 {
			e.mappings[l.Mapping] = e.mapping(m)
		}
		out = out.Optional(locationMapping, uint64(e.mappings[l.Mapping]))
		switch m.Space {
		case symbol.RelativePC:
			address += m.Start - (m.Offset - m.StartOffset) - m.LoadBias // back to the run-time address
		case symbol.SymbolOffset:
			address = 0 // OTLP cannot say from what it counts
		default:
		}
		frameType = otlpframes.FrameTypeOf(m.Binary.Kind)
	}
	if !l.Fixed {
		out = out.Optional(locationAddress, address)
	}
	out = e.appendLines(out, l.Frames)
	return e.index(locationTable, e.appendAttributes(out, locationAttributes, present(model.Label{Key: otlpframes.FrameTypeKey, Text: frameType})...))
}

func (e *encoder) mapping(from *model.Mapping) int32 {
	m := otlpframes.MappingOf(from.Binary, from.Mapping, &e.Envs[from.Env].Kernel)
	out := wire.Message{}.Optional(mappingStart, m.Start).Optional(mappingLimit, m.Limit).Optional(mappingOffset, m.Offset)
	out = out.Optional(mappingName, e.text(m.Name))
	return e.index(mappingTable, e.appendAttributes(out, mappingAttributes, present(
		model.Label{Key: otlpframes.GNUBuildIDKey, Text: m.GNUBuildID},
		model.Label{Key: otlpframes.GoBuildIDKey, Text: m.GoBuildID},
		model.Label{Key: otlpframes.AddressSpaceKey, Text: m.AddressSpace},
	)...))
}
