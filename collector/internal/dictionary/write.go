package dictionary

import (
	"slices"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/pprofile"

	"github.com/profsym/profsym/collector/internal/answers"
	"github.com/profsym/profsym/internal/otlpframes"
	"github.com/profsym/profsym/symbol"
)

// A Writer edits one dictionary after another. It only appends to the tables, so every index stays valid.
// The zero value is ready.
//
// The answers lie all over memory, so most of the work is waiting for it. The writer therefore gathers
// lines, then functions, then strings, each in a short loop whose loads overlap.
type Writer struct {
	edits     []edit
	lines     []answers.Line // of all edits in a row
	functions additions[answers.Function]
	strings   additions[string]

	numbered      []numberedFunction
	stringIndices []int32 // in the table, by a string's number
}

// A numberedFunction has the numbers of its strings.
type numberedFunction struct {
	name, systemName, file int32
	startLine              int
}

// An edit gives a location new lines.
type edit struct {
	location  int
	lines     []answers.Line
	outerName string
}

// Apply makes the changes that the rules gave for a batch's results.
func (w *Writer) Apply(dictionary pprofile.ProfilesDictionary, changes *otlpframes.Changes, batch *answers.Batch) {
	w.edits = w.edits[:0]
	addEdit := func(location int, frames []symbol.Frame) {
		if frames != nil {
			lines, outerName := batch.Answer(frames)
			w.edits = append(w.edits, edit{location, lines, outerName})
		}
	}
	for i, frames := range changes.Frames {
		addEdit(i, frames)
	}
	locations := dictionary.LocationTable()
	for _, added := range changes.Added {
		addEdit(locations.Len(), added.Frames)
		location := locations.AppendEmpty()
		locations.At(int(added.From)).CopyTo(location)
		location.SetAddress(added.Address)
	}
	for _, move := range changes.Moves {
		dictionary.StackTable().At(int(move.Stack)).LocationIndices().SetAt(int(move.Depth), move.Location)
	}
	if len(w.edits) == 0 {
		return
	}
	functions := dictionary.FunctionTable()
	if functions.Len() == 0 {
		functions.AppendEmpty() // index 0 means none
	}
	w.gatherLines()
	w.functions.reset(functions.Len(), len(w.lines))
	w.writeLines(locations)
	w.numberStrings(w.functions.gather())
	w.writeStrings(dictionary.StringTable())
	w.writeFunctions(functions)
}

func (w *Writer) gatherLines() {
	w.lines = w.lines[:0]
	for i := range w.edits {
		e := &w.edits[i]
		for _, line := range e.lines { //nolint:staticcheck // a call to copy so few would keep the loads from overlapping
			w.lines = append(w.lines, line)
		}
		if e.outerName != "" {
			outer := &w.lines[len(w.lines)-1]
			outer.Function = answers.Intern(outer.Function.Value().Named(e.outerName))
		}
	}
}

func (w *Writer) writeLines(locations pprofile.LocationSlice) {
	rest := w.lines
	for i := range w.edits {
		count := len(w.edits[i].lines)
		table := locations.At(w.edits[i].location).Lines()
		if table.Len() > 0 {
			table.RemoveIf(func(pprofile.Line) bool { return true })
		}
		table.EnsureCapacity(count)
		for _, line := range rest[:count] {
			entry := table.AppendEmpty()
			entry.SetFunctionIndex(w.functions.index(line.Function))
			entry.SetLine(int64(line.Line))
			entry.SetColumn(int64(line.Column))
		}
		rest = rest[count:]
	}
}

// numberStrings numbers the functions' distinct strings from 1. The empty one is 0.
func (w *Writer) numberStrings(functions []answers.Function) {
	empty := answers.Intern("")
	number := func(ref answers.Ref[string]) int32 {
		if ref == empty {
			return 0
		}
		return w.strings.index(ref)
	}
	w.strings.reset(1, 3*len(functions))
	w.numbered = w.numbered[:0]
	for i := range functions {
		f := &functions[i]
		w.numbered = append(w.numbered, numberedFunction{number(f.Name), number(f.SystemName), number(f.File), f.StartLine})
	}
}

// writeStrings appends those that the table lacks. The profiler has sent the names of kernel and Go functions already.
// The table has its entry 0, since a mapping's name or ID was read from it.
func (w *Writer) writeStrings(table pcommon.StringSlice) {
	const forExporter = 64 // which appends the resources' attributes
	strings := w.strings.gather()
	w.stringIndices = slices.Grow(w.stringIndices[:0], 1+len(strings))[:1+len(strings)]
	clear(w.stringIndices)
	for index, sent := range table.All() {
		if number := w.strings.find(sent); number != 0 {
			w.stringIndices[number] = int32(index)
		}
	}
	lacking := strings[:0]
	for i, text := range strings {
		if w.stringIndices[1+i] == 0 {
			w.stringIndices[1+i] = int32(table.Len() + len(lacking))
			lacking = append(lacking, text)
		}
	}
	table.EnsureCapacity(table.Len() + len(lacking) + forExporter)
	table.Append(lacking...)
}

func (w *Writer) writeFunctions(table pprofile.FunctionSlice) {
	table.EnsureCapacity(table.Len() + len(w.numbered))
	for _, f := range w.numbered {
		entry := table.AppendEmpty()
		entry.SetNameStrindex(w.stringIndices[f.name])
		entry.SetSystemNameStrindex(w.stringIndices[f.systemName])
		entry.SetFilenameStrindex(w.stringIndices[f.file])
		entry.SetStartLine(int64(f.startLine))
	}
}
