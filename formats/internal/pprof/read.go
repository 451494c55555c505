// Package pprof reads and writes profile.proto, and reads the formats that came before it.
//
// profile.proto is handled on the wire, so that whatever symbolizing does not change is copied
// as it came, fields of later versions included. Legacy formats are first turned into it.
package pprof

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/formats/internal/wire"
	"github.com/profsym/profsym/internal/base/binread"
	"github.com/profsym/profsym/internal/base/limit"
	"github.com/profsym/profsym/symbol"
)

const (
	headSize     = 4 << 10
	mostReserved = 1 << 20 // entries of a table, before they have proved valid

	// An empty entry takes two bytes of a file, and many times that in memory.
	maxStrings     = 1 << 24
	maxSampleTypes = 1 << 16
)

// Read reads a profile. The result's mappings and first locations are those of the input, in its order.
func Read(ctx context.Context, input model.Input, options model.ReadOptions) (*model.Profile, error) {
	data, err := io.ReadAll(input.Stream())
	if err != nil {
		return nil, err
	}
	cutOff := false
	if form := legacyForm(data[:min(len(data), headSize)]); form != notLegacy {
		data, cutOff, err = convertLegacy(ctx, data, form)
		if err != nil {
			return nil, err
		}
	}
	r := &reader{ctx: ctx, Builder: model.NewBuilder(), source: &source{data: data}, filter: options.Filter}
	if err := r.read(); err != nil {
		return nil, fmt.Errorf("pprof profile: %w", err)
	}
	if cutOff {
		r.Notes = append(r.Notes, model.Note{
			Code: "truncated-input", Text: "the profile ends before its memory map, so nothing says which binaries its addresses lie in",
			Remedy: "let the program exit normally, so that its profiler finishes the file",
		})
	}
	p, source := r.Profile, r.source
	if !p.HasKernelNames() {
		source.mayGainLocations = len(p.ExpectInterrupts()) > 0
	}
	p.ExpectTrampolines()
	p.WriteOwn = func(w io.Writer, options model.WriteOptions) error { return source.rewrite(w, p, options) }
	return p, nil
}

// A source is what must be remembered of an input to write it again.
type source struct {
	data             []byte
	strings          []string
	functions        []function
	stacks           []model.StackID // of each sample; filteredOut if the filter removed it
	mayGainLocations bool            // symbolizing may put exact addresses in place of interrupted kernel frames

	mappingIDs, locationIDs idTable
}

const filteredOut model.StackID = -1

type function struct {
	id                     uint64
	name, systemName, file string
	startLine              int
	startFile              string
	disambiguator          uint32
}

type reader struct {
	*model.Builder
	*source
	ctx    context.Context
	filter model.Filter

	starts   [profileString][]int // of the samples, mappings, locations and functions, by field
	header   []byte               // the fields that describe the whole profile
	badIndex bool                 // a string was asked for that the table lacks

	functionIDs    idTable
	firstSample    []int // of each stack
	kernelExtent   string
	moduleRelative map[string]bool // by the mapping's name
	namesOnly      []bool          // by mapping: it has has_functions without has_filenames
}

