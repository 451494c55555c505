package pprof

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"math/bits"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/formats/internal/wire"
	"github.com/profsym/profsym/symbol"
)

// Write writes a profile of any origin as gzipped profile.proto.
func Write(w io.Writer, p *model.Profile, options model.WriteOptions) error {
	defaultColumn, err := p.Column(options)
	if err != nil {
		return err
	}
	names := model.NewNames(options, symbol.DemangleShort)
	if err := names.Prepare(options.Context, p.Locations); err != nil {
		return err
	}
	e := &encoder{Profile: p, tables: newTables(names, &source{})}
	e.out = make([]byte, 0, 40*len(p.Locations))
	e.header(defaultColumn)
	samples := e.samples(e.locations(model.SumByLocation[int](p, p.SamplesByStack(), 0)))
	return writeGzip(options.Context, w, slices.Concat(piecesOf(e.out), samples, e.pieces()))
}

type encoder struct {
	*model.Profile
	*tables
	out wire.Message
}

func (e *encoder) header(defaultColumn int) {
	valueType := func(field protowire.Number, v model.ValueType) {
		e.out = appendRecord(e.out, field, &record{valueTypeName: e.text(v.Name), valueTypeUnit: e.text(v.Unit)})
	}
	for _, column := range e.Columns {
		valueType(profileSampleType, column)
	}
	valueType(profilePeriodType, e.PeriodType)
	e.out = e.out.Optional(profilePeriod, uint64(e.Period))
	if defaultColumn < len(e.Columns) {
		e.out = e.out.Optional(profileDefaultSampleType, e.text(e.Columns[defaultColumn].Name))
	}
	e.out = e.out.Optional(profileDropFrames, e.text(e.Pruning.DropFrames))
	e.out = e.out.Optional(profileKeepFrames, e.text(e.Pruning.KeepFrames))
	if !e.Start.IsZero() {
		e.out = e.out.Optional(profileTime, uint64(e.Start.UnixNano()))
	}
	e.out = e.out.Optional(profileDuration, uint64(e.Duration))

	written := map[string]bool{releaseComment: true, archComment: true} // without a value they say nothing
	comment := func(text string) {
		if !written[text] {
			written[text] = true
			e.out = e.out.Optional(profileComment, e.text(text))
		}
	}
	for _, text := range headingComments(e.Profile) {
		comment(text)
	}
	for _, env := range e.Envs {
		comment(releaseComment + env.OSRelease)
		comment(archComment + env.Arch)
	}
	for i := range e.Mappings {
		m := &e.Mappings[i]
		if kernel := &e.Envs[m.Env].Kernel; m.Binary.Kind == symbol.KernelImage && kernel.End != 0 && kernel.End != m.Limit {
			comment(fmt.Sprintf("%s%#x-%#x", extentComment, kernel.AnchorAddress, kernel.End))
		}
		if m.Space == symbol.ModuleOffset {
			comment(relativeComment + m.Binary.Name)
		}
	}
}

// locations writes the locations in use, equal ones once, and their mappings. It returns the ID of each.
func (e *encoder) locations(uses []int) []uint64 {
	order := byUse(uses)
	mappings, mappingIDs := e.mappingsInUse(uses)
	ids := make([]uint64, len(e.Locations))
	shared := e.sharedAddresses()
	written := map[string]uint64{}
	var lastID uint64
	var body, message wire.Message
	for i, at := range order {
		if i%model.PrefetchSize == 0 {
			e.PrefetchFrames(order[i:min(i+model.PrefetchSize, len(order))])
		}
		l := &e.Locations[at]
		body = body[:0]
		if l.Mapping != model.NoMapping {
			body = body.Optional(locationMapping, mappingIDs[l.Mapping])
			markSymbolized(&mappings[mappingIDs[l.Mapping]-1], l.Frames)
		}
		body = body.Optional(locationAddress, e.addressOf(l))
		body = e.appendLines(body, e.names.Frames(l))
		if shared.mayHold(e.addressOf(l)) {
			ids[at] = written[string(body)]
			if ids[at] != 0 {
				continue
			}
			written[string(body)] = lastID + 1
		}
		lastID++
		ids[at] = lastID
		message = append(message[:0].Optional(locationID, lastID), body...)
		e.out = e.out.Bytes(profileLocation, message)
	}
	if len(mappings) == 0 { // pprof would make one up and look for its binary
		mappings = []record{{mappingID: 1, mappingHasFunctions: 1}}
	}
	for i := range mappings {
		e.out = appendRecord(e.out, profileMapping, &mappings[i])
	}
	return ids
}

