package otlp

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/formats/internal/wire"
	"github.com/profsym/profsym/internal/base/limit"
	"github.com/profsym/profsym/internal/otlpframes"
)

// An empty entry takes two bytes of a message, and many times that in memory.
const (
	maxEntries    = 1 << 23 // in one table
	maxMappings   = 1 << 20
	maxAttributes = 128 // of one resource or sample that become labels; OpenTelemetry's SDKs stop there too
)

// A message is a checked ProfilesData. Its accessors keep the first bad index in err, so that the caller checks once.
type message struct {
	data          []byte
	hasDictionary bool
	tables        [stackTable + 1][][]byte // the encoded entries, by field
	keep          func([]byte) string      // makes a string that lives as long as the caller needs it
	strings       []string
	attributes    [][]model.Label
	functions     []function
	frames        otlpframes.Message
	err           error
}

type function struct {
	name, systemName, file string
	startLine              int
}

func decode(data []byte, e encoding, keep func([]byte) string) (*message, error) {
	m := &message{data: data, keep: keep}
	if err := m.split(); err != nil {
		return nil, err
	}
	if !e.json { // which names its fields
		if err := m.checkLayout(); err != nil {
			return nil, err
		}
	}
	if err := dataKind.check(data, 0); err != nil {
		return nil, err
	}
	m.strings = make([]string, len(m.tables[stringTable]))
	for i, entry := range m.tables[stringTable] {
		m.strings[i] = keep(entry)
	}
	if m.text(0) != "" {
		return nil, errors.New("entry 0 of the stringTable is not empty")
	}
	m.decodeAttributes()
	m.decodeFunctions()
	m.decodeMappings()
	m.decodeLocations()
	m.decodeStacks()
	return m, m.err
}

// split finds the entries of the dictionary.
func (m *message) split() error {
	if hasTablesAtTop(m.data) {
		return oldLayout("1.6")
	}
	top := wire.Walk(m.data)
	for top.Next() {
		if top.Number != dataDictionary {
			continue
		}
		if m.hasDictionary {
			return errors.New("several requests were joined without their lengths, so their indices cannot be told apart; give them as separate files")
		}
		m.hasDictionary = true
		for in := wire.Walk(top.Bytes()); in.Next(); {
			if in.Number > stackTable {
				continue
			}
			count := len(m.tables[in.Number])
			if count == maxEntries || count == maxMappings && in.Number == mappingTable {
				return fmt.Errorf("the %s has more than %d entries", schema[dictionaryKind][in.Number].name, count)
			}
			m.tables[in.Number] = append(m.tables[in.Number], in.Bytes())
		}
	}
	if !top.Whole() {
		return fmt.Errorf("at byte %d: %w", top.End(), wire.ErrMalformed)
	}
	return nil
}

func (m *message) fail(format string, values ...any) {
	if m.err == nil {
		m.err = fmt.Errorf(format, values...)
	}
}

// entry returns an entry of one of the message's decoded tables. Index 0 is valid even if the table is empty.
func entry[T any](m *message, table int, entries []T, index int) (value T) {
	if uint(index) < uint(len(entries)) {
		return entries[index]
	}
	if index != 0 {
		m.fail("it refers to entry %d of the %s, which has %d", index, schema[dictionaryKind][table].name, len(entries))
	}
	return value
}

func (m *message) text(index int) string { return entry(m, stringTable, m.strings, index) }

// attribute returns an entry of the attribute table as labels: several for an array, and none for a map or bytes.
func (m *message) attribute(index int32) []model.Label {
	return entry(m, attributeTable, m.attributes, int(index))
}

// eachAttribute visits the attributes to which a field of a message refers, each by its first value.
func (m *message) eachAttribute(indices []int32, visit func(model.Label)) {
	for _, index := range indices {
		if labels := m.attribute(index); len(labels) > 0 {
			visit(labels[0])
		}
	}
}

func (m *message) valueType(data []byte) model.ValueType {
	v := wire.Decode(data)
	return model.ValueType{Name: m.text(v.Int(valueTypeName)), Unit: m.text(v.Int(valueTypeUnit))}
}

func (m *message) decodeAttributes() {
	m.attributes = make([][]model.Label, len(m.tables[attributeTable]))
	for i, data := range m.tables[attributeTable] {
		a := wire.Decode(data)
		m.attributes[i] = m.appendValue(nil, model.Label{Key: m.text(a.Int(attributeKey)), Unit: m.text(a.Int(attributeUnit))}, a.Bytes(attributeValue))
	}
}

// appendPair appends the labels of a KeyValue, whose key may be inline or in the string table.
func (m *message) appendPair(labels []model.Label, data []byte) []model.Label {
	pair := wire.Decode(data)
	key := cmp.Or(m.keep(pair.Bytes(pairKey)), m.text(pair.Int(pairKeyIndex)))
	return m.appendValue(labels, model.Label{Key: key}, pair.Bytes(pairValue))
}

// appendValue appends a label for each scalar of an AnyValue.
func (m *message) appendValue(labels []model.Label, label model.Label, data []byte) []model.Label {
	v := wire.Decode(data)
	switch {
	case label.Key == "" || len(labels) > maxAttributes:
		return labels
	case v.Has(anyInt):
		label.Number = int64(v.Uint(anyInt))
		return append(labels, label)
	case v.Has(anyString):
		label.Text = m.keep(v.Bytes(anyString))
	case v.Has(anyStringIndex):
		label.Text = m.text(v.Int(anyStringIndex))
	case v.Has(anyBool):
		label.Text = strconv.FormatBool(v.Uint(anyBool) != 0)
	case v.Has(anyDouble):
		label.Text = m.keep(strconv.AppendFloat(nil, math.Float64frombits(v.Uint(anyDouble)), 'g', -1, 64))
	case v.Has(anyArray):
		for element := range each(v.Bytes(anyArray), arrayValues) {
			labels = m.appendValue(labels, label, element)
		}
	}
	if label.Text == "" {
		return labels
	}
	return append(labels, label)
}

