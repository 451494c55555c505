package dictionary

import (
	"unique"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/pprofile"

	"github.com/profsym/profsym/collector/internal/answers"
	"github.com/profsym/profsym/internal/otlpframes"
	"github.com/profsym/profsym/symbol"
)

// A Writer edits one dictionary after another. It only appends to the tables, so every index stays valid.
// The zero value is ready.
type Writer struct {
	batch     *answers.Batch
	strings   pcommon.StringSlice
	functions pprofile.FunctionSlice

	// pdata's own SetString and SetFunction search the whole table.
	stringIndices   map[unique.Handle[string]]int32
	functionIndices map[unique.Handle[answers.Function]]int32
}

// Apply makes the changes that the rules gave for a batch's results.
func (w *Writer) Apply(dictionary pprofile.ProfilesDictionary, changes *otlpframes.Changes, batch *answers.Batch) {
	if w.stringIndices == nil {
		w.stringIndices = map[unique.Handle[string]]int32{}
		w.functionIndices = map[unique.Handle[answers.Function]]int32{}
	}
	w.batch, w.strings, w.functions = batch, dictionary.StringTable(), dictionary.FunctionTable()
	locations := dictionary.LocationTable()
	for _, added := range changes.Added {
		location := locations.AppendEmpty()
		locations.At(int(added.From)).CopyTo(location)
		location.SetAddress(added.Address)
		if added.Frames != nil {
			w.setLines(location.Lines(), added.Frames)
		}
	}
	for i, frames := range changes.Frames {
		if frames != nil {
			w.setLines(locations.At(i).Lines(), frames)
		}
	}
	for _, move := range changes.Moves {
		dictionary.StackTable().At(int(move.Stack)).LocationIndices().SetAt(int(move.Depth), move.Location)
	}
	clear(w.stringIndices)
	clear(w.functionIndices)
	w.batch, w.strings, w.functions = nil, pcommon.StringSlice{}, pprofile.FunctionSlice{}
}

func (w *Writer) setLines(table pprofile.LineSlice, frames []symbol.Frame) {
	lines, outerName := w.batch.Answer(frames)
	if table.Len() > 0 {
		table.RemoveIf(func(pprofile.Line) bool { return true })
	}
	table.EnsureCapacity(len(lines))
	for i, line := range lines {
		if outerName != "" && i == len(lines)-1 {
			line.Function = unique.Make(line.Function.Value().Named(outerName))
		}
		entry := table.AppendEmpty()
		entry.SetFunctionIndex(w.function(line.Function))
		entry.SetLine(int64(line.Line))
		entry.SetColumn(int64(line.Column))
	}
}

func (w *Writer) function(handle unique.Handle[answers.Function]) int32 {
	if index, known := w.functionIndices[handle]; known {
		return index
	}
	if w.functions.Len() == 0 {
		w.functions.AppendEmpty() // index 0 means none
	}
	f, index := handle.Value(), int32(w.functions.Len())
	entry := w.functions.AppendEmpty()
	entry.SetNameStrindex(w.text(f.Name))
	entry.SetSystemNameStrindex(w.text(f.SystemName))
	entry.SetFilenameStrindex(w.text(f.File))
	entry.SetStartLine(int64(f.StartLine))
	w.functionIndices[handle] = index
	return index
}

func (w *Writer) text(handle unique.Handle[string]) int32 {
	if index, known := w.stringIndices[handle]; known {
		return index
	}
	if handle.Value() == "" {
		return 0
	}
	index := int32(w.strings.Len()) // not 0: a mapping's name or ID was read from this table
	w.strings.Append(handle.Value())
	w.stringIndices[handle] = index
	return index
}