// addressOf returns the address to write for a location, or 0.
func (e *encoder) addressOf(l *model.Location) uint64 {
	if l.Fixed {
		return 0
	}
	if l.Mapping != model.NoMapping {
		if m := &e.Mappings[l.Mapping]; m.Space == symbol.RelativePC {
			return l.Address + m.Start - (m.Offset - m.StartOffset) - m.LoadBias // back to the run-time address
		}
	}
	return l.Address
}

// An addressFilter counts addresses by their hash, up to two. Only locations that share an address can be equal.
type addressFilter []uint8

func (f addressFilter) count(address uint64) *uint8 {
	at, _ := bits.Mul64(address*0x9e3779b97f4a7c15, uint64(len(f)))
	return &f[at]
}

func (f addressFilter) mayHold(address uint64) bool { return *f.count(address) > 1 }

// sharedAddresses returns a filter that holds each address which several locations have, and a few others.
func (e *encoder) sharedAddresses() addressFilter {
	filter := make(addressFilter, 8*len(e.Locations))
	for i := range e.Locations {
		count := filter.count(e.addressOf(&e.Locations[i]))
		*count = min(*count+1, 2)
	}
	return filter
}

// byUse lists the locations in use. The most used come first and so get the shortest IDs, which makes the file
// smaller and faster to compress. Those of like use keep their order, which is that of their frames in memory.
func byUse(uses []int) []model.LocationID {
	const unused = bits.UintSize
	var next [unused + 2]int // where the next location of each class goes
	for _, n := range uses {
		next[bits.LeadingZeros(uint(n))+1]++
	}
	for class := range unused {
		next[class+1] += next[class]
	}
	order := make([]model.LocationID, next[unused])
	for i, n := range uses {
		if class := bits.LeadingZeros(uint(n)); class != unused {
			order[next[class]] = model.LocationID(i)
			next[class]++
		}
	}
	return order
}

// mappingsInUse returns the distinct mappings to write, and the ID of each of the profile's.
// pprof takes the first for the program, so the most used one that is no library goes there.
func (e *encoder) mappingsInUse(locationUses []int) (records []record, ids []uint64) {
	uses := make([]int, len(e.Mappings))
	for i, n := range locationUses {
		if id := e.Locations[i].Mapping; id != model.NoMapping {
			uses[id] += n
		}
	}
	var order []int
	program := 0
	for i, n := range uses {
		if n == 0 {
			continue
		}
		order = append(order, i)
		if isProgram(e.Mappings[i].Binary) {
			if best := order[program]; !isProgram(e.Mappings[best].Binary) || n > uses[best] {
				program = len(order) - 1
			}
		}
	}
	if program > 0 {
		order[0], order[program] = order[program], order[0]
	}
	ids = make([]uint64, len(e.Mappings))
	known := map[record]uint64{}
	for _, at := range order {
		r := e.mapping(&e.Mappings[at])
		ids[at] = known[r]
		if ids[at] == 0 {
			ids[at] = uint64(len(records) + 1)
			known[r] = ids[at]
			r[mappingID] = ids[at]
			records = append(records, r)
		}
	}
	return records, ids
}

func isProgram(b symbol.Binary) bool {
	name := model.BaseName(b.Name)
	return b.Kind == symbol.UserFile && name != "" && name[0] != '[' && !strings.HasSuffix(name, ".so") && !strings.Contains(name, ".so.")
}

// mapping describes a mapping by pprof's conventions, so that pprof or we can symbolize it later.
func (e *encoder) mapping(m *model.Mapping) record {
	name, id := m.Binary.Name, m.Binary.BuildID
	start, limit, offset := m.Start, m.Limit, m.Offset-m.StartOffset
	switch kernel := &e.Envs[m.Env].Kernel; {
	case m.Binary.Kind == symbol.KernelImage:
		name = kernelName
		id = cmp.Or(id, kernel.BuildID)
		offset = 0
		if kernel.Anchor != "" && kernel.AnchorAddress != 0 {
			name += kernel.Anchor
			start = kernel.AnchorAddress
		} else if kernel.Anchor != "" && start == 0 && limit == 0 { // addresses that count from the anchor, as in OTLP
			name += kernel.Anchor
			limit = math.MaxUint32 // without one, the start would pass for hidden
		}
	case m.Binary.Kind == symbol.KernelModule:
		offset = 0
		if start == 0 && limit == 0 && !model.IsModuleFile(name) { // only its name can tell that it is a module
			name = strings.Trim(name, "[]") + ".ko"
		}
	case m.JITDump != "":
		name = jitDumpName
	case m.Space == symbol.LinkTime, m.Space == symbol.ModuleOffset: // a comment tells the two apart
		start = 0
		limit = 0
		offset = 0
	}
	return record{mappingStart: start, mappingLimit: limit, mappingOffset: offset, mappingFile: e.text(name), mappingBuildID: e.text(string(id))}
}