// read takes one kind of message at a time, since each refers to the kinds before it and a file may have them in any order.
func (r *reader) read() error {
	for _, step := range []func() error{r.index, r.readHeader, r.readMappings, r.readFunctions, r.readLocations, r.readSamples} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// index reads the string table and notes where the other fields are.
func (r *reader) index() error {
	f := wire.Walk(r.data)
	for f.Next() {
		switch {
		case f.Number <= profileString && f.Type != protowire.BytesType:
			return fmt.Errorf("at byte %d: %w", f.Start(), wire.ErrMalformed)
		case f.Number == profileString && len(r.strings) == maxStrings:
			return fmt.Errorf("it has more than %d strings", maxStrings)
		case f.Number == profileString:
			r.strings = append(r.strings, binread.View(f.Bytes()))
		case f.Number == profileSampleType || f.Number > profileString:
			r.header = append(r.header, f.Raw()...)
		default:
			r.starts[f.Number] = append(r.starts[f.Number], f.Start())
		}
	}
	switch {
	case !f.Whole():
		return fmt.Errorf("at byte %d: %w", f.End(), wire.ErrMalformed)
	case len(r.strings) == 0 || r.strings[0] != "":
		return errors.New("the string table is missing, as in a file that was cut off")
	}
	return nil
}

func (r *reader) text(index uint64) string {
	if index >= uint64(len(r.strings)) {
		r.badIndex = true
		return ""
	}
	return r.strings[index]
}

// each visits the messages of one field, and says where a visit failed.
func (r *reader) each(number protowire.Number, what string, visit func(message []byte) error) error {
	for _, start := range r.starts[number] {
		f := wire.Walk(r.data[start:])
		f.Next()
		err := visit(f.Bytes())
		if err == nil && r.badIndex {
			err = errors.New("it refers to a string that the table lacks")
		}
		if err != nil {
			return fmt.Errorf("%s at byte %d: %w", what, start, err)
		}
		if err := r.ctx.Err(); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) readHeader() error {
	var defaultType string
	comments, whole := wire.Repeated(nil, r.header, profileComment)
	f := wire.Walk(r.header)
	for f.Next() {
		switch f.Number {
		case profileSampleType, profilePeriodType:
			var v record
			if err := v.decode(f.Bytes()); err != nil {
				return fmt.Errorf("a sample type: %w", err)
			}
			valueType := model.ValueType{Name: r.text(v[valueTypeName]), Unit: r.text(v[valueTypeUnit])}
			if f.Number == profilePeriodType {
				r.PeriodType = valueType
			} else {
				r.Columns = append(r.Columns, valueType)
			}
			if len(r.Columns) > maxSampleTypes {
				return fmt.Errorf("it has more than %d sample types", maxSampleTypes)
			}
		case profileDropFrames:
			r.Pruning.DropFrames = r.text(f.Value)
		case profileKeepFrames:
			r.Pruning.KeepFrames = r.text(f.Value)
		case profileTime:
			if !r.Start.IsZero() {
				return errors.New("several profiles were joined into one file; merge them with pprof -proto instead")
			}
			if f.Value != 0 {
				r.Start = time.Unix(0, int64(f.Value))
			}
		case profileDuration:
			r.Duration = time.Duration(f.Value)
		case profilePeriod:
			r.Period = int64(f.Value)
		case profileDefaultSampleType:
			defaultType = r.text(f.Value)
		}
	}
	texts := make([]string, len(comments))
	for i, index := range comments {
		texts[i] = r.text(index)
	}
	if !whole || r.badIndex {
		return errors.New("a sample type, comment or frame pattern is damaged")
	}
	r.Envs[0] = symbol.Environment{OSRelease: commentValue(texts, releaseComment), Arch: commentValue(texts, archComment), Start: r.Start}
	r.readHeadings(texts)
	r.kernelExtent = commentValue(texts, extentComment)
	r.moduleRelative = map[string]bool{}
	for _, comment := range texts {
		if name, ok := strings.CutPrefix(comment, relativeComment); ok {
			r.moduleRelative[name] = true
		}
	}

	r.DefaultColumn = max(0, len(r.Columns)-1) // as in pprof
	if at := slices.IndexFunc(r.Columns, func(c model.ValueType) bool { return c.Name == defaultType }); at >= 0 {
		r.DefaultColumn = at
	}
	return nil
}

// The comments by which a profile that we converted tells a later run about the recording machine.
const (
	releaseComment  = "os_release: "
	archComment     = "arch: "
	extentComment   = "kernel_extent: "   // START-END as recorded, where the mapping was stretched beyond that
	relativeComment = "module_relative: " // the name of a placeholder mapping whose addresses count from the binary's base
)

// commentValue returns the text after a prefix, unless comments disagree, as in a merged profile.
func commentValue(comments []string, prefix string) string {
	found := ""
	for _, comment := range comments {
		if value, ok := strings.CutPrefix(comment, prefix); ok {
			if found != "" && found != value {
				return ""
			}
			found = value
		}
	}
	return found
}

func (r *reader) readFunctions() error {
	r.functions = make([]function, 0, min(len(r.starts[profileFunction]), mostReserved))
	return r.each(profileFunction, "function", func(message []byte) error {
		var v record
		if err := v.decode(message); err != nil {
			return err
		}
		f := function{
			id: v[functionID], name: r.text(v[functionName]), systemName: r.text(v[functionSystemName]),
			file: r.text(v[functionFile]), startLine: int(v[functionStartLine]),
		}
		for own := wire.Walk(message); own.Next(); {
			switch {
			case own.Type != protowire.VarintType:
			case own.Number == functionStartFile && own.Value < uint64(len(r.strings)):
				f.startFile = r.strings[own.Value]
			case own.Number == functionDisambiguator:
				f.disambiguator = uint32(own.Value)
			}
		}
		r.functions = append(r.functions, f)
		return r.functionIDs.add(v[functionID])
	})
}

func (r *reader) readLocations() error {
	r.Locations = make([]model.Location, 0, min(len(r.starts[profileLocation]), mostReserved))
	return r.each(profileLocation, "location", func(message []byte) error {
		var id, mapping uint64
		var l model.Location
		in := wire.Walk(message)
		for in.Next() {
			switch in.Number {
			case locationID:
				id = in.Value
			case locationMapping:
				mapping = in.Value
			case locationAddress:
				l.Address = in.Value
			case locationLine:
				frames, err := r.appendFrame(l.Frames, in.Bytes())
				if err != nil {
					return err
				}
				l.Frames = frames
			}
		}
		if err := in.Err(); err != nil {
			return err
		}
		if !symbol.HasName(l.Frames) {
			l.Frames = nil
		}
		l.Mapping = r.mappingOf(mapping)
		l.Fixed = l.Address == 0
		if at, known := r.mappingIDs.find(mapping); known && r.namesOnly[at] && !l.Fixed {
			restoreSymbolFile(l.Frames)
		}
		r.NewLocation(l)
		return r.locationIDs.add(id)
	})
}

// restoreSymbolFile takes a file name without any line for the symbol table's STT_FILE entry.
// That is no source position, so debug info is still looked for.
func restoreSymbolFile(frames []symbol.Frame) {
	if len(frames) == 1 && frames[0].Line == 0 && frames[0].StartLine == 0 {
		frames[0].StartFile = frames[0].File
		frames[0].File = ""
	}
}

func (r *reader) appendFrame(frames []symbol.Frame, line []byte) ([]symbol.Frame, error) {
	var v record
	if err := v.decode(line); err != nil {
		return nil, err
	}
	at, known := r.functionIDs.find(v[lineFunction])
	switch {
	case v[lineFunction] == 0:
		return frames, nil
	case !known:
		return nil, fmt.Errorf("it refers to function %d, which the profile lacks", v[lineFunction])
	case len(frames) == limit.EntryDepth:
		return nil, fmt.Errorf("it has more than %d inlined frames", limit.EntryDepth)
	}
	f := &r.functions[at]
	frame := model.FrameNamed(f.name, f.systemName)
	if frame.LinkageName == "" && f.file == "" { // how Go writes a C frame
		return frames, nil
	}
	frame.File = f.file
	frame.StartFile = f.startFile
	frame.StartLine = f.startLine
	frame.Disambiguator = f.disambiguator
	frame.Line = int(v[lineNumber])
	frame.Column = int(v[lineColumn])
	return append(frames, frame), nil
}
