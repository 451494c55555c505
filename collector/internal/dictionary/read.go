// Package dictionary carries a batch of the Collector to the rules for frames, and their changes back.
package dictionary

import (
	"errors"
	"fmt"
	"slices"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/pprofile"

	"github.com/profsym/profsym/internal/otlpframes"
)

// A Reader reads one batch after another. The zero value is ready.
//
// It checks every index, also those that it has no use for: pdata does not, and panics on a bad one.
type Reader struct {
	message    otlpframes.Message
	attributes []attribute
	functions  []function
	entries    []int32 // of all stacks

	strings pcommon.StringSlice
	err     error // the first
}

type attribute struct {
	key, value  string
	isFrameType bool
	frameType   otlpframes.FrameType
}

type function struct {
	name    string
	hasFile bool
}

// Read returns what the rules need of a batch. That lasts until the next call.
func (r *Reader) Read(profiles pprofile.Profiles) (*otlpframes.Message, error) {
	dictionary := profiles.Dictionary()
	r.strings, r.err = dictionary.StringTable(), nil
	if r.text(0) != "" {
		return nil, errors.New("the first string is not empty")
	}
	r.readAttributes(dictionary.AttributeTable())
	r.readFunctions(dictionary.FunctionTable())
	r.readMappings(dictionary.MappingTable())
	r.readLocations(dictionary.LocationTable())
	r.readStacks(dictionary.StackTable())
	for _, resource := range profiles.ResourceProfiles().All() {
		for _, scope := range resource.ScopeProfiles().All() {
			for _, profile := range scope.Profiles().All() {
				r.readProfile(profile, dictionary.LinkTable().Len())
			}
		}
	}
	r.strings = pcommon.StringSlice{}
	return &r.message, r.err
}

// has reports whether a table has an entry. Index 0 means none, so it is no error even in an empty table.
func (r *Reader) has(table string, length int, index int32) bool {
	if uint(index) < uint(length) {
		return true
	}
	r.fail(table, length, index)
	return false
}

func (r *Reader) fail(table string, length int, index int32) {
	if index != 0 && r.err == nil {
		r.err = fmt.Errorf("index %d is outside the %s table, which has %d entries", index, table, length)
	}
}

func (r *Reader) text(index int32) string {
	if !r.has("string", r.strings.Len(), index) {
		return ""
	}
	return r.strings.At(int(index))
}

func (r *Reader) checkAttributes(indices pcommon.Int32Slice) {
	for _, index := range indices.All() {
		r.has("attribute", len(r.attributes), index)
	}
}

func (r *Reader) readAttributes(table pprofile.KeyValueAndUnitSlice) {
	r.attributes = r.attributes[:0]
	var indexed []int
	for i, entry := range table.All() {
		r.text(entry.UnitStrindex())
		r.attributes = append(r.attributes, attribute{key: r.text(entry.KeyStrindex()), value: entry.Value().Str()})
		if t := entry.Value().Type(); i > 0 && (t == pcommon.ValueTypeEmpty || t == pcommon.ValueTypeSlice || t == pcommon.ValueTypeMap) {
			indexed = append(indexed, i)
		}
	}
	if len(indexed) > 0 && r.err == nil {
		r.err = r.readIndexedValues(table, indexed)
	}
	for i := range r.attributes {
		if a := &r.attributes[i]; a.key == otlpframes.FrameTypeKey {
			a.isFrameType, a.frameType = true, otlpframes.ParseFrameType(a.value)
		}
	}
}

// readIndexedValues reads values that may be or hold a string_value_strindex. pdata shows those as empty, and
// resolves them only in decoding a resource or a scope, so they go through a resource.
func (r *Reader) readIndexedValues(table pprofile.KeyValueAndUnitSlice, indexed []int) error {
	carrier := pprofile.NewProfiles()
	r.strings.CopyTo(carrier.Dictionary().StringTable())
	values := carrier.ResourceProfiles().AppendEmpty().Resource().Attributes().PutEmptySlice("")
	for _, i := range indexed {
		table.At(i).Value().CopyTo(values.AppendEmpty())
	}
	encoded, err := new(pprofile.ProtoMarshaler).MarshalProfiles(carrier)
	if err != nil {
		return err
	}
	carrier, err = new(pprofile.ProtoUnmarshaler).UnmarshalProfiles(encoded)
	if err != nil {
		return fmt.Errorf("the value of an attribute has an index outside the string table, which has %d entries", r.strings.Len())
	}
	resolved, _ := carrier.ResourceProfiles().At(0).Resource().Attributes().Get("")
	for n, value := range resolved.Slice().All() {
		r.attributes[indexed[n]].value = value.Str()
	}
	return nil
}