func (m *message) decodeFunctions() {
	m.functions = make([]function, len(m.tables[functionTable]))
	for i, data := range m.tables[functionTable] {
		f := wire.Decode(data)
		m.functions[i] = function{
			m.text(f.Int(functionName)), m.text(f.Int(functionSystemName)), m.text(f.Int(functionFile)), int(f.Uint(functionStartLine)),
		}
	}
}

func (m *message) decodeMappings() {
	m.frames.Mappings = make([]otlpframes.Mapping, len(m.tables[mappingTable]))
	var indices []int32
	for i, data := range m.tables[mappingTable] {
		v := wire.Decode(data)
		mapping := &m.frames.Mappings[i]
		*mapping = otlpframes.Mapping{Name: m.text(v.Int(mappingName)), Start: v.Uint(mappingStart), Limit: v.Uint(mappingLimit), Offset: v.Uint(mappingOffset)}
		indices = appendIndices(indices[:0], data, mappingAttributes)
		m.eachAttribute(indices, func(a model.Label) { mapping.SetAttribute(a.Key, a.Text) })
	}
}

// A line is an entry of a location's lines.
type line struct{ function, number, column int }

func decodeLine(data []byte) (l line) {
	for in := wire.Walk(data); in.Next(); {
		switch in.Number {
		case lineFunction:
			l.function = int(int32(in.Value))
		case lineNumber:
			l.number = int(in.Value)
		case lineColumn:
			l.column = int(in.Value)
		}
	}
	return l
}

func (m *message) decodeLocations() {
	m.frames.Locations = make([]otlpframes.Location, len(m.tables[locationTable]))
	var indices []int32
	for i, data := range m.tables[locationTable] {
		l := &m.frames.Locations[i]
		indices = indices[:0]
		lines := 0
		for in := wire.Walk(data); in.Next(); {
			switch in.Number {
			case locationMapping:
				l.Mapping = int32(in.Value)
			case locationAddress:
				l.Address = in.Value
			case locationAttributes:
				indices = appendNumbers(indices, &in, int32Kind)
			case locationLines:
				at := decodeLine(in.Bytes())
				f := entry(m, functionTable, m.functions, at.function)
				l.Function = cmp.Or(f.systemName, f.name)
				l.HasLines = l.HasLines || at.number != 0 || f.file != ""
				lines++
			}
		}
		if lines > limit.EntryDepth {
			m.fail("location %d has more than %d inlined frames", i, limit.EntryDepth)
		}
		m.eachAttribute(indices, func(a model.Label) {
			if a.Key == otlpframes.FrameTypeKey {
				l.Type = otlpframes.ParseFrameType(a.Text)
			}
		})
	}
}

func (m *message) decodeStacks() {
	size := 0
	for _, data := range m.tables[stackTable] {
		size += len(data)
	}
	all := make([]int32, 0, size) // an index takes a byte or more
	m.frames.Stacks = make([]otlpframes.Stack, len(m.tables[stackTable]))
	for i, data := range m.tables[stackTable] {
		start := len(all)
		all = appendIndices(all, data, stackLocations)
		m.frames.Stacks[i].Locations = all[start:]
		if len(all)-start > limit.StackDepth {
			m.fail("stack %d has more than %d frames", i, limit.StackDepth)
		}
	}
}

// A sample is a decoded Sample. Its slices are reused.
type sample struct {
	stack, link int
	attributes  []int32
	values      []int64
	timestamps  []uint64
}

func (m *message) decodeSample(s *sample, data []byte) {
	*s = sample{attributes: s.attributes[:0], values: s.values[:0], timestamps: s.timestamps[:0]}
	for in := wire.Walk(data); in.Next(); {
		switch in.Number {
		case sampleStack:
			s.stack = int(int32(in.Value))
		case sampleAttributes:
			s.attributes = appendNumbers(s.attributes, &in, int32Kind)
		case sampleLink:
			s.link = int(int32(in.Value))
		case sampleValues:
			s.values = appendNumbers(s.values, &in, int64Kind)
		case sampleTimestamps:
			s.timestamps = appendNumbers(s.timestamps, &in, fixed64Kind)
		}
	}
	if len(s.values) > 0 && len(s.timestamps) > 0 && len(s.values) != len(s.timestamps) {
		m.fail("a sample has %d values for %d timestamps", len(s.values), len(s.timestamps))
		s.values = s.values[:0]
	}
}

// selectTimes removes the events that a filter does not select, and reports whether any remain.
// A sample without timestamps goes by the start of its profile.
func (s *sample) selectTimes(filter *model.Filter, profileStart uint64) bool {
	if len(filter.Times) == 0 || len(s.timestamps) == 0 {
		return filter.KeepsTime(profileStart)
	}
	kept := 0
	for i, time := range s.timestamps {
		if !filter.KeepsTime(time) {
			continue
		}
		s.timestamps[kept] = time
		if len(s.values) > 0 {
			s.values[kept] = s.values[i]
		}
		kept++
	}
	s.timestamps = s.timestamps[:kept]
	s.values = s.values[:min(kept, len(s.values))]
	return kept > 0
}