// samples returns the pieces that hold the samples.
func (e *encoder) samples(locationIDs []uint64) (pieces []piece) {
	varints := make([]shortVarint, len(locationIDs))
	for i, id := range locationIDs {
		varints[i][sizeByte] = byte(len(protowire.AppendVarint(varints[i][:0], id)))
	}
	labels := make([][]byte, len(e.Tasks))
	for i := range e.Samples {
		if task := e.Samples[i].Task; labels[task] == nil {
			labels[task] = e.labels(&e.Tasks[task])
		}
	}
	for rest := e.Samples; len(rest) > 0; {
		samples := rest[:e.samplesInPiece(rest)]
		rest = rest[len(samples):]
		pieces = append(pieces, func(scratch *[]byte) []byte {
			*scratch = e.appendSamples(slices.Grow((*scratch)[:0], gzipPiece*5/4), samples, varints, labels)
			return *scratch
		})
	}
	return pieces
}

// samplesInPiece returns how many of the samples take about gzipPiece bytes, as a few of them suggest.
func (e *encoder) samplesInPiece(samples []model.Sample) int {
	const stride, bytesBesidesStack = 64, 40
	count := 0
	for size := 0; count < len(samples) && size < gzipPiece; count += stride {
		size += stride * (bytesBesidesStack + len(e.Stacks.At(samples[count].Stack))*3/2) // an ID takes one or two bytes
	}
	return min(count, len(samples))
}

func (e *encoder) appendSamples(out wire.Message, samples []model.Sample, varints []shortVarint, labels [][]byte) []byte {
	var packed, values []byte
	var valuesField wire.Message
	for samples := range slices.Chunk(samples, model.PrefetchSize) {
		e.Stacks.Prefetch(samples)
		for i := range samples {
			sample := &samples[i]
			if i == 0 || !slices.Equal(sample.Values, samples[i-1].Values) {
				values = values[:0]
				for column := range e.Columns {
					values = binary.AppendUvarint(values, uint64(sample.Value(column)))
				}
				valuesField = valuesField[:0].Bytes(sampleValue, values)
			}
			packed = packStack(packed, e.Stacks.At(sample.Stack), varints)
			out = out.Header(profileSample, 1+protowire.SizeBytes(len(packed))+len(valuesField)+len(labels[sample.Task]))
			out = append(out.Bytes(sampleLocation, packed), valuesField...)
			out = append(out, labels[sample.Task]...)
		}
	}
	return out
}

// A shortVarint is a location ID that is already encoded, with its size in the last byte.
type shortVarint [8]byte

const sizeByte = len(shortVarint{}) - 1

// packStack encodes a stack into scratch. Stacks are most of a profile, and this way takes no branch for a frame.
func packStack(scratch []byte, stack []model.LocationID, varints []shortVarint) []byte {
	room := len(stack) * len(shortVarint{})
	scratch, size := slices.Grow(scratch[:0], room)[:room], 0
	for _, location := range stack {
		*(*shortVarint)(scratch[size:]) = varints[location]
		size += int(varints[location][sizeByte])
	}
	return scratch[:size]
}

func (e *encoder) labels(task *model.Task) []byte {
	labels := []model.Label{{Key: pidLabel, Number: int64(task.PID)}, {Key: tidLabel, Number: int64(task.TID)}, {Key: commLabel, Text: task.Comm}}
	if task.Process != task.Comm {
		labels = append(labels, model.Label{Key: processLabel, Text: task.Process})
	}
	labels = slices.DeleteFunc(labels, func(l model.Label) bool { return l.Text == "" && l.Number == 0 })
	out := []byte{}
	for _, l := range append(labels, task.Labels...) {
		r := record{labelKey: e.text(l.Key), labelText: e.text(l.Text)}
		if l.Text == "" {
			r[labelNumber] = uint64(l.Number)
			r[labelUnit] = e.text(l.Unit)
			if l.Number == 0 && l.Unit == "" { // pprof keeps a 0 only if it has a unit, and takes the key for a missing one
				r[labelUnit] = r[labelKey]
			}
		}
		out = appendRecord(out, sampleLabel, &r)
	}
	return out
}