func (r *Reader) readFunctions(table pprofile.FunctionSlice) {
	r.functions = r.functions[:0]
	for _, entry := range table.All() {
		f := function{name: r.text(entry.NameStrindex()), hasFile: r.text(entry.FilenameStrindex()) != ""}
		if systemName := r.text(entry.SystemNameStrindex()); systemName != "" {
			f.name = systemName
		}
		r.functions = append(r.functions, f)
	}
}

func (r *Reader) readMappings(table pprofile.MappingSlice) {
	r.message.Mappings = r.message.Mappings[:0]
	for _, entry := range table.All() {
		m := otlpframes.Mapping{Name: r.text(entry.FilenameStrindex()), Start: entry.MemoryStart(), Limit: entry.MemoryLimit(), Offset: entry.FileOffset()}
		for _, index := range entry.AttributeIndices().All() {
			if r.has("attribute", len(r.attributes), index) {
				m.SetAttribute(r.attributes[index].key, r.attributes[index].value)
			}
		}
		r.message.Mappings = append(r.message.Mappings, m)
	}
}

func (r *Reader) readLocations(table pprofile.LocationSlice) {
	r.message.Locations = r.message.Locations[:0]
	for _, entry := range table.All() {
		l := otlpframes.Location{Address: entry.Address(), Mapping: entry.MappingIndex()}
		r.has("mapping", len(r.message.Mappings), l.Mapping)
		for _, index := range entry.AttributeIndices().All() {
			if r.has("attribute", len(r.attributes), index) && r.attributes[index].isFrameType {
				l.Type = r.attributes[index].frameType
			}
		}
		for _, line := range entry.Lines().All() {
			var f function
			if r.has("function", len(r.functions), line.FunctionIndex()) {
				f = r.functions[line.FunctionIndex()]
			}
			l.Function = f.name
			l.HasLines = l.HasLines || f.hasFile || line.Line() != 0
		}
		r.message.Locations = append(r.message.Locations, l)
	}
}

// readStacks leaves it to the plan to check the stacks' entries.
func (r *Reader) readStacks(table pprofile.StackSlice) {
	total := 0
	for _, entry := range table.All() {
		total += entry.LocationIndices().Len()
	}
	r.entries = slices.Grow(r.entries[:0], total)[:total]
	r.message.Stacks = r.message.Stacks[:0]
	free := r.entries
	for _, entry := range table.All() {
		indices := entry.LocationIndices()
		locations := free[:indices.Len()]
		free = free[len(locations):]
		for i := range locations {
			locations[i] = indices.At(i)
		}
		r.message.Stacks = append(r.message.Stacks, otlpframes.Stack{Locations: locations})
	}
}

// readProfile adds to the weights of the stacks. A weight counts events, since profiles of any units share a stack.
func (r *Reader) readProfile(profile pprofile.Profile, links int) {
	for _, t := range [...]pprofile.ValueType{profile.SampleType(), profile.PeriodType()} {
		r.text(t.TypeStrindex())
		r.text(t.UnitStrindex())
	}
	r.checkAttributes(profile.AttributeIndices())
	valuesAreCounts := r.text(profile.SampleType().UnitStrindex()) == "count"
	for _, sample := range profile.Samples().All() {
		r.checkAttributes(sample.AttributeIndices())
		r.has("link", links, sample.LinkIndex())
		if !r.has("stack", len(r.message.Stacks), sample.StackIndex()) {
			continue
		}
		values := sample.Values()
		events := float64(max(values.Len(), sample.TimestampsUnixNano().Len()))
		if valuesAreCounts && values.Len() > 0 {
			events = 0
			for _, value := range values.All() {
				events += float64(max(value, 0))
			}
		}
		r.message.Stacks[sample.StackIndex()].Weight += events
	}
}
